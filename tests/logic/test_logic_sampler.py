import numpy as np
import polars as pl
import pytest

from phosflow.models.core.errors import ModelError
from phosflow.models.logic.drawing import draw
from phosflow.models.logic.network import INTEGRATOR, INTERMEDIATE, SINK
from phosflow.models.logic.sampler import Training, train
from phosflow.models.logic.simulation import Generation, Model, Population, Problem, share
from phosflow.models.logic.updates import PaperUpdate
from support.logic_cases import (
    edge_names,
    planted,
    problem_of,
    published_screen,
    published_shares,
    recovery,
    reference_models,
    small_problem,
    stored_network,
)


@pytest.fixture(scope="module")
def mtor(shared):
    return Problem.of(stored_network(shared, "mtor_no"), published_screen(shared))


def first_generation(network, models):
    chances = PaperUpdate(network, 20, 0.15, True).probabilities()
    return draw(network, *chances, models, np.random.default_rng(0)), *chances


def slow_score(network, screen, model):
    """The rules, one model and one node at a time."""
    inputs = {}
    for source, target in edge_names(network, model.edges):
        inputs.setdefault(target, []).append(source)
    score = 0
    for drug, targets in enumerate(screen.targets):
        on, before = set(targets), set()
        while on != before:
            before = set(on)
            for node, sources in inputs.items():
                if (all if model.is_and[network.index[node]] else any)(each in before for each in sources):
                    on.add(node)
        for sites, s, is_hit in zip(screen.sites, screen.score[:, drug], screen.is_hit[:, drug], strict=True):
            score += s if on.intersection(sites) else -s * is_hit
    return score


def assert_well_formed(network, population):
    inputs = np.diff(network.first_input)
    for model in map(population.model, range(population.size)):
        held = network.sum_inputs(model.edges)
        assert (held[network.role == SINK] == 1).all()
        assert not model.is_and[network.role == SINK].any()
        assert np.where(model.is_and, held == inputs, held <= 1)[network.role == INTEGRATOR].all()


@pytest.mark.parametrize("name", ["mtor_no", "mtor_all"])
def test_scores_equal_those_of_the_authors_code(shared, name):
    network, screen = stored_network(shared, name), published_screen(shared)
    models, reference = reference_models(shared, name, network)
    assert screen.empty_score == pytest.approx(8.400986, abs=1e-6)
    for drugs, column in (([0, 1], "score"), ([0], "score_mtor1"), ([1], "score_mtor2")):
        problem = Problem.of(network, screen.supposing(drugs, ["MTOR_HUMAN"]))
        np.testing.assert_allclose(problem.fit(models), reference[column], rtol=0, atol=1e-10)


def test_scores_equal_a_slow_simulation_with_loops_and_several_drugs():
    case = planted(1, drugs=3)
    problem = problem_of(case)
    held = problem.evaluate(first_generation(problem.network, 70)[0], problem.network.is_forced).held
    expected = [slow_score(problem.network, case.screen, held.model(number)) for number in range(70)]
    assert len(set(expected)) > 50
    np.testing.assert_allclose(problem.fit(held), expected, rtol=0, atol=1e-10)


def test_draws_follow_their_probabilities_and_the_rules_of_each_role():
    network = problem_of(planted(0)).network
    models, edge_chance, and_chance = first_generation(network, 40_000)
    by_and = np.where(network.role == INTEGRATOR, and_chance, 0)[network.target]
    np.testing.assert_allclose(share(models.edges, models.everyone), edge_chance + by_and, atol=0.011)
    np.testing.assert_allclose(share(models.is_and, models.everyone), and_chance, atol=0.011)
    free = models.edges[(network.role[network.target] == INTERMEDIATE) & (edge_chance < 0.9)]
    alone = share(free, models.everyone)
    np.testing.assert_allclose(share(free[1:] & free[:-1], models.everyone), alone[1:] * alone[:-1], atol=0.01)
    assert_well_formed(network, first_generation(network, 200)[0])


def test_the_papers_update_gives_the_published_training(shared, mtor):
    sampled = train(mtor, Training("paper", stop_early=False), 0)
    assert sampled.fit.best_score == pytest.approx(-2.637252, abs=1e-6)
    assert np.corrcoef(sampled.fit.frequency, published_shares(shared, mtor.network)[0])[0, 1] >= 0.95
    first, *_, last = np.mean([restart.history for restart in sampled.restarts], axis=0)
    assert 0.68 < first[0] < 0.76 and -0.9 < last[0] < -0.55
    assert first[4] == pytest.approx(121.8, abs=0.5)


def test_the_default_converges_on_the_published_best(mtor):
    for restart in train(mtor, Training(), 0).restarts:
        assert restart.has_settled and len(restart.history) < 300
        assert restart.fit.best_score == pytest.approx(-2.637252, abs=1e-6)
        assert restart.fit.mean_score < -2.5


@pytest.mark.parametrize(("drug", "best"), [("rapa", 0.766058), ("tor", 3.175485)])
def test_on_the_hsu_data_the_papers_update_gets_worse_and_the_default_does_not(shared, drug, best):
    problem = Problem.of(stored_network(shared, drug, "hsu_mtor"), published_screen(shared, (drug,), "hsu_mtor"))
    paper = train(problem, Training("paper", restarts=1, stop_early=False), 0).restarts[0].history
    assert paper[-1, 0] > paper[0, 0]
    default = train(problem, Training(restarts=1), 0).fit
    assert default.best_score == pytest.approx(best, abs=1e-6)
    assert default.mean_score < best + 0.05


@pytest.mark.parametrize("drugs", [1, 3])
def test_the_default_recovers_planted_edges_best(drugs):
    mean = pl.DataFrame([recovery(seed, drugs) for seed in range(8)]).mean().row(0, named=True)
    assert mean["default"] >= max(mean["paper"], mean["paper, connected consensus"])
    assert mean["default"] > mean["shortest paths"] + 0.1


def test_one_step_of_the_papers_update_credits_each_integrator_with_its_own_choice():
    network = small_problem("T>A_S1 T>A_S2 T>B_S1 T>B_S2 A>P_S1 B>P_S1", {"P_S1": -1}).network
    held = {("T", "A_S1"), ("A_S1", "A"), ("B_S1", "B"), ("B_S2", "B"), ("A", "P_S1")}
    edges = np.array([edge_names(network, [edge]) <= held for edge in range(len(network.source))])
    models = Population.of(Model(edges, network.has(["B"])))
    update = PaperUpdate(network, 20, 0.15, True)
    assert update.learn(Generation(models, models, np.zeros(1))) == 1, "a best score of 0 must keep its model"
    assert edge_names(network, update.weight == 21) == {("T", "A_S1"), ("A_S1", "A"), ("A", "P_S1")}
    assert set(update.weight) == {1, 21}


def test_an_and_gate_is_found_where_only_both_drugs_together_perturb():
    targets = (("T",), ("U",), ("T", "U"))
    problem = small_problem("T>A_S1 U>A_S2 A>P_S1", {"P_S1": (1, 1, -1)}, targets)
    fit = train(problem, Training(models=500, restarts=1), 0).fit
    assert fit.best_score == -1 and fit.best.is_and[problem.network.index["A"]]
    assert fit.confidence.min() > 0.9


def test_the_size_penalty_gives_up_a_weak_site():
    records, scores = "T>P_S1 T>A_S1 A>Q_S1", {"P_S1": -1, "Q_S1": -0.1}
    fits = [train(small_problem(records, scores, size_penalty=each), Training(models=500), 0).fit for each in (0, 1)]
    assert fits[0].best_score == pytest.approx(-1.1)
    assert fits[1].best_score == pytest.approx(-0.9 + 3 / 4), "the forced edge is also its sink's drawn one"


def test_forcing_once_lets_a_harmful_edge_go():
    problem = small_problem("T>A_S1 T>P_S1 A>Q_S1", {"A_S1": -0.1, "A_S1+A_S9": 1, "P_S1": -1})
    always, once = (train(problem, Training(models=500, force_once=each), 0).fit for each in (False, True))
    assert (always.best_score, once.best_score) == pytest.approx((-0.1, -0.9))


def test_the_seed_and_not_the_threads_decides_the_result(monkeypatch):
    problem, results = problem_of(planted(2)), []
    for threads, seed in ((1, 5), (3, 5), (3, 6)):
        monkeypatch.setenv("PHOSFLOW_THREADS", str(threads))
        results.append(train(problem, Training(models=300, generations=15, restarts=3), seed).fit.frequency)
    assert np.array_equal(results[0], results[1]) and not np.array_equal(results[1], results[2])


def test_a_population_too_large_for_memory_is_refused():
    with pytest.raises(ModelError, match="Lower `models`"):
        train(problem_of(planted(0)), Training(models=10**8), 0)
