"""Bad readings are named and do no harm; real changes are followed."""

from datetime import timedelta

import numpy as np
import pytest
from forecast_support import LOAD, TEMPERATURE, TIME, between, blank_from, changed, day, errors

import halfseen as hs
from halfseen.forecast import example_load
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.calendar import check_country, public_holidays
from halfseen.forecast.series.cleaning import cleaned
from halfseen.forecast.series.thermometers import checked_temperatures

AT = np.arange(60 * 24)
AXIS = Axis(AT * 3600, 0 * AT, 3600, None, "plain", False)
NOISE = np.random.default_rng(0).standard_normal(len(AT))
USUAL = 1000 + 200 * np.sin(AT * 2 * np.pi / 24) + 8 * NOISE


@pytest.fixture(scope="module")
def table():
    return example_load(days=41, zones=1)


def span(first, length):
    return (first <= AT) & (first + length > AT)


@pytest.mark.parametrize(
    ("load", "bad"),
    [
        (np.where(span(700, 1), USUAL / 2, USUAL), span(700, 1)),
        (np.where(span(700, 6), 0.6 * USUAL, USUAL), span(700, 6)),
        (np.where(span(700, 24), 0.3 * USUAL, USUAL), span(700, 24)),
        (np.where(span(700, 60), 1 + NOISE / 9, USUAL), span(700, 60)),
        (np.where(span(696, 54), USUAL[696], USUAL), span(697, 53)),
        (np.where(AT % 300 == 30, 1e9, USUAL), AT % 300 == 30),
        (np.where(AT % 300 == 299, -99, USUAL), AT % 300 == 299),
        (np.where(AT % 24 > 7, USUAL, 1), False),
        (np.where(AT % 168 < 120, USUAL, USUAL / 2), False),
        (USUAL.round(-2), False),
        (USUAL - 1500 * np.isin(AT // 24, [9, 40]) * np.sin(AT * np.pi / 24) ** 8, AT // 24 == 9),
    ],
    ids=[
        "halved",
        "dip",
        "day's outage",
        "dead",
        "stuck",
        "spikes",
        "codes",
        "shut at night",
        "weekends",
        "coarse",
        "rare exports",
    ],
)
def test_which_readings_are_not_learnt_from(load, bad):
    found = cleaned(load, AXIS)
    dropped = np.isnan(found.load)
    is_first_export = load.min() < -100
    assert (dropped <= bad).all() if is_first_export else (dropped == bad).all()
    assert (found.scale == 1).all()


def test_a_rare_event_that_a_covariate_marks_is_learnt_from():
    event = span(720, 24)
    load = np.where(event, 1.6 * USUAL, USUAL)
    assert np.isnan(cleaned(load, AXIS).load).any()
    assert not np.isnan(cleaned(load, AXIS, [event.astype(float)]).load).any()


def test_the_return_from_a_glitch_that_was_let_through_is_no_glitch():
    load = np.where(span(720, 3), USUAL / 2, USUAL)
    found = cleaned(load, AXIS, [span(720, 24).astype(float)])  # it hid behind a holiday's start
    assert not np.isnan(found.load).any() and (found.scale == 1).all()


def test_a_long_outage_that_passed_for_a_jump_ends_at_once():
    found = cleaned(np.where(span(700, 40), USUAL / 2, USUAL), AXIS)
    assert found.scale[730] == pytest.approx(0.5, 0.02) and (found.scale[740:] == 1).all()
    assert not np.isnan(found.load[740:]).any()


def test_no_reading_is_judged_by_a_later_one():
    rng = np.random.default_rng(1)
    for stop in rng.integers(300, len(AT), 20):
        load = USUAL * rng.choice([1, 0.5, 0, 9, np.nan], 144, p=[0.8, *[0.05] * 4]).repeat(10)
        whole, early = cleaned(load, AXIS), cleaned(load[:stop], AXIS.spanning(0, stop))
        np.testing.assert_equal((whole.load[:stop], whole.scale[:stop]), (early.load, early.scale))


@pytest.mark.parametrize(
    ("hours", "change", "named"),
    [
        (1, {"load": LOAD / 2}, "Outages"),
        (8, {"load": LOAD / 5}, "Outages"),
        (12, {"load": LOAD.get(37 * 24 - 1)}, "stuck"),
        (1, {"temperature": 99.9}, "Impossible"),
        (24, {"temperature": TEMPERATURE * 1.8 + 32}, "another unit"),
    ],
)
def test_a_glitch_is_named_and_spares_the_next_days(table, hours, change, named):
    clean = hs.Forecaster().backtest(table, day(35)).filter(day(38) <= TIME)
    spoilt = changed(table, between(day(37), day(37, hours)), **change)
    result = hs.Forecaster().forecast(spoilt, backtest_from=day(35))
    assert errors(result.table.filter(day(38) <= TIME)) < 1.25 * errors(clean)
    assert result.repairs()["repair"].str.contains(named).any()


@pytest.mark.parametrize("factor", [1.5, 200, 0.001])
@pytest.mark.parametrize("options", [{}, {"issue_at": "08:00", "method": "additive"}])
def test_a_jump_is_followed_from_its_second_day(table, factor, options):
    jumped = changed(table, day(37) <= TIME, load=factor * LOAD)
    rows = hs.Forecaster(**options).backtest(jumped, day(35)).filter(day(39) <= TIME)
    assert errors(rows) < 6


def test_a_zone_that_reads_zero_for_good_is_forecast_as_zero(table):
    rows = hs.Forecaster().backtest(changed(table, day(30) <= TIME, load=0.0), day(39))
    assert (rows["forecast"] == 0).all()


@pytest.mark.parametrize("unit", [lambda t: t * 1.8 + 32, lambda t: t + 273.15, lambda t: 10 * t])
def test_temperatures_in_another_unit_are_turned_back(unit):
    true = 12 + 5 * np.sin(AT * 2 * np.pi / 24) + 0.3 * NOISE
    found = checked_temperatures(np.where(span(700, 200), unit(true), true), 24)
    assert found.impossible.sum() == 1 and found.converted.sum() == 199
    np.testing.assert_allclose(found.values[701:], true[701:])


@pytest.mark.parametrize("per_day", [1, 24])
def test_a_cold_front_is_weather(per_day):
    at = AT[:: 24 // per_day]
    true = 12 + 5 * np.sin(at * 2 * np.pi / 24) + NOISE[at] - np.where(at > 700, 11, 0)
    np.testing.assert_equal(checked_temperatures(true, per_day).values, true)


def test_a_whole_day_of_impossible_weather_is_refused(table):
    asked = changed(blank_from(table, day(40)), day(40) <= TIME, temperature=500.0)
    with pytest.raises(hs.InputError, match="are impossible"):
        hs.Forecaster().forecast(asked)


def test_a_blank_withdraws_a_reading_and_a_missing_column_does_not(table):
    model, row = hs.Forecaster(method="additive").fit(table), table[-30]
    assert not np.isnan(model.update(row.drop("load")).state_.panel.load[0, :-1]).any()
    with pytest.raises(hs.InputError, match="would withdraw over 7 days"):
        model.update(table.with_columns(load=None))
    with pytest.warns(hs.InputWarning, match="withdrawn"):
        model.update(row.with_columns(load=None))
    assert np.flatnonzero(np.isnan(model.state_.panel.load[0, :-1])).tolist() == [table.height - 30]


@pytest.fixture(scope="module")
def quarters():
    return example_load(days=30, zones=1, per_day=96).select("time", "load")


@pytest.mark.parametrize("saved", [False, True])
def test_a_shorter_interval_is_followed(quarters, saved):
    mixed = quarters.filter((TIME.dt.minute() == 0) | (day(28) <= TIME))
    model, asked = hs.Forecaster(), blank_from(mixed, day(29))
    if saved:
        model.fit(mixed.filter(day(28) > TIME))
    rows = model.forecast(asked.filter(day(28) <= TIME) if saved else asked, resume=saved).table
    assert rows.height == 96 and (rows["forecast"].pct_change().abs() < 0.03).all()


def test_a_longer_interval_is_followed(quarters):
    mixed = quarters.filter((TIME.dt.minute() == 0) | (day(20) > TIME))
    assert set(hs.Forecaster().forecast(mixed).table["time"].diff()[1:]) == {timedelta(hours=1)}


def test_only_hours_that_occur_are_forecast(table):
    is_open = TIME.dt.hour().is_between(7, 16) & (TIME.dt.weekday() < 6)
    to_friday = table.filter(is_open, day(40) > TIME).drop("temperature")
    times = hs.Forecaster().forecast(to_friday).table["time"]
    assert times.to_list() == [day(42, hour) for hour in range(7, 17)]


def test_countries_and_their_parts():
    year = Axis(np.array([19_358, 19_722]) * 86_400, np.zeros(2, int), 3600, None, "plain", False)
    peace_festival = np.datetime64("2023-08-08").astype(int)
    assert peace_festival in public_holidays("de-augsburg", year)
    assert peace_festival not in public_holidays("DE-BY", year)
    with pytest.raises(hs.InputError, match=r"The parts of DE are: .*BY"):
        public_holidays("DE-XX", year)
    for country in "CH", "CA":
        with pytest.warns(hs.InputWarning, match="largely regional"):
            check_country(country, 19_500)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("country", ["FR", "US", "DE", "GB", "CH-ZH"])
def test_national_holidays_need_no_warning(country):
    assert check_country(country, 19_500) is None
