from datetime import datetime, timedelta
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from forecast_support import LOAD, TIME, VALUES, day, errors
from polars.testing import assert_frame_equal

import halfseen as hs
from halfseen.forecast import example_load

FIRST = pl.col("zone") == "zone_1"
METHODS = ["auto", "thesis", "additive"]


@pytest.fixture(scope="module")
def table():
    return example_load(days=62, zones=2, per_day=4)


@pytest.fixture(scope="module")
def changed():
    """A year and more, then habits change, unannounced."""
    loads = example_load(days=520, zones=2, per_day=2, change_day=460)
    return hs.Forecaster().forecast(loads, backtest_from=day(400))


@pytest.mark.parametrize(
    ("method", "lead", "hours"),
    [("auto", "24h", 24), ("auto", "6h", 6), ("auto", "2d", 48), ("thesis", 24, 24)],
)
def test_no_look_ahead(table, method, lead, hours):
    """Loads after a cut-off are scrambled, zeroed or blanked; the next forecast must notice."""
    rng = np.random.default_rng(hours)
    model = hs.Forecaster(method=method, lead=lead)
    honest = model.backtest(table, day(45))
    for last_forecast in day(45), day(52, 6 * int(rng.integers(4))):
        cut_off = last_forecast - timedelta(hours=hours)
        factors = rng.choice([0.7, 1.4, 0, -1, 50, np.nan], table.height)
        factors[table["time"] == cut_off + timedelta(hours=6)] = 0.7
        scrambled = table.with_columns(pl.when(cut_off < TIME).then(LOAD * factors).otherwise(LOAD))
        same = (
            model.backtest(scrambled, day(45)).select(VALUES) == honest.select(VALUES)
        ).to_numpy()
        assert same[honest["time"] <= last_forecast].all()
        assert not same[honest["time"] == last_forecast + timedelta(hours=6)].all()


def test_no_look_ahead_when_the_clocks_go_forward():
    hourly = example_load(days=85, zones=1).filter(day(60) <= TIME)
    model, moment = hs.Forecaster(timezone="Europe/Paris"), datetime(2023, 3, 26, 10)
    later = pl.when(moment - timedelta(1) < TIME).then(0.8 * LOAD).otherwise(LOAD)
    one, other = (
        model.backtest(loads.with_columns(TIME.dt.replace_time_zone("UTC")), "2023-03-26")
        .filter(TIME.dt.replace_time_zone(None) <= moment)
        .select(VALUES)
        for loads in (hourly, hourly.with_columns(later))
    )
    assert one.height == 12 and one.equals(other)


@pytest.mark.parametrize("method", METHODS)
def test_daily_updates_of_a_saved_model_equal_the_backtest(table, method, tmp_path):
    expected = hs.Forecaster(method=method).backtest(table, day(50)).drop("actual")
    model = hs.Forecaster(method=method).fit(table.filter(day(50) > TIME))
    for start, stop in (50, 51), (51, 57), (57, 58):
        model.save(tmp_path / "model.npz")
        model = hs.Forecaster.load(tmp_path / "model.npz")
        today = TIME.is_between(day(start), day(start + 1), closed="left")
        found = model.predict(table.filter(today).drop("load")).drop("actual")
        assert_frame_equal(found, expected.filter(today), rel_tol=1e-5)
        model.update(table.filter(TIME.is_between(day(start), day(stop), closed="left")))


def test_it_follows_a_change_of_habits(changed):
    total = changed.table.filter(zone="total")
    before, after = total.filter(day(460) > TIME), total.filter(day(467) <= TIME)
    assert errors(before) < 1.1
    assert errors(after) < 1.3  # a model that stood still would be 11% off
    assert changed.scores()["coverage"].is_between(0.85, 0.95).all()


def test_effects_recover_the_planted_heating(changed):
    effects, inputs = changed.effects("zone_1"), changed.inputs("zone_1")
    heating = effects.select(pl.selectors.contains("temp")).sum_horizontal()
    cold = inputs["temp_s95"] < 10
    slope = np.polyfit(inputs["temp_s95"].filter(cold), heating.filter(cold), 1)[0]
    assert slope == pytest.approx(-0.025 * 950, rel=0.25)
    np.testing.assert_allclose(changed.weights().drop("time").sum_horizontal(), 1)


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "additive"}, {"method": "thesis", "scheme": "disaggregated", "lasso": True}],
)
def test_zones_add_up(table, options):
    rows = hs.Forecaster(**options).backtest(table.filter(TIME.dt.hour() == 12), day(55))
    wide = rows.pivot("zone", index="time", values="forecast")
    np.testing.assert_allclose(wide["zone_1"] + wide["zone_2"], wide["total"], rtol=1e-12)
    assert (rows["q05"] < rows["forecast"]).all() and (rows["forecast"] < rows["q95"]).all()
    assert errors(rows) < 2.5


def test_a_trend_fitted_on_under_two_years_does_not_run_away():
    loads = example_load(days=800, zones=1, per_day=1)
    loads = loads.with_columns(LOAD * (1 + 0.1 * (pl.int_range(pl.len()) / 58).sin()))
    assert errors(hs.Forecaster(method="additive").backtest(loads, day(560))) < 2.5


def test_zones_that_are_never_read_together_have_no_total(table):
    with pytest.raises(hs.InputError, match="at the same times on only 0 days"):
        hs.Forecaster().fit(table.filter((TIME.dt.hour() < 12) == FIRST))


def with_total(table, factor):
    total = table.group_by("time").agg(LOAD.sum() * factor, pl.col("temperature").mean())
    return pl.concat([table, total.with_columns(zone=pl.lit("grid"))], how="diagonal")


def test_a_total_with_losses_is_not_forced_to_add_up(table):
    rows = hs.Forecaster(total="GRID").backtest(with_total(table, 1.08), day(55))
    assert set(rows["zone"]) == {"grid", "zone_1", "zone_2"}
    assert errors(rows.filter(zone="grid")) < 2


def test_an_undeclared_total_is_not_counted_twice(table):
    rows = hs.Forecaster().backtest(with_total(table, 1), day(55))
    assert rows.filter(zone="total").drop("zone").equals(rows.filter(zone="grid").drop("zone"))


@pytest.mark.parametrize(
    ("load", "most"),
    [
        (0 * LOAD, 0),
        (-LOAD, 25),
        (LOAD - 1100, 25),
        (pl.when(pl.int_range(pl.len()) % 37 == 4).then(0).otherwise(LOAD), 25),
    ],
    ids=["zero", "negative", "both signs", "false zeros"],
)
def test_odd_zones(table, load, most):
    odd = table.with_columns(load=pl.when(FIRST).then(load).otherwise(LOAD))
    scores = hs.Forecaster().forecast(odd, backtest_from=day(55)).scores()
    assert scores["mae"][0] <= most and scores["mape"][1] < 2.5


def test_a_missing_row_equals_a_blank_load(table):
    gap = TIME.is_between(day(40), day(43))
    plain = table.drop("temperature")
    blank = plain.with_columns(pl.when(~gap).then(LOAD))
    one, other = (hs.Forecaster().backtest(t, day(55)) for t in (plain.filter(~gap), blank))
    assert one.equals(other)


def test_blank_rows_are_forecast_and_far_ones_less_surely(table):
    blank = (day(55) <= TIME) | (day(20) == TIME) & FIRST
    rows = hs.Forecaster().forecast(table.with_columns(pl.when(~blank).then(LOAD))).table
    rows = rows.join(table, on=["time", "zone"], maintain_order="left")
    assert rows.height == table.filter(blank).height and rows["actual"].count() == 0
    assert errors(rows.with_columns(actual="load")) < 2.5
    width = rows.filter(FIRST).select(pl.col("q95") / pl.col("q05") - 1).to_series()
    assert width[-4:].mean() > width[1:5].mean()


def test_covariates_help_and_a_given_lag_is_recognised(table):
    shifts = np.random.default_rng(0).choice(["short", "long"], 62).repeat(8)
    table = table.with_columns(shift=shifts, load=LOAD * np.where(shifts == "long", 1.2, 1))
    table = table.with_columns(yesterday=LOAD.shift(8))
    model = hs.Forecaster(covariates="shift,yesterday")
    assert (
        errors(model.backtest(table, day(55)))
        < 2.5
        < errors(hs.Forecaster().backtest(table, day(55)))
    )
    assert model.state_.plan.given_lags == {"yesterday": 1}


def test_threads_and_a_cluster_change_nothing(table):
    distributed = pytest.importorskip("distributed")
    daily = table.filter(TIME.dt.hour() == 12)

    def both_methods(**spread):
        with hs.workers(**spread):
            return pl.concat(hs.Forecaster(method=m).backtest(daily, day(58)) for m in METHODS[:2])

    alone = both_methods(jobs=1)
    assert both_methods(jobs=3).equals(alone)
    settings = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **settings) as cluster:
        assert both_methods(scheduler=cluster.scheduler_address).equals(alone)


def test_pandas_and_clone(table):
    from sklearn.base import clone

    history, tomorrow = table.filter(day(20) > TIME), table.filter(TIME.dt.date() == day(20).date())
    model = hs.Forecaster(random_state=3)
    expected = model.fit(history).predict(tomorrow)
    past, future = (pd.DataFrame(t.to_dict(as_series=False)) for t in (history, tomorrow))
    assert clone(model).fit(past.set_index("time")).predict(future).equals(expected)
    assert set(model.predict(tomorrow.filter(FIRST))["zone"]) == {"zone_1", "total"}
    assert set(model.predict(tomorrow.filter(FIRST).drop("load"))["zone"]) == {"zone_1"}
    with pytest.raises(hs.InputError, match="use `backtest`"):
        model.predict(history)
    with pytest.raises(hs.InputError, match="no zone 'elsewhere'"):
        model.predict(tomorrow.filter(FIRST).with_columns(zone=pl.lit("elsewhere")))


def test_the_total_of_many_zones_survives_their_gaps():
    loads = example_load(days=40, zones=40, per_day=1)
    gaps = loads.filter(pl.int_range(pl.len()) % 39 != 0)  # every day lacks a zone
    total = hs.Forecaster().backtest(gaps, day(33)).filter(zone="total")
    truth = loads.filter(day(33) <= TIME).group_by("time").agg(actual=LOAD.sum())
    assert total["actual"].count() == 0 and errors(total.drop("actual").join(truth, "time")) < 1


@pytest.mark.filterwarnings("ignore::halfseen.InputWarning")
@pytest.mark.parametrize("method", METHODS[:2])
def test_a_zone_that_stops_does_not_hold_the_others_back(method):
    loads = example_load(days=90, zones=3, per_day=1, change_day=62)
    stopped = loads.filter(~FIRST | (day(50) > TIME))
    with_it, without = (
        errors(hs.Forecaster(method=method).backtest(t, day(75)).filter(zone="zone_3"))
        for t in (stopped, loads.filter(~FIRST))
    )
    assert with_it < 1.25 * without


def test_terms_name_covariates_of_words_and_given_lags(table):
    shifts = np.random.default_rng(0).choice(["short", "long"], 62).repeat(8)
    table = table.with_columns(
        Shift=shifts, load=10 * pl.col("temperature") + np.where(shifts == "long", 1000, 900)
    ).with_columns(yesterday=LOAD.shift(8))
    options = {"method": "additive", "covariates": "shift,yesterday"}
    model = hs.Forecaster(terms="factor(shift) + Temperature + yesterday", **options)
    assert errors(model.backtest(table, day(55))) < 0.1
    today = table.tail(8).drop("load")
    shouted = today.with_columns(pl.col("Shift").str.to_uppercase())
    assert model.predict(shouted).equals(model.predict(today))
    with pytest.raises(hs.InputError, match="known at the cut-off"):
        hs.Forecaster(terms="yesterday", lead="2d", **options).fit(table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.with_columns(TIME.dt.offset_by("30y")), "Correct the year"),
        (lambda rows: rows.with_columns(TIME.dt.offset_by("-1y")), "Correct the year"),
        (lambda rows: rows.with_columns(TIME.dt.offset_by("5h")), "lies between"),
        (lambda rows: rows.rename({"load": "MW"}), "no column 'load', which held"),
    ],
)
def test_an_update_that_does_not_fit_is_refused(table, change, message):
    daily = table.filter(TIME.dt.hour() == 18)
    with pytest.raises(hs.InputError, match=message):
        hs.Forecaster(method="additive").fit(daily[:-2]).update(change(daily[-2:]))


def test_a_date_and_an_evening_of_that_date_are_one_day(table):
    evenings = table.filter(TIME.dt.hour() == 18)
    for history, tomorrow in permutations([evenings, evenings.with_columns(TIME.dt.date())]):
        model = hs.Forecaster(method="additive").fit(history[:-2])
        assert model.predict(tomorrow[-2:]).equals(model.predict(history[-2:]))


def test_a_pandas_series_and_index_levels(table):
    rows = table.filter(day(20) > TIME).drop("temperature")
    frame, model = pd.DataFrame(rows.to_dict(as_series=False)), hs.Forecaster(method="additive")
    expected = model.forecast(rows).table
    assert model.forecast(frame.set_index(["time", "zone"])["load"]).table.equals(expected)
