"""`kind: compare`: what the networks of several runs have in common."""

from pydantic import Field, field_validator

from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.analysis import Analysis, Name, Use
from phosflow.schemas.inputs import SITE_ROLES
from phosflow.schemas.kinds import kinds, parameters_of
from phosflow.schemas.table import Table, flag, integer, number, text

PAIR = (text("first_network", "An analysis."), text("second_network", "One that is listed after it."))

NETWORK_OVERLAPS = Table(
    "network_overlaps",
    "The overlap of the selected edges, or the `top_k` best, of each pair of networks.",
    (
        *PAIR,
        integer("n_first", "Selected edges of the first."),
        integer("n_second", "Selected edges of the second."),
        integer("n_shared", "Edges that both select."),
        number("jaccard", "Shared edges, over the edges that either selects."),
        integer("n_possible", "Edges that both could have selected."),
        number("n_expected", "The overlap that random choices among those would have."),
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
        flag("is_core", "Within two kinases of a target, with a perturbed site at each step; else periphery."),
        flag("is_shared", "Whether every logic network that was compared holds it."),
    ),
    key=("network", "node"),
)

LOGIC_OVERLAPS = Table(
    "logic_overlaps",
    "What each pair of logic networks shares.",
    (
        *PAIR,
        integer("n_first_sites", "Perturbed sites in the first's consensus."),
        integer("n_second_sites", "The same for the second."),
        integer("n_shared_sites", "Those in both."),
        integer("n_first_core_sites", "Perturbed sites in the first's core."),
        integer("n_second_core_sites", "The same for the second."),
        integer("n_shared_core_sites", "Those in both cores."),
        integer("n_shared_kinases", "Kinases in both networks."),
        text("shared_core_kinases", "Kinases in both cores, as a `;` list.", optional=True),
        number("first_core_share", "The share of the first's core sites under those.", optional=True),
        number("second_core_share", "The same for the second.", optional=True),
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
        number("first_confidence", "Its confidence in the first."),
        number("second_confidence", "Its confidence in the second."),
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
        integer("n_pairs", "Pairs of features."),
        integer("n_known_pairs", "Those that the prior joins."),
        integer("n_selected", "Selected edges among the pairs."),
        integer("n_known", "Those that are known."),
        number("enrichment", "How many times more are known than chance would give.", optional=True),
        number("p", "The exact hypergeometric chance of that many."),
        number("auroc", "The area under the ROC curve of the confidences, with the prior as truth.", optional=True),
        number("aupr", "Their average precision. Chance gives n_known_pairs / n_pairs.", optional=True),
        integer(
            "n_given",
            "Known pairs that the network was given as its own `prior`. Above 0, these figures are no test of it.",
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
    top_k: int | None = Field(None, ge=1)
    prior: Name | None = None
    directed: bool = True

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
