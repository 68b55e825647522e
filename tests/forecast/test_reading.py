from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from halfseen import InputError
from halfseen.core.errors import InputWarning
from halfseen.forecast.io.layout import Layout
from halfseen.forecast.io.reading import read_panel
from halfseen.forecast.series.calendar import find_weekend
from halfseen.forecast.series.cleaning import false_zeros
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.preparing import prepare
from halfseen.forecast.series.schedule import Schedule, lead_steps
from halfseen.tables import as_table

PARIS = ZoneInfo("Europe/Paris")
HOUR = timedelta(hours=1)
# Local midnight to local midnight, through both clock changes. The load counts the hours.
INSTANTS = [datetime(2020, 3, 9, 23, tzinfo=UTC) + hour * HOUR for hour in range(240 * 24)]
LOCAL = [instant.astimezone(PARIS) for instant in INSTANTS]
LOADS = 1000.0 + np.arange(len(INSTANTS))


def read(columns, **layout):
    return read_panel(as_table(columns), Layout(**layout))[0]


def hourly(loads):
    return read({"time": INSTANTS[: len(loads)], "load": loads})


def period(moment):
    midnight = moment.replace(hour=0, fold=0)
    return int((moment.timestamp() - midnight.timestamp()) // 3600) + 1


STYLES = {
    "utc": {"time": [f"{t:%FT%TZ}" for t in INSTANTS]},
    "offsets": {"time": [t.isoformat() for t in LOCAL]},
    "local": {"time": [f"{t:%d/%m/%Y %H:%M}" for t in LOCAL]},
    "utc in the header": {"Time (UTC)": [f"{t:%F %R}" for t in INSTANTS]},
    "24:00": {"time": [f"{t:%m/%d/%Y} {t.hour + 1:02}:00" + " DST" * t.fold for t in LOCAL]},
    "ending, unannounced": {"time": [f"{t.replace(tzinfo=None) + HOUR}" for t in LOCAL]},
    "two columns": {"date": [f"{t:%F}" for t in LOCAL], "clock": [f"{t:%R}" for t in LOCAL]},
    "hours from 0": {"date": [t.date() for t in LOCAL], "hour": [t.hour for t in LOCAL]},
    "hours from 1": {"date": [t.date() for t in LOCAL], "hour": [t.hour + 1 for t in LOCAL]},
    "02X": {
        "date": [t.date() for t in LOCAL],
        "hour": [f"{t.hour + 1:02}" + "X" * t.fold for t in LOCAL],
    },
    "periods": {"date": [t.date() for t in LOCAL], "period": [period(t) for t in LOCAL]},
}


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("style", STYLES)
def test_every_style_gives_the_same_instants(style, newest_first):
    table = pl.DataFrame(STYLES[style] | {"load": LOADS})
    table = table.reverse() if newest_first else table
    panel = read(table, time=list(STYLES[style]), timezone="Europe/Paris")
    assert panel.load.tolist() == [LOADS.tolist()]
    assert panel.axis.seconds.tolist() == [instant.timestamp() for instant in INSTANTS]
    assert panel.axis.slot.tolist() == [moment.hour for moment in LOCAL]


def day_rows(label):
    """The loads with a row for each day. `label` gives the column of each local hour."""
    titles = sorted({label(moment) for moment in LOCAL})
    days = {moment.date(): dict.fromkeys(titles) for moment in LOCAL}
    for moment, load in zip(LOCAL, LOADS, strict=True):
        days[moment.date()][label(moment)] = load
    rows = [{"date": f"{day:%d/%m/%Y}"} | hours for day, hours in days.items()]
    return pl.DataFrame(rows, infer_schema_length=None)


@pytest.mark.filterwarnings("ignore::halfseen.core.errors.InputWarning")
@pytest.mark.parametrize(
    "label",
    [lambda t: f"h{period(t):02}", lambda t: f"HE {t.hour + 1:02}" + "X" * t.fold],
    ids=["counted", "by the clock"],
)
def test_a_day_a_row_with_hours_as_columns(label):
    panel, layout = read_panel(as_table(day_rows(label)), Layout(timezone="Europe/Paris"))
    assert panel.load.tolist() == [LOADS.tolist()]
    assert panel.axis.seconds.tolist() == [instant.timestamp() for instant in INSTANTS]
    later = read_panel(as_table(day_rows(label)[-2:]), layout)[0]
    assert later.load.tolist() == [LOADS[-48:].tolist()]


@pytest.mark.parametrize("first", [0, 1])
def test_half_hours_as_columns_beside_year_month_and_day(first):
    halves = [f"{half // 2 % 24:02}:{half % 2 * 30:02}" for half in range(first, first + 48)]
    loads = LOADS[: 6 * 48].reshape(6, 48)
    days = {"zone": [*"aaabbb"], "year": [2020] * 6, "month": [2] * 6, "day": [1, 2, 3] * 2}
    panel = read(days | dict(zip(halves, loads.T, strict=True)))
    assert panel.load.tolist() == loads.reshape(2, -1).tolist()
    assert panel.axis.seconds[0] == datetime(2020, 2, 1, tzinfo=UTC).timestamp()


def test_numbered_zones_are_no_hours_once_named():
    zones = {f"z{number}": LOADS[:30] + number for number in range(1, 25)}
    days = {"date": [moment.date() for moment in INSTANTS[: 30 * 24 : 24]]}
    with pytest.warns(InputWarning, match="If they are zones"):
        assert read(days | zones).load.shape == (1, 30 * 24)
    assert read(days | zones, target=list(zones)).load.shape == (24, 30)


def test_a_fixed_offset_in_pandas_is_kept():
    mondays = pd.date_range("2024-01-01", periods=48, freq="h", tz=timezone(timedelta(hours=5.5)))
    for frame in (
        pd.DataFrame({"time": mondays, "load": LOADS[:48]}),
        pd.DataFrame({"load": LOADS[:48]}, index=mondays),
        {"time": list(mondays.to_pydatetime()), "load": LOADS[:48]},
    ):
        axis = read(frame).axis
        assert axis.label(0) == "2024-01-01T00:00:00+05:30"
        assert axis.slot.tolist() == [*range(24)] * 2


def test_a_skipped_label_alone_shows_that_hours_are_labelled_by_their_end():
    spring = {"time": STYLES["ending, unannounced"]["time"][:999], "load": LOADS[:999]}
    assert read(spring, timezone="Europe/Paris").load.tolist() == [LOADS[:999].tolist()]


def test_blank_rows_between_all_loads_are_left_out():
    halves = [INSTANTS[0] + row * HOUR / 2 for row in range(200)]
    panel = read({"time": halves, "load": np.where(np.arange(200) % 2, np.nan, LOADS[:200])})
    assert (panel.axis.step, panel.load.tolist()) == (3600, [LOADS[:200:2].tolist()])


def test_zones_in_columns_equal_zones_in_rows():
    wide = pl.DataFrame({"time": INSTANTS, "a, north": LOADS, "b": -LOADS, "temperature": 5})
    long = wide.unpivot(index=["time", "temperature"], variable_name="zone", value_name="load")
    one, other = (
        read(wide, target="a, north,b"),
        read(long.sample(fraction=1, shuffle=True, seed=0)),
    )
    assert one.zones == other.zones == ["a, north", "b"]
    assert (one.load == other.load).all() and (one.temperature == other.temperature).all()


def test_lags_go_by_time_and_keep_the_lead():
    kept = (np.arange(len(LOADS)) - 500) % 1000 > 30
    panel = read(pl.DataFrame({"time": INSTANTS, "load": LOADS}).filter(kept), timezone="CET")
    (zone,) = prepare(panel, Plan.make(panel, 3000, Schedule(lead=24))).zones
    rows = np.arange(200, len(LOADS))
    lags = zone.timing.lags(rows)
    assert set(rows - lags.day) == {24, 25} and set(rows - lags.week) == {167, 168, 169}
    known = kept[lags.day]
    assert (zone.columns["lag_day"][rows][known] == LOADS[lags.day][known]).all()


def test_daily_rows_keep_their_hour_through_a_clock_change():
    evenings = [moment for moment in LOCAL if moment.hour == 20]
    panel = read({"time": evenings[:200], "load": LOADS[:200]}, timezone="Europe/Paris")
    assert panel.axis.spanning(0, 240).seconds.tolist() == [t.timestamp() for t in evenings]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({9: "2020-03-10 08:00"}, r"row 9 and row 10 .*1008 and 1009.*timezone="),
        ({9: "2020-03-10 09:20"}, "row 10: this time lies between"),
        ({9: "2002-03-10 09:00"}, "years pass between the table, row 10"),
        ({9: "2020-03-10 09:00Z"}, "row 1 has no UTC offset"),
        ({9: "tomorrow"}, "row 10: 'tomorrow'"),
    ],
)
def test_bad_times_name_their_row(change, message):
    times = [change.get(row, f"{moment:%F %R}") for row, moment in enumerate(LOCAL[:100])]
    with pytest.raises(InputError, match=message):
        read({"time": times, "load": LOADS[:100]})


def test_an_exact_repeat_and_a_footer_change_nothing():
    times = [f"{moment:%F %R}" for moment in LOCAL[:50]]
    panel = read({"time": [*times, times[7], "Source: RTE"], "load": [*LOADS[:50], LOADS[7], None]})
    assert panel.load.tolist() == [LOADS[:50].tolist()]


def test_which_zeros_are_missing_readings():
    at = np.arange(60 * 24)
    large = 1000 + 200 * np.sin(at * 2 * np.pi / 24)
    dropped = np.isin(at, [3, 500, *range(900, 960)])
    for loads, expected in [
        (large * ~dropped, dropped),
        (0 * large, False),
        (np.maximum(large - 1000, 0), False),
        (np.round(large - 1000, -2), False),
        (large * (at % 24 > 7), False),
        (large * (at % 168 < 120), False),
        (large * (at < 700), (at >= 700) & (at < 700 + 168)),
    ]:
        assert (false_zeros(loads, hourly(loads).axis) == expected).all()


def test_the_weekend_and_holidays_come_from_the_data_and_the_country():
    loads = np.array([80.0 if t.weekday() in (4, 5) else 100.0 for t in INSTANTS])
    panel = hourly(loads)
    assert find_weekend(loads, panel.axis) == 4
    (zone,) = prepare(panel, Plan.make(panel, 3000, Schedule(lead=24), country="fr")).zones
    marked = {
        f"{t:%m-%d}" for t, off in zip(INSTANTS, zone.calendar["holiday"], strict=True) if off
    }
    assert marked == {"04-13", "05-21", "06-01", "07-14", "11-01"}


ENTSOE = {"time": "Time (CET/CEST)", "target": "Actual Total Load [MW] - BZN|FI"}
ODRE = {"target": "Consommation brute électricité (MW) - RTE", "timezone": "Europe/Paris"}
ERCOT = {"time": "Hour Ending", "target": "COAST,ERCOT", "timezone": "America/Chicago"}
PJM = {"time": "Thời gian", "target": "Năng lượng", "timezone": "America/New_York"}
RTE = {"time": "Date,Heures", "target": "Consommation", "timezone": "Europe/Paris"}


@pytest.mark.parametrize(
    ("name", "layout", "start", "loads"),
    [
        ("entsoe_FI_2020-autumn.csv", ENTSOE, "2020-10-24T23:00", [8435, 8338, 8322, 8442]),
        ("entsoe_FI_2020-spring.csv", ENTSOE, "2020-03-29T00:00", [9111, 9046]),
        ("eco2mix_national_2025-03.xls", RTE, "2025-03-30T00:45", [46748, 46542]),
        ("pjm_east_2017-11.csv", PJM, "2017-11-05T04:00", [22166, 21236, 20666, 20409]),
        ("ercot_native_load_2020-11.xlsx", ERCOT, "2020-11-01T06:00", [9071.56567, 8902.43847]),
        (
            "odre_consommation_brute_2020-03.csv",
            ODRE | {"time": "Date,Heure"},
            "2020-03-29T00:30",
            [47184, 46904, 47024],
        ),
        (
            "odre_consommation_brute_2020-10.csv",
            ODRE | {"time": "Date - Heure"},
            "2020-10-25T00:30",
            [np.nan, 43026, 39088],
        ),
    ],
)
def test_exports_as_published(shared_data, name, layout, start, loads):
    panel = read(shared_data / "load/as-published" / name, **layout)
    first = panel.axis.seconds.tolist().index(np.datetime64(start, "s").astype(int))
    np.testing.assert_allclose(panel.load[0, first : first + len(loads)], loads)
    assert np.isnan(panel.load).sum() <= 2


@pytest.mark.parametrize("usual", ["No Holiday", "workday", "Working day", "None", None, "0"])
def test_a_word_for_an_ordinary_day_is_no_holiday(usual):
    marks = ["Workers' Day"] * 24 + [usual] * 76
    panel = read({"time": INSTANTS[:100], "load": LOADS[:100], "holiday": marks})
    assert panel.holiday[0].tolist() == [1] * 24 + [0] * 76


def test_an_unknown_word_on_most_days_is_refused():
    with pytest.raises(InputError, match="most days a holiday, with 'ouvré'"):
        read({"time": INSTANTS[:100], "load": LOADS[:100], "holiday": ["ouvré"] * 100})


def test_codes_for_a_missing_temperature():
    codes = [5, -999, -32768, 99999, -273.15, 99]
    panel = read({"time": INSTANTS[:6], "load": LOADS[:6], "temperature": codes})
    assert np.isnan(panel.temperature[0]).tolist() == [False, True, True, True, True, False]


def test_long_intervals_that_follow_the_clocks_get_a_way_out():
    times = [f"{moment:%F %R}" for moment in LOCAL if moment.hour % 6 == 0]
    table = {"time": times, "load": LOADS[: len(times)]}
    with pytest.raises(InputError, match="leave out `timezone`"):
        read(table, timezone="Europe/Paris")
    assert read(table).load.tolist() == [table["load"].tolist()]


def test_leads():
    axis = hourly(LOADS[:50]).axis
    leads = [24, "36h", "90min", "2 days", "1w", "1.5 Hours", "61m"]
    assert [lead_steps(lead, axis) for lead in leads] == [24, 36, 2, 48, 168, 2, 2]
    for lead in "1month", "24s", "500ms":
        with pytest.raises(InputError, match="`lead` must be"):
            lead_steps(lead, axis)


@pytest.mark.parametrize("timezone", [None, "Europe/Paris"])
def test_times_are_written_back_with_their_offsets(timezone):
    axis = read(STYLES["offsets"] | {"load": LOADS}, timezone=timezone).axis
    assert axis.iso_text(axis.times(np.arange(len(axis)))).to_list() == STYLES["offsets"]["time"]


def test_many_covariates_lower_the_limit_on_readings():
    times = [datetime(2000 + 4 * step, 1, 1, hour) for step in range(10) for hour in range(3)]
    words = {f"c{index}": [f"word {row}" for row in range(30)] for index in range(50)}
    with pytest.raises(InputError, match="133,333 readings with 1,500 covariates"):
        read({"time": times, "load": LOADS[:30]} | words, covariates=list(words))
