from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from phosflow.models.core.errors import ModelError
from phosflow.models.logic.exact import solve
from phosflow.models.logic.network import INTEGRATOR, SINK
from phosflow.models.logic.simulation import Population, Problem, pack
from support.logic_cases import edge_names, planted, problem_of, published_screen, small_problem, stored_network


def every_model(network):
    """Everything that the sampler can draw."""
    options = []
    for role, count in zip(network.role, np.diff(network.first_input), strict=True):
        singles = [(tuple(row), False) for row in np.eye(count, dtype=bool)]
        if role == SINK:
            options.append(singles)
        elif role == INTEGRATOR:
            options.append([*singles, ((False,) * count, False), *[((True,) * count, True)] * int(count > 1)])
        else:
            subsets = list(product((False, True), repeat=count))
            options.append([(each, False) for each in subsets] + [(each, True) for each in subsets if sum(each) > 1])
    picks = np.indices([len(each) for each in options]).reshape(len(options), -1)
    chosen = list(zip(options, picks, strict=True))
    edges = np.hstack([np.array([held for held, _ in each], dtype=bool)[pick] for each, pick in chosen])
    gates = np.array([np.array([gate for _, gate in each])[pick] for each, pick in chosen])
    return Population(pack(edges.T), pack(gates), picks.shape[1])


def random_problem(seed):
    """Small enough to enumerate, with loops, forced edges, shared features and up to three experiments."""
    random = np.random.default_rng(seed)
    sites = ["A_S1", "A_S2", "B_S1", "B_S2", "U_S1", "P_S1", "Q_S1"]
    records = [f"{enzyme}>{site}" for site in sites for enzyme in random.choice(list("TUAB"), random.integers(1, 3))]
    targets = (("T",), ("U",), ("T", "U"))[: 1 + seed % 3]
    features = [*sites[1:], "P_S1+Q_S1", "A_S1+A_S2"]
    scores = {feature: random.uniform(-1, 0.8, len(targets)) for feature in features}
    problem = small_problem(" ".join(records), scores, targets, size_penalty=seed % 2 * 2.0)
    return replace(problem, network=problem.network.unforced()) if seed % 5 == 0 else problem


@pytest.mark.parametrize("seed", range(60))
def test_the_optimum_is_that_of_exhaustive_search(seed):
    problem = random_problem(seed)
    expected = problem.evaluate(every_model(problem.network), problem.network.is_forced).score.min()
    solved = solve(problem, solutions=2)
    assert solved.is_optimal and solved.gap == 0
    assert (solved.fit.best_score, solved.fit.mean_score, solved.bound) == pytest.approx((expected,) * 3, abs=1e-7)


@pytest.mark.parametrize(("name", "best"), [("mtor_no", -2.637252), ("mtor_data", -6.576693), ("mtor_all", -7.092877)])
def test_the_mtor_optima(shared, name, best):
    solved = solve(Problem.of(stored_network(shared, name), published_screen(shared)), solutions=0)
    assert solved.is_optimal and solved.fit.best_score == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(("drug", "best"), [("rapa", 0.766058), ("tor", 3.175485)])
def test_the_hsu_optima(shared, drug, best):
    problem = Problem.of(stored_network(shared, drug, "hsu_mtor"), published_screen(shared, (drug,), "hsu_mtor"))
    assert solve(problem, solutions=0).fit.best_score == pytest.approx(best, abs=1e-6)


def test_a_loop_cannot_hold_itself_on():
    problem = small_problem("T>A_S1 A>B_S1 B>A_S2 B>P_S1", {"A_S1": 1, "P_S1": -0.25})
    assert solve(problem).fit.best_score == 0.25


def test_equal_routes_share_the_confidence_and_a_longer_one_gets_none():
    problem = small_problem("T>A_S1 T>B_S1 A>P_S1 B>P_S1 A>C_S1 C>P_S1", {"P_S1": -1})
    solved = solve(problem, solutions=200)
    confidence = {edge_names(problem.network, [edge]).pop(): each for edge, each in enumerate(solved.fit.confidence)}
    assert confidence["A", "P_S1"] + confidence["B", "P_S1"] == 1 and confidence["C", "P_S1"] == 0
    assert confidence["A", "P_S1"] == pytest.approx(0.5, abs=0.06)


def test_resampling_trusts_a_branch_with_more_sites_more():
    sites = [f"P_S{position}" for position in range(1, 7)]
    records = "T>A_S1 T>B_S1 B>Q_S1 " + " ".join(f"A>{site}" for site in sites)
    problem = small_problem(records, dict.fromkeys([*sites, "Q_S1"], -1))
    confidence = solve(problem, confidence="resampling", solutions=100).fit.confidence
    many, one = (confidence[problem.network.target == problem.network.index[kinase]].item() for kinase in "AB")
    assert many == 1 and one == pytest.approx(1 - (6 / 7) ** 7, abs=0.12)


def test_out_of_time_it_returns_a_real_model_and_a_gap_that_covers_the_optimum():
    problem = problem_of(planted(0))
    hurried, proved = solve(problem, time_limit=1e-9), solve(problem, solutions=0)
    assert not hurried.is_optimal and hurried.gap > 0 and hurried.solutions == 1
    assert hurried.fit.best_score == pytest.approx(problem.fit(Population.of(hurried.fit.best)).item())
    assert hurried.fit.best_score - hurried.gap <= proved.fit.best_score <= hurried.fit.best_score + 1e-9


def test_a_problem_past_the_limit_is_refused():
    problem = problem_of(planted(0))
    with pytest.raises(ModelError, match="Use the sampler"):
        solve(
            replace(
                problem, **{name: np.repeat(getattr(problem, name), 5000, axis=0) for name in ("is_target", "gain")}
            )
        )
