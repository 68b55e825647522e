"""Forecasts from one cut-off, with the weather as it was known."""

import numpy as np
import polars as pl
import pytest
from forecast_support import (
    LOAD,
    TEMPERATURE,
    TIME,
    VALUES,
    between,
    blank_from,
    changed,
    day,
    errors,
)
from polars.testing import assert_frame_equal

import halfseen as hs
from halfseen.forecast import example_load
from halfseen.forecast.series.filters import smoothed

FORECAST = pl.col("temperature_forecast")


def with_forecasts(table, miss=1.5, bias=2.0):
    """Weather forecasts that run warm, and whose errors last some hours."""
    noise = smoothed(np.random.default_rng(1).standard_normal(table.height), 0.8, 1)
    return table.with_columns(temperature_forecast=TEMPERATURE + bias + miss * noise / noise.std())


@pytest.fixture(scope="module")
def table():
    return with_forecasts(example_load(days=50, zones=1, per_day=12))


@pytest.mark.parametrize(
    ("options", "cut_off"),
    [
        ({"issue_at": "08:00"}, day(43, 8)),
        ({"issue_at": "8", "method": "thesis"}, day(43, 8)),
        ({"issue_at": "1:30pm", "covariates": "wind"}, day(43, 14)),
        ({"lead": "6h"}, day(44, 18)),
    ],
)
def test_nothing_observed_after_the_cut_off_is_used(table, options, cut_off):
    rng = np.random.default_rng(0)
    table = table.filter(day(47) > TIME).with_columns(wind=TEMPERATURE.reverse() % 5)
    table = table.with_columns(wind_forecast=pl.col("wind") + rng.random(table.height))
    model, tomorrow = hs.Forecaster(**options), between(day(40), day(45))
    honest = model.backtest(table, day(40)).filter(tomorrow)[VALUES]
    factors = rng.choice([0.7, 1.4, 0, -1, 50, np.nan], table.height)
    noisy = {name: pl.col(name) * factors for name in ("load", "temperature", "wind")}
    scrambled = model.backtest(changed(table, cut_off <= TIME, **noisy), day(40))
    assert scrambled.filter(tomorrow)[VALUES].equals(honest)
    last_known = changed(
        table, between(cut_off.replace(hour=cut_off.hour - 2), cut_off), load=1.03 * LOAD
    )
    assert not model.backtest(last_known, day(40)).filter(tomorrow)[VALUES].equals(honest)


def test_the_cut_off_follows_the_local_clock():
    hourly = example_load(days=86, zones=1).filter(day(58) <= TIME).drop("temperature")
    hourly = hourly.with_columns(TIME.dt.replace_time_zone("UTC"))
    model, utc = (
        hs.Forecaster(timezone="Europe/Paris", issue_at="08:00"),
        TIME.dt.replace_time_zone(None),
    )

    def monday(changed_from):  # the clocks went forward on Sunday, day 83
        loads = changed(hourly, utc >= day(83, changed_from), load=1.03 * LOAD)
        return model.backtest(loads, "2023-03-27")[:24, "forecast"]

    assert monday(6).equals(monday(20)) and not monday(5).equals(monday(6))


def test_a_whole_days_load_is_not_known_in_the_morning():
    daily = example_load(days=40, zones=1, per_day=1).with_columns(TIME.dt.date())
    later = changed(daily, day(38).date() <= TIME, load=1.1 * LOAD)
    one, other = (hs.Forecaster(issue_at=8).backtest(t, day(35))[VALUES] for t in (daily, later))
    assert one.equals(other)


@pytest.mark.parametrize("as_column", [True, False], ids=["in a column", "remembered"])
def test_daily_runs_give_the_backtest(table, as_column, tmp_path):
    """With no column of forecasts, the weather in the blank rows is kept as the forecast."""
    first, path = 42, tmp_path / "model.npz"
    if not as_column:
        table = changed(table, day(first - 1, 8) > TIME, temperature_forecast=None)
    expected = hs.Forecaster(issue_at="08:00").backtest(table, day(first)).drop("actual")
    for number in range(first, first + 8):
        cut_off = day(number - 1, 8)
        rows = blank_from(table.filter(day(number + 1) > TIME), cut_off)
        rows = changed(rows, cut_off <= TIME, temperature=None)
        if not as_column:
            rows = changed(rows, cut_off <= TIME, temperature=FORECAST).drop("temperature_forecast")
        if number == first:
            result = (model := hs.Forecaster(issue_at="08:00")).forecast(rows)
        else:
            model = hs.Forecaster.load(path)
            result = model.forecast(rows.filter(day(number - 2) <= TIME), resume=True)
        model.save(path)
        tomorrow = between(day(number), day(number + 1))
        found = result.table.filter(tomorrow).drop("actual")
        assert_frame_equal(found, expected.filter(tomorrow), rel_tol=2e-3)


def test_a_biased_forecast_is_corrected(table):
    result = hs.Forecaster(issue_at="08:00").forecast(table, backtest_from=day(36))
    miss = (result.inputs()[: table.height, "temperature"] - table["temperature"]).tail(14 * 12)
    assert abs(miss.mean()) < 0.6  # the forecasts run 2 degrees warm
    assert "its forecast, corrected" in result.summary["known"]


def test_intervals_widen_to_hold_the_errors_of_weather_forecasts():
    loads = with_forecasts(example_load(days=130, zones=1, per_day=4), miss=4, bias=0)
    loads = changed(loads, day(60) > TIME, temperature_forecast=None)
    seen, issued = (
        hs.Forecaster(issue_at="08:00").forecast(t, backtest_from=day(63))
        for t in (loads.drop("temperature_forecast"), loads)
    )
    assert issued.summary["mae"] > 1.5 * seen.summary["mae"]
    assert 0.85 < issued.summary["coverage"] < 0.95
    assert "as later observed" in seen.summary["known"]


def test_the_rest_of_today_uses_this_morning(table):
    rows = blank_from(table.filter(day(45) > TIME), day(43, 8))
    high = changed(rows, day(43) <= TIME, load=1.06 * LOAD)
    usual, raised = (hs.Forecaster(issue_at="08:00").forecast(t).table for t in (rows, high))
    assert usual.height == 8 + 12
    assert 1.02 < raised[0, "forecast"] / usual[0, "forecast"] < 1.07


def test_with_no_rows_to_forecast_it_covers_today_and_tomorrow(table):
    history = table.filter(day(43, 8) > TIME).select("time", "load")
    times = hs.Forecaster(issue_at="08:00").forecast(history).table["time"]
    assert (times[0], times[-1]) == (day(43, 8), day(44, 22))


@pytest.fixture(scope="module")
def stations():
    """Each zone feels its own station. A third is far away."""
    loads = example_load(days=70, zones=2, per_day=8)
    wide = loads.pivot("zone", index="time", values="temperature")
    far = example_load(days=70, zones=1, per_day=8, random_state=9)["temperature"]
    return loads.drop("temperature"), wide.select("time", a="zone_1", b="zone_2", far=far)


def test_each_zone_learns_its_stations(stations):
    loads, weather = stations
    result = hs.Forecaster(weather=weather).forecast(loads, backtest_from=day(63))
    weights = result.station_weights().pivot("station", index="zone")
    assert weights[0, "a"] > 0.7 and weights[1, "b"] > 0.7 and weights["far"].max() < 0.1
    in_table = hs.Forecaster(stations="a,b,far").backtest(loads.join(weather, "time"), day(63))
    long = weather.unpivot(index="time", variable_name="station", value_name="temperature")
    assert_frame_equal(in_table, result.table)
    assert_frame_equal(hs.Forecaster(weather=long).backtest(loads, day(63)), result.table)


def test_a_saved_model_takes_new_weather_and_survives_a_silent_station(stations, tmp_path):
    loads, weather = stations
    hs.Forecaster(weather=weather.filter(day(69) > TIME)).fit(loads[:-16]).save(tmp_path / "m.npz")
    model = hs.Forecaster.load(tmp_path / "m.npz")
    with pytest.raises(hs.InputError, match="has no temperature"):
        model.predict(loads[-16:].drop("load"))
    assert errors(model.set_params(weather=weather[-8:].drop("b")).predict(loads[-16:])) < 3


def test_a_weather_table_gives_covariates_and_the_rows_to_forecast(stations):
    loads, weather = stations
    loads = loads.filter(day(69) > TIME, zone="zone_1")
    model = hs.Forecaster(weather=weather, stations="a", covariates="far")
    result = model.forecast(loads)
    assert result.table["time"].equals(weather[-8:, "time"]) and "far" in result.inputs()


def test_far_ahead_past_years_stand_in_for_the_weather():
    loads = example_load(days=860, zones=1, per_day=1)
    asked = changed(loads, day(770) <= TIME, load=None, temperature=None)
    rows = hs.Forecaster().forecast(asked).table.with_columns(actual=loads[770:, "load"])
    known = hs.Forecaster().forecast(blank_from(loads, day(770))).table
    assert errors(rows) < 8 and rows["actual"].is_between(rows["q05"], rows["q95"]).mean() > 0.75
    assert (rows["q95"] - rows["q05"])[20:40].mean() > 2 * (known["q95"] - known["q05"])[
        20:40
    ].mean()
    with pytest.raises(hs.InputError, match="has no temperature"):
        hs.Forecaster().forecast(asked[:771])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"issue_at": "25:00"}, "a time of day"),
        ({"issue_at": "08:00", "lead": "2d"}, "both set the cut-off"),
        ({"stations": "temperature_forecast", "temperature": "temperature"}, "not both"),
        ({"quantiles": "10,90"}, "between 0 and 1"),
        ({"weather": {"time": [day(-9), day(-8)], "a": [1, 2]}}, "Give it for their times"),
    ],
)
def test_bad_options(table, options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.Forecaster(**options).fit(table)


def test_new_weather_for_the_rest_of_today_is_used(table):
    rows = blank_from(table.filter(day(45) > TIME).drop("temperature_forecast"), day(43, 8))
    model, today = hs.Forecaster(issue_at="08:00").fit(rows), rows[-20:-12]
    colder = today.with_columns(TEMPERATURE - 4)
    assert model.predict(colder)[-1, "forecast"] > 1.01 * model.predict(today)[-1, "forecast"]


def test_runs_with_only_old_rows_or_only_future_weather(stations):
    loads, weather = stations
    loads = loads.filter(day(68, 8) > TIME, zone="zone_1")
    past, ahead = weather[: loads.height], weather[loads.height :]
    model = hs.Forecaster(weather=past, issue_at="08:00", method="additive").fit(loads)
    assert model.forecast(loads[-9:-5], resume=True).table.is_empty()
    found = model.set_params(weather=ahead).forecast(loads[-3:], resume=True).table
    assert found["time"].equals(ahead["time"])
    with pytest.raises(hs.InputError, match="local clock's zone"):
        hs.Forecaster(weather=past.with_columns(TIME.dt.replace_time_zone("UTC"))).fit(loads)


@pytest.mark.parametrize("by_station", [False, True])
def test_the_weather_of_a_daily_run_may_be_one_day(by_station):
    table = example_load(days=24, zones=1, per_day=1)
    loads, weather = table.select("time", "load"), table.select("time", "temperature")
    if by_station:
        weather = weather.with_columns(station=pl.lit("airport"))
    model = hs.Forecaster(method="additive", weather=weather[:-1]).fit(loads[:-1])
    one, two = (model.set_params(weather=weather[-n:]).predict(loads[-1:]) for n in (1, 2))
    assert one["forecast"].to_list() == two["forecast"].to_list()
