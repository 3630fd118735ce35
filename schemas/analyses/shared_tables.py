"""Result tables that several kinds of analysis write."""

from phosflow.schemas.table import Table, flag, integer, number, text

EDGE_CONFIDENCES = Table(
    "edge_confidences",
    "The edges of a network. A pair with no row has confidence 0.",
    (
        text("source", "The node that acts."),
        text("target", "The node that is acted on."),
        number(
            "confidence",
            "Ranks the edges: higher is surer. It runs from 0 to 1 for the default method and for logic "
            "networks, and is the VIP for DIONESUS.",
        ),
        integer(
            "sign",
            "1 if the source activates the target, and -1 if it inhibits it. NULL if the method gives no sign.",
            optional=True,
        ),
        flag("is_selected", "Whether the method includes the edge in its network."),
        text("source_type", "What the source is, such as `cue` or `feature`.", optional=True),
        text("target_type", "What the target is.", optional=True),
        number("coefficient", "The regression coefficient, on z-scores.", optional=True),
        number(
            "vip_first",
            "For DIONESUS: the variable importance in projection (VIP) before weak predictors were removed.",
            optional=True,
        ),
        number("target_q2", "The target's cross-validated Q2. At 0 or below, distrust the edge.", optional=True),
        flag(
            "is_directed", "For the default method: whether the edge's direction is likely to be right.", optional=True
        ),
        number(
            "probability",
            "For the default method: the probability that the two nodes are directly linked, in either direction.",
            optional=True,
        ),
        text(
            "support",
            "For the default method: whether the `data`, the `prior` or `both` speak for the edge. NULL if "
            "neither does.",
            optional=True,
        ),
        number(
            "stability", "With `resamples`: the share of the resampled networks that select the edge.", optional=True
        ),
        text("cell_line", "With `by_cell_line`: the cell line whose network the edge is in.", optional=True),
    ),
    key=("source", "target", "cell_line"),
)

CLUSTER_ASSIGNMENTS = Table(
    "cluster_assignments",
    "The group of each item. Groups are numbered from 1; 0 holds the items that joined none.",
    (
        text("item", "What was grouped."),
        text("item_type", "What the item is, such as `species` or `feature`."),
        integer("cluster", "The group. Dominant sets are numbered by falling cohesiveness."),
        number("level", "The input level of this grouping. NULL for the consensus, or the only one.", optional=True),
        text("condition", "The condition of this grouping, for measured time courses.", optional=True),
        number(
            "membership",
            "How clearly the item belongs to its group, up to 1. For a dominant set, it is the item's weight.",
            optional=True,
        ),
    ),
    key=("item_type", "item", "level", "condition"),
)

SITE_MATCHES = Table(
    "site_matches",
    "Which of the prior's sites each measured site is, and how that is known.",
    (
        text("feature", "The measured feature."),
        text("measured_site", "Its site, as the data name it."),
        text("site", "The site, as the prior names it."),
        text(
            "matched_by",
            "`accession` or `gene`, each with the position; `window`, an equal sequence; or `similar_window`, the same "
            "gene and nearly the same sequence, as in another organism or on a short peptide.",
        ),
    ),
    key=("feature", "measured_site", "site"),
)
