"""Days of the week, seasons and holidays, as columns for the models."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError
from halfseen.core.notes import warn
from halfseen.core.options import option
from halfseen.forecast.series.axis import Axis
from halfseen.tables.cells import fold

SATURDAY = 5
_MOSTLY_REGIONAL = 1.4  # times as many holidays in most regions as in the whole country
_MARGIN = 2  # how many days away a holiday still matters


def weekdays(days: Ints) -> Ints:
    """0 for Monday to 6 for Sunday."""
    return (days + 3) % 7


def find_weekend(load: Floats, axis: Axis) -> int:
    """The weekend's first day: Saturday, unless loads are clearly lower from Friday or Thursday."""
    known = ~np.isnan(load)
    weekday = weekdays(axis.day[: len(load)][known])
    counts = np.bincount(weekday, minlength=7)
    if counts.min() < 8 * axis.per_day:
        return SATURDAY
    means = np.bincount(weekday, load[known]) / counts
    pairs = (means + np.roll(means, -1)) / 2
    earlier = 3 + int(pairs[3:SATURDAY].argmin())
    return earlier if pairs[earlier] < pairs[SATURDAY] - 0.015 * abs(means.mean()) else SATURDAY


def public_holidays(country: str | None, axis: Axis) -> Ints:
    """The days off of a country such as FR, or of a part of one such as GB-ENG."""
    if not country:
        return np.zeros(0, np.int64)
    first, last = _year(axis.day[0] - _MARGIN), _year(axis.day[-1] + _MARGIN)
    found = _days_off(*_place(country), range(first, last + 1))
    return np.array(sorted(found), "M8[D]").astype(np.int64)


def check_country(country: str, day: int) -> None:
    """Warn if the country's own list lacks many of the days that most of its regions take off."""
    code, part = _place(country)
    if part or not (regions := _days_off(code, None, []).subdivisions):
        return
    national = len(_days_off(code, None, [_year(day)]))
    usual = int(np.median([len(_days_off(code, region, [_year(day)])) for region in regions]))
    if usual >= _MOSTLY_REGIONAL * national:
        warn(
            f"Holidays in {code} are largely regional: it has {national} a year, and most of its "
            f"regions have {usual} or more. Name yours, as in "
            f"{option('country', f'{code}-{regions[0]}')}. They are {', '.join(regions)}."
        )


def _place(country: str) -> tuple[str, str | None]:
    """The codes of a country and its part, as the package holidays spells them."""
    code, part = [*re.split(r"[-_/]", str(country).strip(), maxsplit=1), ""][:2]
    code = code.strip().upper()
    try:
        whole = _days_off(code, None, [])
    except (NotImplementedError, TypeError):
        raise InputError(
            f"No holidays are known for {country!r}. Give a code such as FR, US or DE-BY."
        ) from None
    if not part:
        # The package's list for the whole kingdom lacks the bank holidays of most of its people.
        return code, "ENG" if code in ("GB", "GBR", "UK") else None
    for known in (*whole.subdivisions, *whole.subdivisions_aliases):
        if fold(known) == fold(part):
            return code, known
    parts = ", ".join(whole.subdivisions) or "none"
    raise InputError(f"No holidays are known for {country!r}. The parts of {code} are: {parts}.")


def _days_off(code: str, part: str | None, years: Iterable[int]) -> Any:
    import holidays

    return holidays.country_holidays(code, subdiv=part, years=years)


def _year(day: int) -> int:
    return int(np.datetime64(int(day), "D").astype("M8[Y]").astype(int)) + 1970


def seasons(axis: Axis) -> dict[str, Floats]:
    """The columns that all zones share."""
    day = axis.day - axis.day[0]
    dates = np.arange(axis.day[0], axis.day[-1] + 1).astype("M8[D]")
    years = dates.astype("M8[Y]")
    since, left = (dates - years).astype(int), ((years + 1) - dates).astype(int)
    year_end = np.where(left <= 11, 12 - left, np.where(since < 4, since + 12, 0))
    return {
        "weekday": weekdays(axis.day).astype(float),
        "toy": (since[day] + axis.slot / axis.per_day) / (since + left)[day],
        "trend": day / 365.25,
        "dls": (axis.offsets - axis.offsets[: 366 * axis.per_day].min()) / 3600,
        "year_end": year_end[day].astype(float),
    }


def days_off(
    axis: Axis, marks: Floats | None, public: Ints, weekend: int, year_end: Floats
) -> dict[str, Floats]:
    """Holidays and the days around them, from a zone's own marks and its country's list."""
    days = np.arange(axis.day[0] - _MARGIN, axis.day[-1] + _MARGIN + 1)
    day = axis.day - days[0]
    holiday = np.isin(days, public)
    if marks is not None:
        holiday |= _marked(days, day, marks)
    into_weekend = (weekdays(days) - weekend) % 7
    rest = holiday | (into_weekend < 2)
    after, before = np.roll(holiday, 1), np.roll(holiday, -1)
    columns = {
        "holiday": holiday & (into_weekend >= 2),
        "weekend_holiday": holiday & (into_weekend < 2),
        "after_holiday": after & ~holiday,
        "before_holiday": before & ~rest,
        "bridge": ~rest & np.roll(rest, 1) & np.roll(rest, -1),
        "long_weekend": (into_weekend == 0) & (after | np.roll(holiday, -2))
        | (into_weekend == 1) & (before | np.roll(holiday, 2)),
        "rest_day": rest,
    }
    spread = {name: values.astype(float)[day] for name, values in columns.items()}
    is_year_end = (year_end >= 4) & (year_end <= 13)  # from 24 December to 2 January
    return spread | {"year_end_work": np.where(is_year_end, 1 - spread["rest_day"], 0)}


def _marked(days: Ints, day: Ints, marks: Floats) -> Mask:
    known = ~np.isnan(marks)
    rows = np.bincount(day[known], minlength=len(days))
    marked = np.bincount(day[known], marks[known], minlength=len(days)) > rows / 2
    # A day with no rows, such as the one after the last, is what its date was for two years.
    dates = days.astype("M8[D]")
    months = dates.astype("M8[M]")
    earlier = [(months - 12 * years + (dates - months)).astype(np.int64) for years in (1, 2)]
    usual = np.isin(earlier, days[marked]).all(axis=0)
    return np.where(rows > 0, marked, usual)
