import tracemalloc

import numpy as np
import pytest
from sklearn.decomposition import PCA

from phosflow.models.exploration import sample_quality
from phosflow.models.exploration.clustering import average_linkage
from phosflow.models.exploration.collinearity import collinearity
from phosflow.models.exploration.sample_quality import principal_components, replicate_agreement
from phosflow.models.response.paths import downstream


def replicates(n_replicates, seed=0, n_features=100):
    generator = np.random.default_rng(seed)
    groups = np.repeat(np.arange(8), n_replicates)
    values = generator.normal(size=(n_features, 8))[:, groups] + generator.normal(0, 0.3, (n_features, len(groups)))
    values += generator.normal(20, 3, (n_features, 1)) + generator.normal(0, 1, len(groups))
    return np.where(generator.random(values.shape) < 0.1, np.nan, values), groups


def test_tiled_collinearity_equals_the_whole_matrix():
    variables = np.random.default_rng(0).normal(size=(1100, 12))
    r, found = np.corrcoef(variables), collinearity(variables)
    assert found.histogram.tolist() == np.histogram(r[np.triu_indices(1100, 1)], 40, (-1, 1))[0].tolist()
    np.fill_diagonal(r, 0)
    assert (found.n_collinear == (np.abs(r) > 0.5).sum(axis=1)).all()
    assert (found.closest == np.abs(r).argmax(axis=1)).all()
    np.testing.assert_allclose(found.closest_r, r[np.arange(1100), found.closest])


def test_fifty_thousand_items_cluster_in_little_memory():
    generator = np.random.default_rng(0)
    truth = generator.choice(3, 50_000, p=[0.5, 0.3, 0.2])
    centres = np.array([[5, -5, 0, 0], [0, 0, 5, -5], [-5, 5, 0, 0]])
    tracemalloc.start()
    tree = average_linkage(centres[truth] + generator.normal(0, 0.3, (50_000, 4)), 3, max_leaves=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (tree.clusters == truth + 1).all()
    assert sorted(tree.order) == tree.leaves.tolist()
    assert peak < 200e6


@pytest.mark.parametrize("n_replicates", [2, 3, 5])
def test_sound_replicates_are_not_marked(n_replicates):
    for seed in range(20):
        assert not replicate_agreement(*replicates(n_replicates, seed)).is_outlier.any()


def test_a_swap_is_told_from_a_failed_sample():
    values, groups = replicates(3)
    values[:, [0, 9]] = values[:, [9, 0]]
    values[:, 20] += np.random.default_rng(1).normal(0, 2, 100)
    found = replicate_agreement(values, groups)
    assert np.flatnonzero(found.is_outlier).tolist() == [0, 9, 20]
    assert np.flatnonzero(found.is_likely_swap).tolist() == [0, 9]
    assert groups[found.closest_other[[0, 9]]].tolist() == [3, 0]


def test_principal_components_equal_scikit_learn():
    values = np.random.default_rng(0).normal(size=(40, 9))
    scores, shares = principal_components(values)
    model = PCA(5).fit(values.T)
    np.testing.assert_allclose(np.abs(scores), np.abs(model.transform(values.T).T), atol=1e-9)
    np.testing.assert_allclose(shares, model.explained_variance_ratio_)


def test_downstream_takes_the_surest_shortest_path():
    edges = [
        ("d", "a", 1, 1),
        ("d", "b", 3, -1),
        ("a", "c", 9, 1),
        ("b", "c", 2, 1),
        ("b", "a", 9, 1),
        ("c", "d", 9, 1),
    ]
    assert set(downstream(edges, ["d"], 1)) == {"a", "b"}
    paths = downstream(edges, ["d"], 5)
    assert {node: "".join(path.nodes) for node, path in paths.items()} == {"a": "da", "b": "db", "c": "dbc"}
    assert (paths["c"].signs, paths["c"].confidence) == ((-1, 1), 2)


@pytest.mark.parametrize("shape", [(90, 30), (30, 90)])
def test_many_samples_are_compared_in_blocks_and_by_their_first_components_alone(monkeypatch, shape):
    generator, groups = np.random.default_rng(0), np.arange(shape[1]) // 3
    values = np.where(generator.random(shape) < 0.2, np.nan, generator.normal(size=shape))
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    _, sizes, patterns = np.linalg.svd(centred)
    whole = replicate_agreement(values, groups)
    monkeypatch.setattr(sample_quality, "SAMPLES_PER_BLOCK", 7)
    monkeypatch.setattr(sample_quality, "ALL_EIGENVECTORS_UP_TO", 10)
    scores, shares = principal_components(values)
    np.testing.assert_allclose(np.abs(scores), np.abs(sizes[:5, None] * patterns[:5]), atol=1e-8)
    np.testing.assert_allclose(shares, sizes[:5] ** 2 / (centred**2).sum())
    for name, found in vars(replicate_agreement(values, groups)).items():
        np.testing.assert_allclose(found, getattr(whole, name))
