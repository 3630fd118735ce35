"""The demo's results, beside the truth that was simulated."""

from pathlib import Path
from typing import Any

from phosflow.models.dynamics.simulated_screen import BYSTANDERS, KINASES, MEDIATOR, SUBSTRATES, true_records
from phosflow.tasks.commands.demo.files import NAME
from phosflow.tasks.core.text import as_table
from phosflow.warehouse.query import query_rows

# The model's names for the four kinases, which the signal must pass, and for the phosphatases that oppose it.
NEEDED = ("EGFR", "Raf", "MEK", "ERK")
OPPOSING = ("Phosphatase1", "Phosphatase2", "Phosphatase3")
Finding = tuple[str, str, str]


def _rows(warehouse: Path, columns: str, table: str, analysis: str, condition: str = "true") -> list[tuple[Any, ...]]:
    query = f"SELECT {columns} FROM latest.{table} WHERE study = ? AND analysis = ? AND {condition}"
    return query_rows(warehouse, query, [NAME, analysis])[1]


def _share(found: int, total: int) -> str:
    return f"{found} of {total}"


def _from_data(warehouse: Path) -> list[Finding]:
    planted = {(KINASES[kinase].site, site) for kinase, site in true_records() if KINASES[kinase].site != site}
    selected = set(
        _rows(warehouse, "source, target", "edge_confidences", "signalling", "is_selected AND source_type = 'feature'")
    )
    n_right = sum(edge in planted or edge[::-1] in planted for edge in selected)
    modules = [set(members) for [members] in _rows(warehouse, "features", "network_modules", "signalling")]
    n_found = sum(edge in selected or any(set(edge) <= members for members in modules) for edge in planted)
    idle = [edge for edge in selected if set(edge) & set(BYSTANDERS)]
    ranked = _rows(warehouse, "feature, action", "drug_targets", "candidates", "rank = 1")
    kinases = _rows(warehouse, "kinase, action", "kinase_targets", "candidates", "rank = 1")
    best, best_kinase = (
        " or ".join(f"{action or 'no action for'} {name}" for name, action in rows) or "none"
        for rows in (ranked, kinases)
    )
    return [
        ("Network", "planted edges that are selected", _share(len(planted & selected), len(planted))),
        ("", "planted edges that are selected, or within a module", _share(n_found, len(planted))),
        ("", "selected edges that are planted, either way round", _share(n_right, len(selected))),
        ("", "selected edges that touch an unconnected site", _share(len(idle), len(selected))),
        ("", f"best target (planted: inhibit {MEDIATOR})", best),
        ("", f"best kinase (planted: inhibit {SUBSTRATES[MEDIATOR]})", best_kinase),
    ]


def _from_prior(warehouse: Path) -> list[Finding]:
    truth = set(true_records())
    selected = {
        edge
        for edge in _rows(warehouse, "source, target", "edge_confidences", "routes", "is_selected")
        if "_" in edge[1]
    }
    lowered = _rows(warehouse, "condition, kinase", "kinase_activities", "activity", "time_min = 14 AND score < 0")
    n_lowered = sum((f"{kinase.inhibitor}_1", name) in lowered for name, kinase in KINASES.items())
    fallen = _rows(warehouse, "condition, gene_set", "enrichments", "pathways", "score < 0 AND adj_p <= 0.05")
    n_fallen = sum((f"{kinase.inhibitor}_1", "MAPK1 substrates") in fallen for kinase in KINASES.values())
    first = _rows(warehouse, "kinase, site", "site_kinases", "activity", "rank = 1")
    return [
        ("Logic", "true records in the network", _share(len(truth & selected), len(truth))),
        ("", "decoy records in the network", _share(len(selected - truth), len(truth))),
        ("Kinases", "inhibited kinases whose activity falls", _share(n_lowered, len(KINASES))),
        ("", "sites whose first predicted kinase is right", _share(len(truth & set(first)), len(truth))),
        ("", "inhibitors under which the set of ERK's substrates falls", _share(n_fallen, len(KINASES))),
    ]


def _from_model(warehouse: Path) -> list[Finding]:
    change = dict(_rows(warehouse, "species, percent_change", "knockout_effects", "removals"))
    covered = _rows(warehouse, "low <= nominal AND nominal <= high", "fitted_parameters", "constants", "is_dynamic")
    return [
        (
            "Dynamics",
            "drug targets whose removal silences ERK",
            _share(sum(change[each] < -99 for each in NEEDED), len(NEEDED)),
        ),
        (
            "",
            "phosphatases whose removal speeds it up",
            _share(sum(change[each] > 0 for each in OPPOSING), len(OPPOSING)),
        ),
        ("", "fitted constants whose 95% interval holds the truth", _share(covered.count((True,)), len(covered))),
    ]


def demo_findings(warehouse: Path) -> str:
    rows = [*_from_data(warehouse), *_from_prior(warehouse), *_from_model(warehouse)]
    return "SIMULATED data: how much of the truth was recovered\n\n" + as_table(("methods", "truth", "found"), rows)
