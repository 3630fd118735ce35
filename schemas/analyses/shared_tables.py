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
            "Higher is surer. DIONESUS: the VIP. The default method and logic: in 0..1.",
        ),
        integer("sign", "1 activates, -1 inhibits. NULL where the method gives none.", optional=True),
        flag("is_selected", "Whether the method includes the edge in its network."),
        text("source_type", "What the source is, such as `cue` or `feature`.", optional=True),
        text("target_type", "What the target is.", optional=True),
        number("coefficient", "The regression coefficient, on z-scores.", optional=True),
        number("vip_first", "DIONESUS: the VIP before weak predictors were removed.", optional=True),
        number("target_q2", "The target's cross-validated Q2. At 0 or below, distrust the edge.", optional=True),
        flag("is_directed", "The default method: whether the direction is likely right.", optional=True),
        number("probability", "The default method: that the two are directly linked, either way round.", optional=True),
        text(
            "support", "The default method: `data`, `prior` or `both`. NULL where neither speaks for it.", optional=True
        ),
        number("stability", "With `resamples`: the share of them that select the edge.", optional=True),
        text("cell_line", "With `by_cell_line`: whose network the edge is in.", optional=True),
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
            "membership", "The item's weight in its dominant set, or how clearly it belongs, up to 1.", optional=True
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
