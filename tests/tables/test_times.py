from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halfseen import InputError
from halfseen.tables import as_table
from halfseen.tables.times import read_times


def read(*texts, **options):
    return read_times(as_table({"time": list(texts)}), "time", **options)


def seconds(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.000",
        "%Y/%m/%d %H:%M:%S",
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%S",
        "%d/%m/%Y %H:%M",
        "%d.%m.%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m-%d-%y %I:%M:%S%p",
        "%y-%m-%d %H:%M",
        "%d-%b-%Y %Hh%M",
        "%B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S",
        "%A %d %B %Y at %H:%M",
        "%d.%m.%Y %H:%M - 31.12.2030 23:59",
    ],
)
def test_every_spelling_gives_the_same_times(layout):
    moments = [datetime(2020, 2, 20) + timedelta(minutes=570 * step) for step in range(150)]
    times = read(*(moment.strftime(layout) for moment in moments))
    assert times.clock.tolist() == [moment.replace(tzinfo=UTC).timestamp() for moment in moments]
    assert np.isnan(times.offset).all()


@pytest.mark.parametrize(
    ("text", "clock", "offset"),
    [
        ("2020-06-01T12:00:00Z", (2020, 6, 1, 12), 0),
        ("2020-06-01 12:00:00+05:30", (2020, 6, 1, 12), 5.5),
        ("2020-06-01 12:00-0400", (2020, 6, 1, 12), -4),
        ("2020-06-01 12:00 -04:00", (2020, 6, 1, 12), -4),
        ("2020-06-01 12:00 UTC+2", (2020, 6, 1, 12), 2),
        ("2020-06-01 12:00 CEST", (2020, 6, 1, 12), 2),
        ("2020-06-01T12:00+02:00[Europe/Paris]", (2020, 6, 1, 12), 2),
        ("13/06/2020 12:00 - 13/06/2020 12:15 (CEST)", (2020, 6, 13, 12), 2),
        ("1591012800", (2020, 6, 1, 12), 0),
        ("1591012800000", (2020, 6, 1, 12), 0),
        ("43983.5", (2020, 6, 1, 12), np.nan),
        ("2020-12-31 24:00", (2021, 1, 1), np.nan),
        ("2020-06-01 11:59:59.998", (2020, 6, 1, 12), np.nan),
        ("3. März 2020", (2020, 3, 3), np.nan),
        ("20200601", (2020, 6, 1), np.nan),
        ("2020060113", (2020, 6, 1, 13), np.nan),
        ("946684800", (2000, 1, 1), 0),
        ("1900000800", (2030, 3, 17, 18), 0),
        ("1591012800.0", (2020, 6, 1, 12), 0),
        ("1591012800000000000", (2020, 6, 1, 12), 0),
        ("2020-06-01 １３:００", (2020, 6, 1, 13), np.nan),
        ("Sa, 13.06.2020 12:00", (2020, 6, 13, 12), np.nan),
        ("13/06/2020 12:30 a. m.", (2020, 6, 13, 0, 30), np.nan),
        ("2020-06-01 12:00:00,000 −04:00", (2020, 6, 1, 12), -4),
        ("2020-06-01T12:00Z/2020-06-01T13:00Z", (2020, 6, 1, 12), 0),
        ("2020-10-25T02:00+02:00 - 2020-10-25T02:00+01:00", (2020, 10, 25, 2), 2),
        ("2020-06", (2020, 6, 1), np.nan),
        ("Jun 2020", (2020, 6, 1), np.nan),
    ],
)
def test_single_times(text, clock, offset):
    times = read(text)
    assert times.clock[0] == seconds(*clock)
    np.testing.assert_equal(times.offset[0], offset * 3600)


@pytest.mark.parametrize("minutes", [15, 30, 60])
def test_the_end_of_an_interval_is_no_offset(minutes):
    starts = [datetime(2020, 6, 1) + timedelta(minutes=minutes * step) for step in range(200)]
    times = read(*(f"{t:%F %H:%M}-{t + timedelta(minutes=minutes):%H:%M}" for t in starts))
    assert np.isnan(times.offset).all()
    assert set(np.diff(times.clock)) == {60 * minutes}


@pytest.mark.parametrize(
    ("text", "form", "offset"),
    [
        ("01JUN2020:12:00:00", "%d%b%Y:%H:%M:%S", np.nan),
        ("1.6.2020, 12.00 Uhr", "%d.%m.%Y, %H.%M Uhr", np.nan),
        ("1 de junio de 2020, 12h", "%d de %B de %Y, %Hh", np.nan),
        ("2020年6月1日 12:00", "%Y年%m月%d日 %H:%M", np.nan),
        ("2020-153 12", "%Y-%j %H", np.nan),
        ("Mon Jun  1 12:00:00 +0530 2020", "%a %b %d %H:%M:%S %z %Y", 5.5),
    ],
)
def test_an_odd_time_is_refused_with_the_option_that_reads_it(text, form, offset):
    with pytest.raises(InputError, match="time_format="):
        read(text)
    times = read_times(as_table({"time": [text]}, time_format=form), "time")
    assert times.clock[0] == seconds(2020, 6, 1, 12)
    np.testing.assert_equal(times.offset[0], offset * 3600)
    with pytest.raises(InputError, match=r"row 2.*doesn't fit"):
        read_times(as_table({"time": [text, "soon"]}, time_format=form), "time")


def test_date_and_clock_from_a_workbook():
    table = as_table({"day": ["2020-06-01 00:00:00"], "clock": ["1899-12-31 13:30:00"]})
    assert read_times(table, "day", "clock").clock[0] == seconds(2020, 6, 1, 13, 30)


def test_typed_columns():
    moments = pd.date_range("2020-10-25 01:00", periods=3, freq="h", tz="Europe/Paris")
    times = read_times(as_table(pd.DataFrame({"time": moments})), "time")
    assert (times.zone, times.offset.tolist()) == ("Europe/Paris", [7200, 7200, 3600])
    dates = read_times(as_table(pl.DataFrame({"time": [datetime(2020, 6, 1).date()]})), "time")
    assert (dates.clock[0], dates.has_clock) == (seconds(2020, 6, 1), False)


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match=r"row 2.*can't be told apart.*date_order"):
        read("01/01/2020", "02/01/2020")
    assert read("02/01/2020", order="mdy").clock[0] == seconds(2020, 2, 1)
    assert read("2020-01-02", order="mdy").clock[0] == seconds(2020, 1, 2)
    with pytest.raises(InputError, match=r"row 2.*row 1.*different orders"):
        read("13/01/2020", "01/14/2020")


@pytest.mark.parametrize(
    "text",
    [
        "soon",
        "2020-02-30",
        "2020-01-01 25:00",
        "2020-01-01 13:00 PM",
        "0202-01-01",
        "",
        None,
        "2020-01-01 ١٣:٠٠",
        "2020-01-01 12:00+02:99",
    ],
)
def test_an_unreadable_time_names_its_row(text):
    with pytest.raises(InputError, match=r"row 3.*can't be read as a time"):
        read("2020-01-01", "2020-01-01", text)


def test_hours_and_minutes_without_their_leading_zeros():
    table = as_table({"day": ["2020-06-01"] * 4, "clock": [0, 15, 130, 2345]})
    minutes = (read_times(table, "day", "clock").clock - seconds(2020, 6, 1)) // 60
    assert minutes.tolist() == [0, 15, 90, 1425]


@pytest.mark.parametrize("good", [["43983.5", "43984"], ["1591012800", "1591016400"]])
@pytest.mark.parametrize("bad", [None, "4398x"])
def test_a_bad_cell_among_counted_times_is_the_one_named(good, bad):
    with pytest.raises(InputError, match="row 3"):
        read(*good, bad)


FUZZ = settings(max_examples=150, deadline=None, derandomize=True, database=None)
PIECES = [
    *"-/.:,+ TZh*()[]\n−٣３",
    "2020",
    "1",
    "06",
    "13",
    "31",
    "24",
    "60",
    "99999",
    "1591012800",
]
PIECES += ["Jun", "mär", "Mon", "PM", "UTC", "DST", " - ", "2020-06-01", "13/06/2020 ", "12:30"]


@FUZZ
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=3))
def test_any_text_is_a_time_or_a_clear_refusal(texts):
    try:
        times = read(*texts)
    except InputError as error:
        assert "row" in str(error)
    else:
        assert len(times.clock) == len(texts)
        assert ((times.clock >= seconds(1900, 1, 1)) & (times.clock <= seconds(2200, 1, 1))).all()
        assert not (np.abs(times.offset) > 14 * 3600).any()


@FUZZ
@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2068, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%A, %B %d, %Y"]),
    st.sampled_from([" %H:%M", "T%H:%M:%S", ", %I:%M %p", " %Hh%M", " %H%M", " %H:%M:%S.%f"]),
    st.sampled_from([("", np.nan), ("Z", 0), ("+05:30", 5.5), (" -0800", -8), (" CET", 1)]),
)
def test_any_moment_is_read_back(moment, day, clock, zone):
    moment = moment.replace(second=0, microsecond=0)
    times = read(moment.strftime(day + clock) + zone[0], order="mdy" if day[1] == "m" else "dmy")
    assert times.clock[0] == moment.replace(tzinfo=UTC).timestamp()
    np.testing.assert_equal(times.offset[0], zone[1] * 3600)
