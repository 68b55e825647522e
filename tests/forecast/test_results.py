"""Quantiles, peaks, other people's forecasts, net load, and the thesis's forests."""

import numpy as np
import polars as pl
import pytest
from forecast_support import LOAD, TIME, between, blank_from, changed, day, errors
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import cross_val_score

import halfseen as hs
from halfseen.forecast import aggregate, example_load
from halfseen.forecast.models.forests.explain import boruta_selection
from halfseen.forecast.series.filters import smoothed


@pytest.fixture(scope="module")
def table():
    return example_load(days=90, zones=1, per_day=8)


@pytest.fixture(scope="module")
def result(table):
    levels = [0.9, 0.001, 0.025, 0.1, 0.3, 0.5, 0.7]
    return hs.Forecaster(quantiles=levels).forecast(table, backtest_from=day(40))


def test_quantiles_never_cross_and_are_scored(result):
    names = ["q00.1", "q02.5", "q10", "q30", "q50", "q70", "q90"]
    rows, levels = result.table, result.summary["quantiles"]
    assert rows.columns == ["time", "zone", "forecast", *names, "actual"]
    assert (np.diff(rows[names].to_numpy()) > 0).all()
    below = [(rows["actual"] < rows[name]).mean() for name in names]
    np.testing.assert_allclose(below, levels, atol=0.08)
    losses = [
        mean_pinball_loss(rows["actual"], rows[n], alpha=a)
        for n, a in zip(names, levels, strict=True)
    ]
    assert result.summary["pinball"] == pytest.approx(np.mean(losses))


def test_scores_beside_the_week_before(result, table):
    rows = result.table.with_columns(naive=table["load"].shift(56).tail(400))
    assert result.summary["naive_mae"] == pytest.approx(
        (rows["naive"] - rows["actual"]).abs().mean()
    )
    at_noon = rows.filter(TIME.dt.hour() == 12)
    bias = result.scores("hour").filter(hour=12)["bias"].item()
    assert bias == pytest.approx((at_noon["forecast"] - at_noon["actual"]).mean())


def test_peaks(result, table):
    peaks = result.peaks()
    days = (
        table.filter(day(40) <= TIME).sort("load").group_by(date=TIME.dt.date()).last().sort("date")
    )
    assert peaks["actual_peak"].equals(days["load"]) and peaks["actual_time"].equals(days["time"])
    assert (peaks["error"].abs() / peaks["actual_peak"]).mean() < 0.02
    assert result.summary["peaks"]["mae"] == pytest.approx(peaks["error"].abs().mean())


def test_the_peak_of_a_day_under_way_is_at_least_its_loads_so_far(table):
    peaks = hs.Forecaster().forecast(blank_from(table, day(88, 21))).peaks()
    assert peaks["date"].to_list() == [day(88).date(), day(89).date()]
    assert peaks[0, "peak"] >= table[-16:-9, "load"].max() and peaks["actual_peak"].count() == 0


def test_a_good_vendor_takes_over_and_a_bad_one_does_no_harm(table, result):
    rng = np.random.default_rng(0)
    good = 1.05 * LOAD * rng.normal(1, 0.002, table.height)  # biased, but it knows the noise
    table = table.with_columns(good=good, bad=LOAD * rng.normal(1, 0.1, table.height))
    table = changed(changed(table, day(60) == TIME, good=1e6), day(70) == TIME, good=None)
    helped = hs.Forecaster(experts="good,bad").forecast(table, backtest_from=day(40))
    assert errors(helped.table) < 0.5 * errors(result.table)
    assert helped.summary["weights"]["good"] > 0.6
    np.testing.assert_allclose(helped.weights().drop("time").sum_horizontal(), 1)
    assert errors(hs.Forecaster(experts="bad").backtest(table, day(40))) < 1.05 * errors(
        result.table
    )


def test_net_load_learns_wind_that_comes_late_and_has_no_percent_error(tmp_path):
    loads = example_load(days=42, zones=1)
    gusts = smoothed(np.random.default_rng(0).standard_normal(loads.height), 0.9, 1)
    wind = 7 + 3 * gusts / gusts.std()
    power = 1500 / (1 + np.exp(8 - np.roll(wind, 3)))
    net = loads.with_columns(wind=wind, load=LOAD - power)
    blind, found = (
        hs.Forecaster(issue_at="08:00", covariates=given).forecast(net, backtest_from=day(35))
        for given in (None, "wind")
    )
    assert found.summary["mae"] < 0.15 * blind.summary["mae"] and found.repairs().is_empty()
    rows = found.table
    assert found.summary["mape"] is None
    assert found.summary["scaled_error"] == pytest.approx(
        100 * (rows["forecast"] - rows["actual"]).abs().sum() / rows["actual"].abs().sum()
    )
    assert "over the mean size" in found.report(tmp_path / "net.html").read_text("utf-8")


def test_mobility_enters_the_forests_and_not_the_source_model():
    loads = example_load(days=120, zones=2, per_day=1)
    mobility = np.random.default_rng(0).random(120).repeat(2)
    loads = loads.with_columns(mobility=mobility, idle=mobility[::-1])
    loads = changed(loads, day(60) <= TIME, load=LOAD * (0.8 + 0.2 * pl.col("mobility")))
    options = {"method": "thesis", "covariates": "mobility,idle", "change_from": day(60)}
    result = hs.Forecaster(scheme="median", lasso=True, **options).forecast(
        loads, backtest_from=day(100)
    )
    assert not [name for name in result.effects().columns if "mobility" in name]
    for found in result.importance(), result.importance(common=True, quantile=0.9, on=day(110)):
        assert found[0, "input"] == "input mobility" and found["importance"].sum() == pytest.approx(
            100
        )
    weighed = {
        name
        for name, weight in result.weights().drop("time").max().row(0, named=True).items()
        if weight
    }
    assert weighed == {
        f"individual forest{inputs}, 50%" for inputs in ("", " on 5 inputs", " on 10 inputs")
    }


def test_transfer_gives_the_total_its_zones_effects():
    loads = example_load(days=40, zones=2, per_day=1)
    result = hs.Forecaster(method="thesis", transfer=True).forecast(loads, backtest_from=day(38))
    finer = pl.col("input").str.starts_with("finer")
    assert result.importance().filter(finer)["importance"].sum() > 0
    assert result.importance("zone_1").filter(finer)["importance"].sum() == 0


def test_boruta_keeps_the_planted_columns():
    x = np.random.default_rng(0).random((200, 8))
    assert boruta_selection(x, np.sin(6 * x[:, 2]) + 2 * x[:, 5], seed=0).tolist() == [2, 5]


def test_a_forecaster_summarises_itself_and_cross_validates(table):
    model = hs.Forecaster(method="additive").fit(table)
    assert model.summary["scored_on"] == "trial forecasts" and "Forecaster" in model._repr_html_()
    splits = [(np.arange(stop), np.arange(stop, stop + 56)) for stop in (400, 600)]
    assert cross_val_score(model, table, cv=splits).min() > 0.9


@pytest.fixture(scope="module")
def advice():
    rng = np.random.default_rng(0)
    loads = example_load(days=60, zones=1).select("time", y="load")
    sizes = {"good": 0.01, "fair": 0.03, "poor": 0.08}
    return loads.with_columns(**{n: pl.col("y") * rng.normal(1, s, 1440) for n, s in sizes.items()})


@pytest.mark.parametrize("experts", ["good,fair,poor", "good,poor"])
@pytest.mark.parametrize(("column", "factor"), [("good", 1000), ("good", 0), ("y", 1000)])
def test_one_bad_cell_costs_an_expert_nothing(advice, experts, column, factor):
    spoilt = changed(advice, day(20) == TIME, **{column: factor * pl.col(column)})
    clean, screened, plain = (
        np.abs(aggregate(t, "y", experts=experts, screen=screen).forecast - advice["y"].to_numpy())[
            500:
        ].mean()
        for t, screen in ((advice, True), (spoilt, True), (spoilt, False))
    )
    assert screened < 1.02 * clean
    assert factor == 0 or column == "y" or plain > 1.5 * clean


@pytest.mark.parametrize("hour_apart", [False, True])
def test_hourly_rows_learn_from_earlier_days_only(advice, hour_apart):
    if hour_apart:
        advice = advice.with_columns(date=TIME.dt.date(), hour=TIME.dt.hour()).drop("time")
    weights = aggregate(advice, "y").weights
    assert (np.ptp(weights.reshape(60, 24, 3), axis=1) == 0).all()
    assert np.ptp(aggregate(advice, "y", delay=0).weights[:24], axis=0).all()


def test_the_one_expert_that_knows_the_holidays_is_kept(advice):
    holidays = between(day(20), day(21)) | between(day(40), day(41))
    knowing = changed(advice, holidays, y=0.6 * pl.col("y"), good=0.6 * pl.col("good"))
    assert (aggregate(knowing, "y").weights[40 * 24 : 41 * 24, 0] > 0.5).all()
