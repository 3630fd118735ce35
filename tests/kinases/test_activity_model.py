import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from phosflow.models.kinases import motifs
from phosflow.models.kinases.activity import score_kinases
from phosflow.models.kinases.enrichment import normal_scores, over_representation, protein_changes, score_sets
from phosflow.tasks.core.sequences import as_letters
from support.motif_study import proteome, unmeasured_prior


def test_missing_substrates_are_left_out_and_too_few_give_no_score():
    changes = np.array([[1, 1, 0], [2, np.nan, 0], [3, 3, 0], [-2, -1, 0.0]])
    terms = {"curated": sparse.csr_array([[1.0, 1, 1, 0], [0, 0, 0, 1]])}
    result = score_kinases(changes, np.arange(4), terms, changes, center=False, min_substrates=2)
    assert_allclose(result.scores, [[6 / np.sqrt(14 / 3 * 3), 4 / (2 * np.sqrt(2)), np.nan], [np.nan] * 3])
    assert result.counts["curated"].tolist() == [[3, 2, 3], [1, 1, 1]]


def test_a_motif_is_the_log_odds_of_its_windows_against_the_measured_ones():
    known, measured = unmeasured_prior().filter(enzyme="PRO")["window"], proteome()["window"]
    [learned] = motifs.learn_motifs(as_letters(known), np.zeros(len(known), int), as_letters(measured))
    share = np.mean([window[8] == "P" for window in measured]) + 1e-4
    expected = np.log2((len(known) + 20 * share) / ((len(known) + 20) * share))
    assert learned.weights[0, 6, motifs.RESIDUES.index("P")] == pytest.approx(expected)
    scores = [
        sum(learned.weights[0, at, motifs.RESIDUES.index(letter)] for at, letter in enumerate(window[2:-2]))
        for window in measured
    ]
    ranks = (stats.rankdata(np.round(scores, 9)) - 0.5) / len(scores)
    assert_allclose(motifs.percentiles([learned], as_letters(measured), 1).toarray()[0], ranks * (ranks > 0.9))


def noisy_proteins(rng, n_contrasts):
    """Long tails, a shift of all sites, and sites that move with their protein, of which some have dozens."""
    proteins = np.repeat(np.arange(1500), np.minimum(rng.zipf(1.9, 1500), 60))
    changes = 1 + rng.standard_t(4, (1500, n_contrasts))[proteins] + rng.standard_t(4, (len(proteins), n_contrasts))
    return proteins, np.where(rng.random(changes.shape) < 0.2, np.nan, changes)


def test_p_of_kinases_holds_on_noise_that_follows_proteins():
    rng = np.random.default_rng(0)
    proteins, changes = noisy_proteins(rng, 30)
    favoured = rng.random((200, 1500)) < rng.uniform(0.002, 0.05, (200, 1))
    curated = favoured[:, proteins] & (rng.random((200, len(proteins))) < 0.6)
    terms = {
        "curated": sparse.csr_array(curated * 1.0),
        "motif": sparse.random_array(curated.shape, density=0.1, rng=1),
    }
    terms["motif"] = terms["motif"].tocsr()
    below = sparse.csr_array(sparse.random_array((200, 200), density=0.02, rng=2).astype(bool) * 1.0)
    p = score_kinases(changes, proteins, terms, changes, downstream=below).p
    assert 0.03 < np.mean(p < 0.05) < 0.07
    assert np.mean(p < 0.001) < 0.004


def test_p_of_gene_sets_holds_on_noise_whatever_the_proteins_numbers_of_sites():
    rng = np.random.default_rng(1)
    proteins, changes = noisy_proteins(rng, 30)
    membership = sparse.csr_array(np.eye(1500)[:, proteins])
    is_large = np.bincount(proteins) >= 4
    for wanted in (is_large, ~is_large):
        sets = sparse.csr_array((rng.random((200, 1500)) < 20 / wanted.sum()) * wanted * 1.0)
        p = score_sets(normal_scores(protein_changes(changes, membership)), np.arange(1500), sets)[1]
        assert 0.025 < np.mean(p < 0.05) < 0.08


def test_over_representation_is_fishers_test_where_proteins_have_one_site():
    rng = np.random.default_rng(2)
    is_in, members = rng.random((300, 1)) < 0.2, rng.random((5, 300)) < 0.1
    found, _, p = over_representation(is_in, np.ones(300, int), sparse.csr_array(members * 1.0))
    for own, n, ours in zip(members, found[:, 0], p[:, 0], strict=True):
        table = stats.contingency.crosstab(own, is_in[:, 0]).count
        assert (n, ours) == (table[1, 1], pytest.approx(stats.fisher_exact(table, alternative="greater").pvalue))
