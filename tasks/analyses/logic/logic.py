"""`kind: logic`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from phosflow.models.core.arrays import Bools
from phosflow.models.logic.background import Search, build_background, whole_background
from phosflow.models.logic.chance import Contest
from phosflow.models.logic.consensus import connected_consensus, paper_consensus
from phosflow.models.logic.explanation import Explanation, explain
from phosflow.models.logic.network import LogicNetwork
from phosflow.models.logic.placement import place
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.sampler import train
from phosflow.models.logic.screen import Screen
from phosflow.models.logic.simulation import Fit, Problem
from phosflow.schemas.analyses.logic.logic import (
    LOGIC_EDGES,
    LOGIC_FITS,
    LOGIC_GENERATIONS,
    LOGIC_NODES,
    LOGIC_PLACEMENTS,
    LOGIC_SITES,
    Logic,
)
from phosflow.schemas.analyses.logic.search import SMALL_P
from phosflow.schemas.analyses.shared_tables import EDGE_CONFIDENCES
from phosflow.schemas.errors import AnalysisError, listing
from phosflow.tasks.analyses.logic.inputs import (
    NAMES,
    as_prior,
    chosen_scores,
    declared_targets,
    read_screen,
    search_of,
    training_of,
    with_predictions,
)
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.prior import IS_SITE_LINK, as_enzymes, read_prior

ARROW = " > "


def run(parameters: Logic, inputs: Inputs) -> Results:
    results = Results()
    tables = {
        slot: read_prior(inputs, slot)
        for slot in ("prior", "background", "regulatory_sites")
        if inputs.has(slot, "prior")
    }
    records = pl.concat(table for slot, table in tables.items() if slot != "regulatory_sites").filter(~IS_SITE_LINK)
    records = with_predictions(records, inputs, results)
    screen = read_screen(*_scores_and_targets(parameters, inputs, records, results), records, inputs, results)
    prior = as_prior(records)
    source = as_prior(tables["background"]) if "background" in tables else prior
    search = None if "background" in tables else search_of(parameters)
    problem = _problem(parameters, screen, source, search, results)

    solver = _solve_exactly if parameters.solver == "exact" else _sample
    fit, summary = solver(parameters, problem, results)
    consensus = paper_consensus if parameters.update == "paper" else connected_consensus
    is_selected = consensus(problem, fit, parameters.tolerance)
    explanations = explain(problem, fit, screen, prior)
    explained = sum(each.reason is None for each in explanations)
    if not explained:
        raise AnalysisError(
            "The best model explains no perturbed site: every route from the targets costs more than it gains. "
            "Check the targets with a target_test, lower size_penalty, or allow `predicted` records."
        )

    _add_network(problem, fit, is_selected, results)
    _add_sites(problem.network, fit, screen, explanations, results)
    regulation = _regulation(pl.concat(tables.values()), results, is_expected="regulatory_sites" in tables)
    _add_placements(problem.network, fit, is_selected, screen, prior, explanations, regulation, results)
    summary |= {
        "best_score": fit.best_score,
        "mean_score": fit.mean_score,
        "empty_score": problem.empty_score,
        "n_nodes": len(problem.network.nodes),
        "n_edges": len(is_selected),
        "n_selected": is_selected.sum(),
        "n_perturbed": len(explanations),
        "n_explained": explained,
    }
    if parameters.permutations:
        (summary["p"],) = Contest(source, screen, search, seed=parameters.seed).p_values(parameters.permutations)
        if summary["p"] > SMALL_P:
            results.note(f"warning: the network fits randomly placed hits about as well (p = {summary['p']:.2g})")
    results.add(LOGIC_FITS, [summary])
    return results


def _scores_and_targets(
    parameters: Logic, inputs: Inputs, records: pl.DataFrame, results: Results
) -> tuple[pl.DataFrame, Mapping[str, Sequence[str]]]:
    """`targets` overrides the treatments. A condition without any is refused if it was asked for by name."""
    given = parameters.targets or {}
    scores = chosen_scores(parameters, inputs, list(given) if isinstance(given, dict) else [])
    stated = given if isinstance(given, dict) else dict.fromkeys(scores["condition"], given)
    targets = declared_targets(inputs, records) | {name: as_enzymes(records, each) for name, each in stated.items()}
    has_target = pl.any_horizontal(pl.col(NAMES).is_in(list(targets)))
    lacking = scores.filter(~has_target)["condition"].unique().sort()
    if len(lacking) and (parameters.conditions or scores.filter(has_target).is_empty()):
        raise AnalysisError(
            f"No target is known for {listing(lacking)}. Fill the column `targets` of the dataset's treatments, "
            "or give this analysis `targets`."
        )
    results.note_each("conditions without a target, left out", lacking)
    return scores.filter(has_target), targets


def _problem(parameters: Logic, screen: Screen, source: Prior, search: Search | None, results: Results) -> Problem:
    targets = sorted({target for experiment in screen.experiments for target in experiment.targets})
    source.require_enzymes(targets)
    if search is not None:
        network = build_background(source, screen.experiments, search)
    else:
        network = whole_background(source, screen.experiments)
    if parameters.forced_edges == "never":
        network = network.unforced()
    if parameters.free_integrators:
        network = network.with_free_integrators()
    problem = Problem.of(network, screen, parameters.size_penalty)

    stranded = [
        drug
        for experiment, is_reachable in zip(screen.experiments, problem.is_reachable, strict=True)
        for drug in experiment.drugs
        if not (is_reachable & network.has(site for sites in screen.hits([drug]) for site in sites)).any()
    ]
    if len(stranded) == len(screen.drugs):
        remedy = "Raise site_path_length, allow `predicted` records" if search is not None else "Add edges"
        raise AnalysisError(
            f"No perturbed site of {listing(screen.drugs)} can be reached from {listing(targets)}. "
            f"{remedy}, or check the targets."
        )
    results.note_each(
        "conditions with no perturbed site that their targets can reach",
        (screen.drugs[drug] for drug in sorted(stranded) if screen.is_hit[:, drug].any()),
    )
    return problem


def _sample(parameters: Logic, problem: Problem, results: Results) -> tuple[Fit, dict[str, Any]]:
    training = replace(training_of(parameters), force_once=parameters.forced_edges == "first")
    sampled = train(problem, training, parameters.seed)
    columns = ("mean_score", "sd_score", "best_score", "n_kept", "mean_edges")
    for number, restart in enumerate(sampled.restarts, 1):
        history = pl.DataFrame(restart.history, schema=columns, orient="row")
        results.add(LOGIC_GENERATIONS, history.with_row_index("generation", 1).with_columns(restart=number))
    unsettled = sum(not restart.has_settled for restart in sampled.restarts)
    summary = {"solver": "sampler", "is_converged": not unsettled, "n_models": training.models * training.restarts}
    if parameters.is_checked:
        fit, checked = _solve_exactly(parameters, problem, results, sampled.fit)
        if fit is not sampled.fit:
            return fit, checked
        summary |= checked
    results.note("restarts that reached the limit of `generations` before they converged", unsettled)
    if parameters.update == "elite":
        worse = sum(each.fit.best_score > sampled.fit.best_score + 1e-9 for each in sampled.restarts)
        results.note(f"restarts, of {training.restarts}, that ended in a local optimum above the best score", worse)
    return sampled.fit, summary


def _solve_exactly(
    parameters: Logic, problem: Problem, results: Results, rival: Fit | None = None
) -> tuple[Fit, dict[str, Any]]:
    """Run the exact solver. The sampler's `rival` is kept unless a better model is proved to be the optimum."""
    from phosflow.models.logic.exact import is_solvable, solve

    if rival is not None and not is_solvable(problem):
        results.note("the network is too large for the exact solver, so a better model may exist")
        return rival, {"is_converged": False}
    settings = parameters.model_dump(include={"confidence", "solutions", "time_limit", "seed"})
    solved = solve(problem, **settings, rival=rival)
    if not solved.is_optimal:
        results.note(
            f"time_limit passed before the optimum was proved: the score may be {solved.gap:.4g} too high"
            + ", and the confidences are those of one model" * (rival is None)
        )
    if solved.fit is rival:
        return solved.fit, {} if solved.is_optimal else {"is_converged": False, "gap": solved.gap}
    if solved.is_optimal and solved.solutions < parameters.solutions:
        results.note(
            f"time_limit passed: the confidences rest on {solved.solutions} of {parameters.solutions} solutions"
        )
    summary = {"solver": "exact", "is_converged": solved.is_optimal, "gap": solved.gap, "n_models": solved.solutions}
    return solved.fit, summary


def _add_network(problem: Problem, fit: Fit, is_selected: Bools, results: Results) -> None:
    network = problem.network
    nodes = pl.DataFrame(
        {
            "node": network.nodes,
            "node_type": np.where(network.is_site, "site", "protein"),
            "is_target": problem.is_target.any(axis=0),
            "is_perturbed": problem.is_perturbed.any(axis=0),
            "gate": np.where(fit.best.is_and, "and", "or"),
            "no_input": fit.no_input,
        }
    )
    has_gate = pl.Series(network.sum_inputs(fit.best.edges) > 1)
    results.add(LOGIC_NODES, nodes.with_columns(pl.when(has_gate).then("gate")))
    ends = {"source": nodes["node"].gather(network.source), "target": nodes["node"].gather(network.target)}
    confidences = {
        "confidence": fit.confidence,
        "is_selected": is_selected,
        "source_type": nodes["node_type"].gather(network.source),
        "target_type": nodes["node_type"].gather(network.target),
    }
    results.add(EDGE_CONFIDENCES, ends | confidences)
    details = {
        "frequency": fit.frequency,
        "is_in_best": fit.best.edges,
        "is_forced": network.is_forced,
        "n_curated": network.curated,
        "n_predicted": network.predicted,
    }
    results.add(LOGIC_EDGES, ends | details)


def _add_sites(
    network: LogicNetwork, fit: Fit, screen: Screen, explanations: list[Explanation], results: Results
) -> None:
    changes = [screen.site_changes(experiment.drugs) for experiment in screen.experiments]
    rows = [
        {
            "condition": screen.label(screen.experiments[each.experiment].drugs),
            "site": each.site,
            "log2_fc": changes[each.experiment][each.site],
            "is_explained": each.reason is None,
            "reason": each.reason,
            "path": ARROW.join(network.along(each.path)) or None,
            "path_nodes": list(network.along(each.path)) or None,
            "path_length": len(each.path) or None,
            "path_confidence": fit.carrying[each.experiment, each.path].min() if each.path else None,
        }
        for each in explanations
    ]
    results.add(LOGIC_SITES, rows)
    unexplained = sum(each.reason is not None for each in explanations)
    results.note(f"perturbed sites left unexplained, of {len(rows):,} (see logic_sites)", unexplained)


def _regulation(records: pl.DataFrame, results: Results, is_expected: bool) -> dict[str, tuple[str, int]]:
    """Each regulatory site's protein, and the sign that most records give its effect."""
    links = records.filter(IS_SITE_LINK).group_by("enzyme", "substrate").agg(pl.col("sign").sum().sign())
    regulation = {site: (protein, sign) for site, protein, sign in links.rows() if sign}
    if is_expected and not regulation:
        results.note("regulatory_sites has no signed record from a site to its protein, such as GSK3B_S9,GSK3B,-1")
    return regulation


def _add_placements(
    network: LogicNetwork,
    fit: Fit,
    is_selected: Bools,
    screen: Screen,
    prior: Prior,
    explanations: list[Explanation],
    regulation: Mapping[str, tuple[str, int]],
    results: Results,
) -> None:
    rows = []
    for number, experiment in enumerate(screen.experiments):
        sites = [each.site for each in explanations if each.experiment == number and each.reason == "only_predicted"]
        confidence, changes = fit.carrying[number], screen.site_changes(experiment.drugs)
        rows += [
            {
                "condition": screen.label(experiment.drugs),
                "site": each.site,
                "enzyme": each.enzyme,
                "n_candidates": each.candidates,
                "activity": each.activity or None,
                "agrees": each.agreement > 0 if each.agreement else None,
                "is_placed": each.is_placed,
                "path": ARROW.join(each.path),
                "path_nodes": list(each.path),
            }
            for each in place(sites, network, is_selected, confidence, prior, experiment, changes, regulation)
        ]
    results.add(LOGIC_PLACEMENTS, rows)
