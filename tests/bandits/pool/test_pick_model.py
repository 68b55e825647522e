"""The parts of the picker's model, against closed forms and brute force."""

import numpy as np
import pytest

from halfseen.bandits.pool.models.additive import fit_additive
from halfseen.bandits.pool.models.basis import design_matrix
from halfseen.bandits.pool.models.levels import GAP, Features, code_numbers
from halfseen.bandits.pool.models.model import fit_model
from halfseen.learning.trees.extra_trees import fit_extra_trees
from halfseen.learning.trees.random_splits import CHILD, COLUMN, LOW, SPAN


def features_of(x):
    coded = [code_numbers(str(index), column.copy()) for index, column in enumerate(x.T)]
    return Features([column for column, _ in coded], np.array([codes for _, codes in coded]))


def test_codes_keep_the_order_the_extremes_and_a_common_value():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(50_000) < 0.6, 0, rng.normal(size=50_000))
    x[:9] = np.nan
    column, codes = code_numbers("x", x)
    assert (codes[:9] == GAP).all()
    assert (np.diff(codes[9:][np.argsort(x[9:])].astype(int)) >= 0).all()
    assert column.counts.tolist() == np.bincount(codes).tolist()
    assert column.counts[-1] == column.counts[1] == 1
    assert (x[codes == codes[x == 0][0]] == 0).all()


def test_the_additive_model_is_ridge_regression_with_exact_leave_one_out():
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=(80, 2)).astype(float)
    y = np.sin(x[:, 0]) + 0.3 * rng.normal(size=80)
    features = features_of(x)
    model = fit_additive(features, features.codes, y, binary=False)
    design = design_matrix(model.terms, features.codes).astype(float)
    moments = design.T @ y / model.noise_variance
    expected = design @ np.linalg.solve(model.precision, moments)
    assert model.scores(features.codes) == pytest.approx(expected, abs=2e-3)
    for row, value, held_out in zip(design, y, model.held_out, strict=True):
        without = model.precision - np.outer(row, row) / model.noise_variance
        refit = np.linalg.solve(without, moments - row * value / model.noise_variance)
        assert held_out == pytest.approx(row @ refit, abs=2e-3)
    assert model.noise_variance == pytest.approx(0.09, rel=0.4)
    total = design.sum(axis=0)
    variance = total @ np.linalg.inv(model.precision) @ total
    assert model.variance_of_sum(features.codes, np.ones(80)) == pytest.approx(variance, rel=1e-3)


def test_the_additive_model_recovers_a_wavy_chance():
    rng = np.random.default_rng(0)
    a = rng.random((20_000, 1))
    mean = 0.5 + 0.4 * np.sin(5 * np.pi * a[:, 0])
    features = features_of(a)
    model = fit_additive(features, features.codes, 1.0 * (rng.random(20_000) < mean), binary=True)
    assert np.abs(model.mean(model.scores(features.codes)) - mean).mean() < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_the_fit_settles_when_nearly_all_tries_are_in_the_best_region(seed):
    rng = np.random.default_rng(seed)
    a = np.linspace(0, 1, 10**6)
    features = features_of(a[:, None])
    tried = np.r_[rng.choice(len(a), 5000), np.arange(950_000, len(a))]
    hits = 1.0 * (rng.random(len(tried)) < a[tried])
    model = fit_additive(features, features.of(tried), hits, binary=True)
    assert np.abs(model.mean(model.scores(features.codes)) - a).max() < 0.15


def test_screening_a_large_pool_keeps_its_best_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(250_000, 3))
    hits = 1.0 * (rng.logistic(size=1000) < x[:1000, 0] * x[:1000, 1] + x[:1000, 2] - 2)
    features = features_of(x)
    model = fit_model(features, np.arange(1000), hits, True, rng)
    screened, full = (model.predict(features.codes, batch) for batch in (500, 250_000))
    assert not np.array_equal(screened, full)
    assert np.array_equal(np.sort(screened)[-500:], np.sort(full)[-500:])


def test_the_forest_agrees_with_walking_its_trees_and_holds_rows_out():
    rng = np.random.default_rng(0)
    codes = rng.integers(9, size=(3, 600), dtype=np.uint16)
    noise = rng.normal(size=600)
    signal = 3.0 * ((codes[0] > 4) & (codes[1] != 2))
    forest = fit_extra_trees(
        codes, np.array([True, False, True]), signal + noise, np.ones(600), rng
    )

    def walk(nodes, values, row):
        node = 0
        while nodes[node, CHILD]:
            offset = int(row[nodes[node, COLUMN]]) - nodes[node, LOW]
            node = nodes[node, CHILD] + (not 0 <= offset <= nodes[node, SPAN])
        return values[node]

    for row, prediction in zip(codes.T[:10], forest.predict(codes), strict=False):
        walked = [walk(*tree, row) for tree in zip(forest.nodes, forest.values, strict=True)]
        assert prediction == pytest.approx(np.mean(walked), abs=1e-5)
    assert np.corrcoef(forest.held_out, signal)[0, 1] > 0.95
    assert abs(np.corrcoef(forest.held_out - signal, noise)[0, 1]) < 0.15
