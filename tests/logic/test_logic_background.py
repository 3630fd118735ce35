import numpy as np
import pytest

from phosflow.models.core.errors import ModelError
from phosflow.models.logic.background import Search, build_background, whole_background
from phosflow.models.logic.network import INTEGRATOR, INTERMEDIATE, SINK
from phosflow.models.logic.prior import Prior
from phosflow.models.logic.screen import Screen
from support.logic_cases import (
    edge_names,
    planted,
    prior_of,
    published_prior,
    published_screen,
    screen_of,
    stored_network,
)


def build(prior, scores, targets=(("T",),), **search):
    return build_background(prior, screen_of(scores, targets).experiments, Search(**search))


def words(network, is_chosen=slice(None)):
    return {">".join(edge) for edge in edge_names(network, is_chosen)}


@pytest.mark.parametrize(
    ("predicted", "length", "edges"), [("no", 4, 230), ("all", 4, 951), ("no", 5, 391), ("all", 5, 1013)]
)
def test_sizes_equal_those_of_an_independent_implementation(shared, predicted, length, edges):
    experiments = published_screen(shared, first_site_only=True).experiments
    search = Search(predicted, site_path_length=length, keep_contested=True)
    assert len(build_background(published_prior(shared), experiments, search).source) == edges


def test_it_differs_from_the_stored_network_only_by_the_arcs_stored_backwards(shared):
    experiments = published_screen(shared, first_site_only=True).experiments
    ours = build_background(published_prior(shared), experiments, Search(keep_contested=True))
    stored = stored_network(shared, "mtor_no")
    assert all(target.startswith("MTOR") for _, target in edge_names(stored) - edge_names(ours))
    assert all("KS6B2" in word for word in words(ours) - words(stored))
    assert words(ours, ours.is_forced) == words(stored, stored.is_forced)
    assert words(stored, stored.curated == 3) <= words(ours, ours.curated == 3) | (words(stored) - words(ours))


def test_a_path_of_one_arc_keeps_its_direction_and_longer_ones_are_left_out():
    network = build(prior_of("T>A_S1 T>A_S1 A>T_S5 A>P_S1 T>B_S1 B>A_S2 A>Q_S1"), {"P_S1": -1, "Q_S1": 1})
    assert words(network) == {"T>A_S1", "A_S1>A", "A>P_S1"}
    assert words(network, network.curated == 2) == {"T>A_S1"}
    roles = dict(zip(network.nodes, network.role, strict=True))
    assert roles == {"T": INTEGRATOR, "A_S1": INTERMEDIATE, "A": INTEGRATOR, "P_S1": SINK}


def test_path_lengths_count_proteins():
    prior = prior_of("T>A_S1 A>B_S1 B>C_S1 C>P_S1")
    assert "C>P_S1" in words(build(prior, {"P_S1": -1}, site_path_length=4))
    assert not words(build(prior, {"P_S1": -1}, site_path_length=3))
    both = (("T", "C"),)
    assert "A>B_S1" in words(build(prior, {"P_S1": -1}, both, target_path_length=4))
    assert words(build(prior, {"P_S1": -1}, both, target_path_length=3)) == {"C>P_S1"}


def test_each_level_admits_predicted_records_to_one_more_step():
    prior = prior_of("T>P_S1 A>Q_S1", predicted="T>R_S1 T>A_S1 T>U_S1")
    scores = dict.fromkeys(("P_S1", "Q_S1", "R_S1"), -1)
    found = [words(build(prior, scores, (("T", "U"),), predicted=each)) for each in ("no", "data", "drugs2data", "all")]
    assert found[0] == {"T>P_S1"}
    assert found[1] - found[0] == {"T>R_S1"}
    assert found[2] - found[1] == {"T>A_S1", "A_S1>A", "A>Q_S1"}
    assert found[3] - found[2] == {"T>U_S1", "U_S1>U"}


def test_every_site_of_a_hit_is_perturbed():
    assert words(build(prior_of("T>P_S2"), {"P_S1+P_S2": -1})) == {"T>P_S2"}


def test_an_edge_is_forced_only_under_its_own_target_and_only_if_curated():
    prior = prior_of("T>P_S1 U>P_S1", predicted="T>Q_S1")
    network = build(prior, {"P_S1": (-1, 1), "Q_S1": (-1, 1)}, (("T",), ("U",)), predicted="data")
    assert words(network, network.is_forced) == {"T>P_S1"}


def test_a_contested_site_stays_only_under_a_target_or_on_request():
    prior = prior_of("T>A_S1 A>P_S1 A>Q_S1 T>R_S1")
    scores = {"P_S1": -1, "Q_S1": -0.1, "Q_S1+Q_S2": 1, "R_S1": -0.1, "R_S1+R_S2": 1}
    assert words(build(prior, scores, keep_contested=True)) - words(build(prior, scores)) == {"A>Q_S1"}
    assert "T>R_S1" in words(build(prior, scores))


def test_a_given_network_is_taken_whole_with_its_own_site_links_if_it_has_any():
    experiments = screen_of({"P_S1": -1}).experiments
    records = "T>A_S1 T>A_S2 A>P_S1 A>Q_S1"
    assert words(whole_background(prior_of(records), experiments)) == {*records.split(), "A_S1>A", "A_S2>A"}
    linked = f"{records} A_S2>A"
    assert words(whole_background(prior_of(linked), experiments)) == set(linked.split())


def test_the_order_of_the_records_changes_no_shuffle():
    case = planted(0)
    backwards = Prior.from_records(*zip(*case.records[::-1], strict=True))
    first, second = (prior.shuffled(np.random.default_rng(0)) for prior in (case.prior, backwards))
    assert np.array_equal(first.enzyme, second.enzyme)
    assert not np.array_equal(first.enzyme, case.prior.enzyme)
    assert sorted(first.enzyme) == sorted(case.prior.enzyme)


@pytest.mark.parametrize(
    ("target", "message"),
    [("mTOR", "not in the prior.*Near matches: MTOR_HUMAN"), ("P", "only a substrate"), ("zzz", "look like AKT1")],
)
def test_an_unknown_target_is_refused_with_near_matches(target, message):
    with pytest.raises(ModelError, match=message):
        prior_of("MTOR_HUMAN>P_S1 AKT1_HUMAN>P_S1").require_enzymes([target])


def test_a_screen_refuses_scores_that_are_not_finite_or_have_another_shape():
    with pytest.raises(ModelError, match="finite"):
        screen_of({"P_S1": -np.inf})
    with pytest.raises(ModelError, match="features, drugs"):
        Screen([["P_S1"]], ["drug"], [["T"]], *np.zeros((3, 2, 1)))
