"""What is read from a fit: consensus, paths, reasons, placements, rankings and cores."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

from phosflow.models.logic.background import Search, build_background
from phosflow.models.logic.comparison import dissect
from phosflow.models.logic.consensus import best_paths, connected_consensus, leading_inputs
from phosflow.models.logic.exact import solve
from phosflow.models.logic.explanation import explain
from phosflow.models.logic.graph import reachable
from phosflow.models.logic.placement import place
from phosflow.models.logic.sampler import Training, train
from phosflow.models.logic.simulation import Problem
from phosflow.models.logic.targets import Trial, try_targets
from phosflow.models.networks.overlap import overlap_p
from support.logic_cases import (
    edge_names,
    planted,
    prior_of,
    problem_of,
    published_screen,
    published_shares,
    screen_of,
    small_problem,
    stored_network,
)


@pytest.mark.parametrize("tolerance", [0, 0.05, 0.1, 0.2])
def test_the_published_counts_give_the_published_consensus(shared, tolerance):
    network = stored_network(shared, "mtor_no")
    is_perturbed = network.has(published_screen(shared, first_site_only=True).experiments[0].perturbed_sites)
    selected = leading_inputs(network, *published_shares(shared, network), is_perturbed, tolerance)
    published = pl.read_parquet(shared / "data/mcf7_inhibitors/published_consensus.parquet")
    expected = published.filter(network="mtor_no", tolerance=tolerance).select("source", "target")
    assert edge_names(network, selected) == set(expected.rows())


@pytest.mark.parametrize("seed", range(3))
def test_the_default_consensus_joins_every_explained_site_to_its_target(seed):
    problem = problem_of(planted(seed, drugs=2))
    fit = train(problem, Training(models=500, restarts=3), seed).fit
    kept, network = connected_consensus(problem, fit, 0.2), problem.network
    for is_target, is_explained in zip(problem.is_target, problem.states(fit.best) & problem.is_perturbed, strict=True):
        assert reachable(network.source[kept], network.target[kept], is_target)[is_explained].all()
    assert 0 < kept.sum() < len(kept) / 2


def test_the_best_path_prefers_three_likely_edges_to_one_unused():
    problem = small_problem("T>P_S1 T>A_S1 A>P_S1", {"P_S1": -1})
    network = problem.network
    paths = best_paths(network, np.where(network.is_forced, 0, 0.5), problem.is_target[0], problem.is_perturbed[0])
    assert [network.along(path) for path in paths.values()] == [["T", "A_S1", "A", "P_S1"]]


def test_each_unexplained_site_gets_its_reason():
    prior = prior_of("T>ON_S1 T>A_S1 A>DEAR_S1 A>ON_S2 FAR>FAR_S1 X>LOST_S1", predicted="T>GUESS_S1")
    hits = dict.fromkeys(("ON_S1+ON_S2", "DEAR_S1", "LOST_S1", "GUESS_S1", "NEW_S1"), -0.1)
    screen = screen_of(hits | {"A_S1": 1})
    problem = Problem.of(build_background(prior, screen.experiments, Search()), screen)
    found = {each.site: each for each in explain(problem, solve(problem).fit, screen, prior)}
    assert {site: each.reason for site, each in found.items()} == {
        "ON_S1": None,
        "ON_S2": "other_site",
        "DEAR_S1": "outweighed",
        "LOST_S1": "unreachable",
        "GUESS_S1": "only_predicted",
        "NEW_S1": "not_in_prior",
    }
    assert problem.network.along(found["DEAR_S1"].path) == ["T", "A_S1", "A", "DEAR_S1"]


def test_rising_sites_go_to_the_kinase_that_was_released_and_falling_ones_to_the_other():
    guesses = " ".join(f"{kinase}>{site}" for kinase in ("CDK", "GSK", "ABSENT") for site in ("UP_S1", "DOWN_S1"))
    prior = prior_of("T>GSK_S9 T>CDK_T39 CDK>P_S1", predicted=f"{guesses} CDK>ALONE_S1")
    changes = {"GSK_S9": -1, "P_S1": -1, "UP_S1": 1, "DOWN_S1": -1, "ALONE_S1": 1}
    (experiment,) = screen_of(dict.fromkeys(changes, -1)).experiments
    network = build_background(prior, [experiment], Search())
    every = np.ones(len(network.source))

    def placed(regulation):
        sites = ["UP_S1", "DOWN_S1", "ALONE_S1"]
        found = place(sites, network, every > 0, every, prior, experiment, changes, regulation)
        return {" ".join(each.path): (each.agreement, each.candidates) for each in found if each.is_placed}

    assert placed({"GSK_S9": ("GSK", -1)}) == {"T GSK_S9 GSK UP_S1": (1, 3), "T CDK_T39 CDK DOWN_S1": (1, 3)}
    assert placed({}) == {"T GSK_S9 GSK UP_S1": (0, 3), "T CDK_T39 CDK DOWN_S1": (1, 3)}


def test_the_planted_target_has_a_lower_mean_than_others_and_than_shuffles():
    case = planted(3, noise=0.05, decoys=1)
    trials = [Trial((0,), (name,)) for name in ("K0", "K12", "K20")] + [Trial((0,), ("K0",), n) for n in (1, 2, 3)]
    training = Training("paper", models=1000, restarts=2, stop_early=False)
    true, *others = try_targets(case.prior, case.screen, trials, Search(), training)
    assert true.mean_score < min(each.mean_score for each in others)
    assert true.direct > max(each.direct for each in others) and true.path_length >= 1
    assert try_targets(case.prior, case.screen, trials[4:5], Search(), training) == [others[3]]


def test_the_core_stops_after_two_kinases_and_at_a_step_without_a_perturbed_site():
    routes = ["T P_S0", "T A_S1 A P_S1", "A B_S1 B P_S2", "B C_S1 C P_S3", "T D_S1 D E_S1 E P_S4"]
    edges = [edge for route in routes for edge in zip(route.split(), route.split()[1:], strict=False)]
    sites = {node for edge in edges for node in edge if "_" in node}
    anatomy = dissect(edges, sites, ["T"], {site for site in sites if site.startswith("P")})
    assert anatomy.core_kinases == {"T", "A", "B"} and anatomy.kinases == set("TABCDE")
    assert anatomy.core_sites == {"P_S0", "P_S1", "P_S2"} and len(anatomy.sites) == 5
    assert anatomy.share_under({"T", "B", "C"}) == pytest.approx(2 / 3)


@pytest.mark.parametrize("counts", [(0, 5, 7, 40), (3, 5, 7, 40), (9, 9, 9, 9), (8, 30, 18, 40), (60, 900, 700, 10**6)])
def test_the_overlap_p_is_the_hypergeometric_tail(counts):
    shared, first, second, possible = counts
    assert overlap_p(*counts) == pytest.approx(hypergeom.sf(shared - 1, possible, first, second), rel=1e-7, abs=0)
