import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from halfseen import InputError
from halfseen.forecast import aggregate, expert_weights, kalman_forecasts
from halfseen.forecast.aggregation.blend import Rounds, blend_weights
from halfseen.forecast.aggregation.rules import RULES, mixed
from halfseen.forecast.backtest.intervals import error_multiples
from halfseen.forecast.models.thesis.schemes import SCHEMES, aggregate_zones
from halfseen.forecast.series.hierarchy import Hierarchy, Sum


@pytest.fixture
def advice():
    rng = np.random.default_rng(0)
    actual = 50 + rng.standard_normal(2000)
    return actual[:, None] + [-1, 3, 8] + 0.3 * rng.standard_normal((2000, 3)), actual


def test_rows_of_one_time_share_their_weights(advice):
    experts, actual = (values[:90] for values in advice)
    table = {"t": np.arange(90) // 3, "y": actual} | dict(zip("abc", experts.T, strict=True))
    shared = aggregate(table, "y", time="t").weights
    assert (shared[0::3] == shared[2::3]).all()
    np.testing.assert_allclose(shared[::3], expert_weights(experts, actual)[::3])


def test_the_authors_experts(shared_data):
    result = aggregate(shared_data / "load/fr_regions_20h/authors_experts.csv.gz", "y")
    assert result.summary["mape"] == pytest.approx(1.38279, abs=5e-6)


def test_exponential_weights_in_closed_form(advice):
    experts, actual = (values[:30] for values in advice)
    losses = (experts - actual[:, None]) ** 2
    expected = np.exp(-0.01 * (np.cumsum(losses, axis=0) - losses))
    found = expert_weights(experts, actual, rule="ewa", learning_rate=0.01, gradient=False)
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("rule", RULES)
def test_rules_approach_the_best_mix(advice, rule):
    experts, actual = advice

    def loss(weights):
        return np.mean((mixed(experts, weights) - actual)[1000:] ** 2)

    simplex = {"bounds": [(0, 1)] * 3, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    best = minimize(loss, np.ones(3) / 3, **simplex).fun
    assert loss(expert_weights(experts, actual, rule=rule)) < 1.3 * best


@pytest.mark.parametrize("rule", RULES)
def test_pinball_loss_finds_the_quantile(rule):
    actual = np.random.default_rng(1).random(4000)
    experts = np.tile([0.0, 1.0], (4000, 1))
    weights = expert_weights(experts, actual, rule=rule, loss="pinball", quantile=0.9)
    assert weights[2000:, 1].mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("rule", RULES)
def test_absent_experts_and_late_outcomes(advice, rule):
    experts, actual = advice
    experts = np.where(np.random.default_rng(2).random(experts.shape) < 0.3, np.nan, experts)
    seen = (np.arange(2000) - 5).clip(0)
    weights = expert_weights(experts, actual, rule=rule, seen=seen)
    assert (weights[np.isnan(experts)] == 0).all() and (weights >= 0).all()
    np.testing.assert_allclose(weights.sum(axis=1), ~np.isnan(experts).all(axis=1))
    changed = expert_weights(experts, actual + 9 * (np.arange(2000) >= 100), rule=rule, seen=seen)
    assert (changed[:106] == weights[:106]).all() and (changed[106:] != weights[106:]).any()


def test_a_kalman_filter_without_drift_is_ridge_regression():
    rng = np.random.default_rng(3)
    inputs, target = rng.standard_normal((50, 4)), rng.standard_normal(50)
    seen = (np.arange(50) - 2).clip(0)
    expected = [
        row @ np.linalg.solve(inputs[:n].T @ inputs[:n] + np.eye(4) / 3, inputs[:n].T @ target[:n])
        for row, n in zip(inputs, seen, strict=True)
    ]
    np.testing.assert_allclose(kalman_forecasts(inputs, target, prior=3, seen=seen), expected)


def test_the_blend_shares_its_weight_among_the_good_experts():
    experts = np.random.default_rng(0).standard_normal((1, 2000, 3)) * [1, 1, 4]
    rounds = Rounds(np.arange(-10, 1990).clip(-1).reshape(-1, 10), np.arange(2000) // 10)
    weights = blend_weights(experts, np.zeros((1, 2000)), np.full(3, 1 / 3), rounds)
    np.testing.assert_allclose(weights[0, 0], 1 / 3, atol=1e-4)
    np.testing.assert_allclose(weights[0, 1000:].mean(axis=0), [0.5, 0.5, 0], atol=0.08)


def test_bounds_settle_on_skewed_errors():
    errors = np.random.default_rng(4).exponential(3, 30_000) - 2
    levels = [0.01, 0.05, 0.1, 0.25, 0.75, 0.9, 0.95, 0.99]
    errors -= np.median(errors)
    bounds = error_multiples(errors, np.arange(30_000) - 10, 10, levels)
    assert (np.diff(bounds, axis=0) >= 0).all()
    below = (errors < bounds)[:, 10_000:].mean(axis=1)
    np.testing.assert_allclose(below, levels, atol=0.025)
    np.testing.assert_allclose(below[[1, 6]], [0.05, 0.95], atol=0.005)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_schemes_follow_their_definitions(scheme):
    rng = np.random.default_rng(5)
    means, days = np.array([1.0, 3.0, 4.0]), np.arange(60)
    load, experts = rng.normal(1, 0.1, (3, 60)), rng.normal(1, 0.1, (3, 60, 4))

    def ml_poly(columns, target):
        return mixed(columns, expert_weights(columns, target))

    zones = np.column_stack([ml_poly(experts[z], load[z]) for z in range(2)])
    shared = expert_weights(experts.swapaxes(0, 1).reshape(-1, 4), load.T.ravel())[::3]
    expected = {
        "disaggregated": 4 * ml_poly(np.hstack(experts), load[2]),
        "scaled": 4 * ml_poly(np.hstack([zones, experts[2]]), load[2]),
        "median": 4 * experts[2, :, 3],
        "unscaled": zones @ means[:2],
        "vectorial": 4 * mixed(experts[2], shared),
    }
    hierarchy = Hierarchy(total=2, sums=[Sum(2, [0, 1], True)], added=[], sizes=list(means))
    forecasts, weights = aggregate_zones(
        scheme, experts * means[:, None, None], load * means[:, None], means, hierarchy, days
    )
    np.testing.assert_allclose(forecasts[2], expected[scheme])
    np.testing.assert_allclose(weights.sum(axis=2), 1)


@pytest.mark.parametrize("learner", [expert_weights, kalman_forecasts])
@pytest.mark.parametrize(
    ("shape", "target", "seen"),
    [
        ((5, 2), [1] * 3, None),
        ((3,), [1] * 3, None),
        ((2, 2), [1, np.inf], None),
        ((2, 2), [1, 1], [0, 2]),
    ],
)
def test_arrays_that_do_not_fit_are_refused(learner, shape, target, seen):
    with pytest.raises(InputError):
        learner(np.ones(shape), target, seen=seen)


def test_rows_go_by_their_dates_whatever_those_are_called():
    days = pd.date_range("2024-01-29", periods=20)
    table = pd.DataFrame({"y": 1.0, "low": 0.0, "week": 4.5}, index=days)
    expected = aggregate(table.reset_index(drop=True), "y").table.drop("row")
    named = table.assign(Tag=days.strftime("%d.%m.%Y"), month=days.month, year=days.year)
    for newest_first in table[::-1], named[::-1].reset_index(drop=True):
        assert aggregate(newest_first, "y").table.drop("row").reverse().equals(expected)
    assert expected.columns == ["forecast", "low", "week"]
