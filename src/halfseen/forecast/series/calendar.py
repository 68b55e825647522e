"""Days of the week, seasons and holidays, as columns for the models."""

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError
from halfseen.forecast.series.axis import Axis

SATURDAY = 5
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


def public_holidays(country: str, axis: Axis) -> Ints:
    """The days off of a country such as FR, or of a part of one such as GB-ENG."""
    import holidays

    code, _, part = country.upper().partition("-")
    ends = (axis.day[[0, -1]] + [-_MARGIN, _MARGIN]).astype("M8[D]").astype("M8[Y]").astype(int)
    try:
        # The package's list for the whole kingdom lacks the bank holidays of most of its people.
        part = part or ("ENG" if code in ("GB", "UK") else "")
        found = holidays.country_holidays(
            code, subdiv=part or None, years=range(ends[0] + 1970, ends[1] + 1971)
        )
    except (NotImplementedError, TypeError):
        raise InputError(
            f"No holidays are known for {country!r}. Give a code such as FR, US or DE-BY."
        ) from None
    return np.array(sorted(found), "M8[D]").astype(np.int64)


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
    return spread | {"year_end_work": (year_end >= 4) * (year_end <= 13) * (1 - spread["rest_day"])}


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
