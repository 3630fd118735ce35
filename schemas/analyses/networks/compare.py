"""`kind: compare`: what the networks of several runs have in common."""

from pydantic import Field, field_validator

from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.inputs import SITE_ROLES
from phosflow.schemas.kinds import kinds, parameters_of
from phosflow.schemas.table import Table, flag, integer, number, text

PAIR = (
    text("first_network", "The first analysis of the pair."),
    text("second_network", "The second analysis of the pair."),
)

NETWORK_OVERLAPS = Table(
    "network_overlaps",
    "The overlap of the selected edges, or the `top_k` best, of each pair of networks.",
    (
        *PAIR,
        integer("n_first", "The number of edges that the first network selects."),
        integer("n_second", "The number of edges that the second network selects."),
        integer("n_shared", "The number of edges that both select."),
        number("jaccard", "The Jaccard index: the edges that both select, as a share of those that either selects."),
        integer("n_possible", "The number of edges that both could have selected."),
        number("n_expected", "The overlap that is expected if both chose at random."),
        number("p", "The exact hypergeometric chance of an overlap this large."),
    ),
    key=("first_network", "second_network"),
)

LOGIC_CORES = Table(
    "logic_cores",
    "The kinases and perturbed sites in the consensus of each logic network that was compared.",
    (
        text("network", "The analysis."),
        text("node", "The kinase or site."),
        text("node_type", "`kinase` (any enzyme) or `site`."),
        flag("is_core", "Whether it lies within two kinases of a target, with a perturbed site at each step."),
        flag("is_shared", "Whether every logic network that was compared holds it."),
    ),
    key=("network", "node"),
)

LOGIC_OVERLAPS = Table(
    "logic_overlaps",
    "What each pair of logic networks shares.",
    (
        *PAIR,
        integer("n_first_sites", "The number of perturbed sites in the first network."),
        integer("n_second_sites", "The number of perturbed sites in the second network."),
        integer("n_shared_sites", "The number of perturbed sites in both networks."),
        integer("n_first_core_sites", "The number of perturbed sites in the first network's core."),
        integer("n_second_core_sites", "The number of perturbed sites in the second network's core."),
        integer("n_shared_core_sites", "The number of perturbed sites in both cores."),
        integer("n_shared_kinases", "The number of kinases in both networks."),
        text("shared_core_kinases", "Kinases in both cores, as a `;` list.", optional=True),
        number(
            "first_core_share",
            "The share of the first network's core sites that those shared kinases act on.",
            optional=True,
        ),
        number(
            "second_core_share",
            "The share of the second network's core sites that those shared kinases act on.",
            optional=True,
        ),
    ),
    key=("first_network", "second_network"),
)

EDGE_DIFFERENCES = Table(
    "edge_differences",
    "For each pair of networks, the edges that only one selects, or that they give opposite signs.",
    (
        *PAIR,
        text("source", "The node that acts."),
        text("target", "The node that is acted on."),
        text("difference", "`first_only`, `second_only` or `sign`."),
        number("first_confidence", "The edge's confidence in the first network."),
        number("second_confidence", "The edge's confidence in the second network."),
    ),
    key=("first_network", "second_network", "source", "target"),
)

NETWORK = text("network", "The analysis; with `by_cell_line`, followed by `/` and the line.")

EDGE_LABELS = Table(
    "edge_labels",
    "Each selected edge between features, checked against the prior.",
    (
        NETWORK,
        text("source", "The node that acts."),
        text("target", "The node that is acted on."),
        text(
            "label",
            "`known`; `predicted` where the prior has only predictions of it; `new`; `same_protein`; "
            "or `not_covered` where the prior lacks one of the proteins.",
        ),
    ),
    key=("network", "source", "target"),
)

NETWORK_ACCURACY = Table(
    "network_accuracy",
    "Each network against the prior, over the ordered pairs of features on different proteins.",
    (
        NETWORK,
        integer("n_pairs", "The number of pairs of features."),
        integer("n_known_pairs", "The number of pairs that the prior joins."),
        integer("n_selected", "The number of selected edges among the pairs."),
        integer("n_known", "The number of selected edges that are known."),
        number("enrichment", "How many times more selected edges are known than chance would give.", optional=True),
        number("p", "The exact hypergeometric chance of selecting that many known edges."),
        number("auroc", "The area under the ROC curve of the confidences, with the prior as truth.", optional=True),
        number(
            "aupr",
            "The area under the precision-recall curve. By chance it would be n_known_pairs / n_pairs.",
            optional=True,
        ),
        integer(
            "n_given",
            "The number of known pairs that the network was given as its own `prior`. If there are any, the "
            "other columns are not a fair test.",
            optional=True,
        ),
    ),
    key=("network",),
)


class Compare(Analysis):
    is_random = False
    tables = (NETWORK_OVERLAPS, EDGE_DIFFERENCES, EDGE_LABELS, NETWORK_ACCURACY, LOGIC_CORES, LOGIC_OVERLAPS)
    stores_names = True

    networks: tuple[Name, ...] = Field(min_length=1, max_length=100)
    """The analyses to compare. One with `by_cell_line` counts as a network for each line, named `ANALYSIS/LINE`."""
    top_k: int | None = Field(None, ge=1)
    """Compare this many best edges of each network, in place of its selected ones."""
    prior: Name | None = None
    """A prior or a known network to check the edges against."""
    directed: bool = True
    """With `false`, an edge counts as known if the prior has it in either direction."""

    @field_validator("networks")
    @classmethod
    def _refuse_repeats(cls, networks: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(networks)) < len(networks):
            raise ValueError("a network is listed twice. List each once.")
        return networks

    def uses(self) -> list[Use]:
        with_edges = tuple(kind for kind in kinds() if EDGE_CONFIDENCES in parameters_of(kind).tables)
        uses = [Use(f"networks.{place}", name, with_edges) for place, name in enumerate(self.networks)]
        if self.prior:
            uses.append(Use("prior", self.prior, ("prior",)))
            uses += [
                Use(f"datasets.{place}", name, ("dataset",), optional=("measurements", *SITE_ROLES), behind=True)
                for place, name in enumerate(self.networks)
            ]
        return uses
