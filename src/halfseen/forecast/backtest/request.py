"""Which rows of a table are to be forecast, and what the user should hear about them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

import numpy as np

from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.calendar import weekdays
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.preparing import STOPPED_DAYS, Prepared
from halfseen.forecast.series.schedule import Schedule
from halfseen.tables import as_table
from halfseen.tables.times import read_times

MAX_HORIZON_DAYS = 800
MAX_QUANTILES = 999
INTERVAL = (0.05, 0.95)
_HABIT_DAYS = 56  # with loads, that show which hours of the week occur


def quantile_levels(quantiles: str | float | Iterable[float] | None) -> list[float]:
    """Rising levels, from a list or from text with commas."""
    if quantiles is None:
        return list(INTERVAL)
    given = quantiles.split(",") if isinstance(quantiles, str) else quantiles
    try:
        items = given if isinstance(given, Iterable) else [given]
        levels = sorted({round(float(level), 8) for level in items})
    except (TypeError, ValueError):
        levels = []
    if not 0 < len(levels) <= MAX_QUANTILES or not all(0 < level < 1 for level in levels):
        raise InputError(
            f"{option('quantiles')} takes up to {MAX_QUANTILES} numbers between 0 and 1, as in "
            f"{option('quantiles', [0.1, 0.5, 0.9])}; not {quantiles!r}."
        )
    return levels


def position_of(moment: str | date, axis: Axis, keyword: str, order: str | None) -> int:
    """The first position at or after a date or time, which is local unless it has an offset."""
    try:
        times = read_times(as_table({"time": [str(moment)]}), "time", order=order)
    except InputError:
        raise InputError(
            f"{option(keyword)}: can't read {moment!r} as a date. Write it as 2024-01-31."
        ) from None
    clock, offset = times.clock[0] - (axis.label_shift if times.has_clock else 0), times.offset[0]
    plain = np.isnan(offset) or axis.style in ("plain", "date")
    later = axis.local >= clock if plain else axis.seconds >= clock - offset
    if not later.any():
        raise InputError(f"{option(keyword)} {moment} is after the last row, at {axis.label(-1)}.")
    return int(later.argmax())


def with_rows_to_forecast(panel: Panel, schedule: Schedule) -> Panel:
    """With rows added if the table asks for none: the next day, or all that has weather."""
    end, per_day = panel.known_until, panel.axis.per_day
    inputs = [*panel.inputs.values(), *panel.forecasts.values()]
    has_weather = np.asarray(np.any([~np.isnan(v).all(axis=0) for v in inputs], axis=0))
    if not end or panel.listed[:, end:].any() or (inputs and not has_weather[end:].any()):
        return panel
    if panel.inputs:
        note("No row after the last load is blank, so the forecast covers the weather's times.")
        longer, occurs = panel, _hours_that_occur(panel) & has_weather
    else:
        note("No row after the last load is blank, so the forecast covers the day that follows it.")
        length = max(schedule.lead or 0, per_day)
        longer = panel.spanning(0, end + length + 9 * per_day)
        occurs = _hours_that_occur(longer)
        stop = end + length
        if schedule.issue_at is not None:
            stop = int(np.searchsorted(longer.axis.day, longer.axis.day[end - 1] + 2))
        if not occurs[end:stop].any():  # as over a weekend when nothing is read
            next_day = longer.axis.day[end + occurs[end:].argmax()]
            stop = int(np.searchsorted(longer.axis.day, next_day + 1))
        longer, occurs = longer.spanning(0, stop), occurs[:stop]
    listed = longer.listed.copy()
    listed[:, end:] = occurs[end:]
    return replace(longer, listed=listed)


def _hours_that_occur(panel: Panel) -> Mask:
    """The positions at times of the week that recent weeks had, at the latest interval."""
    axis, per_day = panel.axis, panel.axis.per_day
    read = np.flatnonzero(~np.isnan(panel.load).all(axis=0))
    read = read[axis.day[read] >= np.unique(axis.day[read])[-_HABIT_DAYS:][0]]
    weekday, hour = weekdays(axis.day), axis.slot * 24 // per_day
    # By the hour, since the weeks before a change of interval lack the steps within it.
    had = np.zeros((7, 24), bool)
    had[weekday[read], hour[read]] = True
    last_days = read[read > read[-1] - 2 * per_day]
    stride = int(np.gcd.reduce(np.diff(last_days))) if len(last_days) > 4 else 1
    on_stride = (axis.slot - axis.slot[read[-1]]) % stride == 0
    return np.asarray(had[weekday, hour] & on_stride & np.isin(axis.slot, axis.slot[read]))


def blank_rows(panel: Panel) -> Mask:
    """Listed rows with no load, from each zone's first load on."""
    blank = np.isnan(panel.load)
    return np.asarray(panel.listed & blank & np.logical_or.accumulate(~blank, axis=1))


def check_horizon(panel: Panel) -> None:
    if len(panel.axis) - panel.known_until > MAX_HORIZON_DAYS * panel.axis.per_day:
        raise InputError(
            f"The row at {panel.axis.label(-1)} is over {MAX_HORIZON_DAYS} days after the last "
            "load. Correct its date or delete it."
        )


def check_inputs(prepared: Prepared, axis: Axis) -> None:
    """Rows after the last load need their inputs: guessing the weather would go unnoticed."""
    for zone, name, position in prepared.lacks[:1]:
        refused = any(
            repair.kind.startswith("Impossible") and position in repair.positions
            for repair in prepared.repairs
        )
        if refused:
            raise InputError(
                f"The temperatures of {zone!r} around {axis.label(position)} are impossible after "
                "those of the last weeks. Correct them, or their unit."
            )
        raise InputError(
            f"{zone!r} has no {name} from {axis.label(position)} on. Fill in its forecast for the "
            "rows to forecast, or fit without that column. Past years only stand in for it with "
            "a year of history, in a forecast of over two days."
        )


def note_findings(panel: Panel, prepared: Prepared) -> None:
    """Say which of the table's values were not taken at their word, and what stood in for gaps."""
    axis, in_table = panel.axis, np.asarray(panel.listed.any(axis=0))
    found: dict[str, list[tuple[int, str, int]]] = {}
    for kind, place, positions in prepared.repairs:
        if len(listed := positions[in_table[positions]]):
            found.setdefault(kind, []).append((listed[0], place, len(listed)))
    for kind, places in found.items():
        position, place, _ = min(places)
        count = sum(count for *_, count in places)
        note(f"{kind}: {count:,}, from {axis.label(position)} in {place!r}.")
    if stopped := [zone.name for zone in prepared.zones if not zone.is_open[-1]]:
        warn(
            f"No load for over {STOPPED_DAYS} days in {listing(stopped)}. A zone that has stopped "
            "gets no forecast and leaves the total, until it is read again."
        )
    blind = {n: w.blind_from for z in prepared.zones for n, w in z.inputs.items() if w.blind_from}
    if blind:
        note(
            f"No {', '.join(blind)} from {axis.label(min(blind.values()))} on: the same season of "
            "past years stands in, as scenarios, and the intervals hold their spread."
        )
