import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import halfseen as hs
from halfseen import InputError
from halfseen.forecast import AdditiveModel, QuantileForest, StackedForest
from halfseen.forecast.models.forests.explain import lasso_selection


@pytest.fixture(scope="module")
def table():
    """The additive model misses the step that `hidden` and `x` make together."""
    rng = np.random.default_rng(0)
    x, hidden, idle = rng.random((3, 1200))
    y = 20 + 5 * np.sin(4 * x) + 3 * (hidden > 0.5) * (x > 0.3) + 0.2 * rng.standard_normal(1200)
    return pl.DataFrame({"x": x, "hidden": hidden, "idle": idle, "y": y})


def test_quantiles_of_noise_that_grows():
    rng = np.random.default_rng(1)
    x = rng.random((6000, 2))
    y = 4 * x[:, 0] + (0.2 + x[:, 1]) * rng.standard_normal(6000)
    asked = rng.uniform(0.1, 0.9, (200, 2))
    forest = QuantileForest(n_estimators=100, min_node_size=100).fit(x, y)
    exact = 4 * asked[:, [0]] + (0.2 + asked[:, [1]]) * norm.ppf([0.9, 0.1, 0.5])
    assert np.abs(forest.predict(asked, [0.9, 0.1, 0.5]) - exact).mean() < 0.13
    assert np.abs(forest.predict(asked) - 4 * asked[:, 0]).mean() < 0.1


def test_as_accurate_as_scikit_learn(table):
    from sklearn.ensemble import RandomForestRegressor

    x, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    peer = RandomForestRegressor(100, max_features=2, min_samples_split=4, random_state=0)
    ours, theirs = (
        np.abs(model.fit(x[:800], y[:800]).predict(x[800:]) - y[800:]).mean()
        for model in (QuantileForest(n_estimators=100, max_features=2), peer)
    )
    assert ours == pytest.approx(theirs, rel=0.08)


def test_a_forecast_depends_on_no_other_row_and_no_thread(table):
    x = table.drop("y").to_numpy()
    forest = QuantileForest(n_estimators=200).fit(x, table["y"])
    with hs.workers(3):
        together = forest.predict(x, [0.2, 0.7])
    with hs.workers(1):
        assert (forest.predict(x[5:8], [0.2, 0.7]) == together[5:8]).all()


def test_one_row_is_enough():
    assert QuantileForest().fit([[1.0]], [7.0]).predict([[9.0]], [0.1, 0.9]).tolist() == [[7, 7]]


def test_the_lasso_keeps_the_planted_columns():
    x = np.random.default_rng(2).standard_normal((300, 12)) * np.logspace(-3, 3, 12)
    standard = x / x.std(axis=0)
    assert lasso_selection(x, standard[:, [0, 4, 9]].sum(axis=1), 3).tolist() == [0, 4, 9]


def test_the_forest_learns_what_the_model_missed(table):
    train, test = table[:900], table[900:]
    stack = StackedForest(terms="y ~ s(x)", covariates=["hidden", "idle"], n_estimators=60).fit(
        train
    )
    errors = [np.abs(m.predict(test) - test["y"].to_numpy()).mean() for m in (stack, stack.model_)]
    assert errors[0] < 0.3 * errors[1]
    low, high = stack.predict(test, [0.05, 0.95]).T
    assert 0.8 < ((test["y"].to_numpy() - low) * (high - test["y"].to_numpy()) >= 0).mean() < 0.99
    assert stack.importance()["input"][[0, -1]].to_list() == ["hidden", "idle"]
    local = stack.local_effects("hidden")["effect"] * train["y"].mean()
    assert local[-3] - local[2] == pytest.approx(3 * 0.7, abs=0.4)


def test_errors_on_later_rows_correct_a_shift_in_every_zone(table):
    zones = pl.concat(table.with_columns(zone=size, y=pl.col("y") * size) for size in (1, 100))
    later = zones.with_columns(y=0.8 * pl.col("y"))
    stack = StackedForest(terms="y ~ s(x)", by="zone", n_estimators=20, select=1)
    stack.fit(zones, later=later.filter(zone=1))
    unseen = later.filter(zone=100)
    assert len(stack.inputs_) == 1
    assert stack.predict(unseen).mean() == pytest.approx(unseen["y"].mean(), rel=0.01)


def test_effects_transfer_from_a_finer_table():
    rng = np.random.default_rng(3)

    def draw(rows):
        x, wave = rng.random((2, rows))
        y = 9 + x + np.sin(40 * wave) + 0.1 * rng.standard_normal(rows)
        return pl.DataFrame({"x": x, "wave": wave, "y": y})

    coarse, test = draw(60), draw(300)
    source = AdditiveModel(terms="y ~ s(wave, k=40)").fit(draw(3000))
    stack = StackedForest(terms="y ~ x", covariates=["wave"], n_estimators=50)
    alone, helped = (
        np.abs(stack.fit(coarse, source=given).predict(test) - test["y"].to_numpy()).mean()
        for given in (None, source)
    )
    assert helped < 0.6 * alone


@pytest.mark.parametrize("value", [0.5, "sqrt", -1])
def test_max_features_is_a_count_and_never_a_share(value):
    with pytest.raises(InputError, match="max_features must be a whole number"):
        QuantileForest(max_features=value).fit(np.eye(3), np.ones(3))
