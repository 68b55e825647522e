"""Times as written -> instants, through clock changes and hour-ending labels."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints, Mask
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.forecast.io.layout import Layout
from halfseen.tables import Table
from halfseen.tables.times import Times, read_times
from halfseen.tables.zones import DAY, both_instants, utc_offsets

MIN_STEP = 300
_READINGS_OF_A_CHANGE = 6  # in a row at a new interval; fewer are stray rows
_PERIOD = r"(?i)^([0-9]{1,3}) ?(?:a|(b|x|\*|dst))?$"  # 02X is the second of a repeated hour
_HEADER_ZONES = {
    r"\b(UTC|GMT)\b(?!\s?[+-]\d)": "UTC",
    r"\bCET/CEST\b": "Europe/Brussels",
    r"\bEET/EEST\b": "Europe/Helsinki",
    r"\bWET/WEST\b": "Europe/Lisbon",
}


@dataclass(frozen=True)
class Instants:
    """Where each row's interval starts."""

    seconds: Ints  # in UTC, or on a plain clock if neither the table nor the user names a zone
    offsets: Ints  # of the local clock
    exists: Mask  # False in the hour that the clocks skip
    style: str  # how to write them back: date, plain, utc or offset

    def take(self, kept: Mask) -> "Instants":
        return Instants(self.seconds[kept], self.offsets[kept], self.exists[kept], self.style)

    def between(self, step: int, loaded: Mask) -> Mask:
        """The rows that are off the grid of most loads. Daily rows may move with the clocks."""
        usual = np.bincount(self.seconds[loaded if loaded.any() else ~loaded] % step).argmax()
        drift = np.abs((self.seconds - usual + step // 2) % step - step // 2)
        return np.asarray(drift > (3600 if step == DAY else 0))


def read_instants(
    table: Table, layout: Layout, zones: Ints, loaded: Mask
) -> tuple[Instants, Layout]:
    names = table.named(layout.time)
    header = " ".join(names).replace("_", " ")
    in_header = (z for sign, z in _HEADER_ZONES.items() if re.search(sign, header, re.IGNORECASE))
    written_in = next(in_header, layout.timezone)
    times = _read_columns(table, names, layout, written_in)
    times = replace(times, clock=(times.clock + 30) // 60 * 60)  # meters' clocks drift by seconds
    has_offset = ~np.isnan(times.offset)
    if has_offset.any() and not has_offset.all():
        raise InputError(
            f"{table.where(int(has_offset.argmin()))} has no UTC offset, and "
            f"{table.where(int(has_offset.argmax()))} has one. Write every time the same way."
        )
    offsets = np.nan_to_num(times.offset).astype(np.int64)
    written = times.clock - offsets
    # Some exports have a row every quarter of an hour, and a load in every other one.
    step = layout.step or _step(written[loaded] if loaded.mean() > 0.1 else written, table)
    step = _finer_step(written[loaded], step)
    is_past = written < written[loaded].max(initial=written.min())
    if not layout.step and len(np.unique(written[is_past] % step)) == 1:
        step = _finer_step(written, step)  # the change may start with the rows to forecast
    ending = layout.hour_ending
    if ending is None:
        ending = times.has_24 or bool(re.search(r"\bend(ing)?\b|^he$", header, re.IGNORECASE))
        if written_in and not has_offset.any() and step < DAY:
            ending |= _changes_late(times.clock, zones, step, written_in)
    ending &= step < DAY
    seconds, exists = written - ending * step, np.ones(len(table), bool)
    if written_in and not has_offset.any():
        first, last, exists = both_instants(seconds, written_in)
        exists |= step == DAY
        seconds = np.where(_second_pass(times, zones, first != last), last, first)
    timezone = layout.timezone or times.zone or written_in
    if has_offset.any() or written_in == "UTC":
        style = "offset" if offsets.any() else "utc"
    else:
        style = "offset" if timezone else "plain"
    instants = Instants(
        seconds,
        utc_offsets(seconds, timezone) if timezone else offsets,
        exists,
        style if times.has_clock else "date",
    )
    settled = replace(layout, timezone=timezone, step=step, hour_ending=ending)
    return instants, replace(settled, date_order=layout.date_order or times.order)


def _read_columns(table: Table, names: list[str], layout: Layout, timezone: str | None) -> Times:
    if len(names) > 2:
        year, month, day = (table.text(name) for name in names[:3])
        dates = (year + "-" + month + "-" + day).alias(names[2])
        table = replace(table, frame=table.frame.with_columns(dates))
        names, layout = names[2:], replace(layout, date_order="ymd")
    if len(names) == 1:
        return read_times(table, names[0], None, layout.date_order)
    if table.text(names[1]).str.contains(_PERIOD).fill_null(False).all():
        return _numbered_periods(table, names, layout, timezone)
    return read_times(table, names[0], names[1], layout.date_order)


def _numbered_periods(
    table: Table, names: list[str], layout: Layout, timezone: str | None
) -> Times:
    """Dates with hours from 0 to 23, or with periods from 1: 24, 48 or 96 on a usual day."""
    dates = read_times(table, names[0], None, layout.date_order)
    labels = table.text(names[1])
    numbers = labels.str.extract(_PERIOD).cast(pl.Int64).to_numpy()
    again = labels.str.extract(_PERIOD, 2).is_not_null().to_numpy()
    midnights, day = np.unique(dates.clock, return_inverse=True)
    highest = np.zeros(len(midnights), np.int64)
    np.maximum.at(highest, day, numbers)
    from_one = bool(numbers.min() > 0) if layout.step is None else bool(layout.hour_ending)
    usual = int(np.bincount(highest).argmax()) + (not from_one)
    step = layout.step or DAY // max(usual, 1)
    if step > 3600 or 3600 % step:
        raise InputError(
            f"{table.name}: column {names[1]!r} counts {usual} periods on most days. "
            "Give hours, half-hours or quarter-hours, or times such as 13:30."
        )
    clock = dates.clock + numbers * step
    extra = highest[day] + (not from_one) - DAY // step
    if timezone:
        starts, ends = (both_instants(midnights + shift, timezone)[0] for shift in (0, DAY))
        # On a day of 23 or 25 hours, numbers that run to its length count elapsed time.
        counted = (extra != 0) & (extra * step == (ends - starts)[day] - DAY)
        elapsed = starts[day] + (numbers - from_one) * step
        shown = elapsed + utc_offsets(elapsed, timezone)
        clock = np.where(counted, shown + from_one * step, clock)
        again = again | counted & (elapsed > both_instants(shown, timezone)[0])
        extra[counted] = 0
    if (extra > 0).any():
        row = int(np.argmax(numbers + (not from_one) > DAY // step))
        raise InputError(
            f"{table.where(row)}: period {numbers[row]} lies past the end of its day. "
            f"If the clocks went back that day, name their zone with {option('timezone')}."
        )
    return replace(dates, clock=clock, again=again, has_clock=True, has_24=from_one)


def _step(seconds: Ints, table: Table) -> int:
    """The shortest interval between readings that is at all common."""
    gaps, counts = np.unique(np.diff(np.unique(seconds)), return_counts=True)
    if not len(gaps):
        raise InputError(
            f"{table.where(0)} holds the only time in the table. Give two weeks of loads or more."
        )
    step = int(gaps[counts >= counts.max() / 10][0])
    if abs(step - DAY) <= 3600:
        return DAY
    if step < MIN_STEP or DAY % step:
        raise InputError(
            f"{table.name} has a reading every {step / 60:,g} minutes. Give one every day, "
            f"or at an interval of {MIN_STEP // 60} minutes or more that divides a day."
        )
    return step


def _finer_step(seconds: Ints, step: int) -> int:
    """A shorter interval that the readings keep to for a while, as after a change of meter."""
    gaps = np.diff(np.unique(seconds))
    for gap in np.unique(gaps[(gaps < step) & (gaps >= MIN_STEP)]) if step < DAY else ():
        edges = np.flatnonzero(np.diff(gaps == gap, prepend=False, append=False))
        if step % gap == 0 and np.diff(edges)[::2].max() >= _READINGS_OF_A_CHANGE:
            return int(gap)
    return step


def _changes_late(clock: Ints, zones: Ints, step: int, timezone: str) -> bool:
    """Whether the skipped or repeated labels only make sense as the ends of their intervals."""
    repeated = pl.DataFrame({"zone": zones, "clock": clock}).is_duplicated().to_numpy()
    faults = []
    for shift in (0, step):
        first, last, exists = both_instants(clock - shift, timezone)
        faults.append((~exists | repeated & (first == last)).sum())
    return bool(faults[0] > faults[1] and (repeated.any() or not faults[1]))


def _second_pass(times: Times, zones: Ints, twice: Mask) -> Mask:
    """The rows after the clocks went back: those so marked, or else the later of each pair."""
    if times.again.any():
        return times.again
    rows = np.flatnonzero(twice)
    if np.sign(np.diff(times.clock[np.argsort(zones, kind="stable")])).sum() < 0:
        rows = rows[::-1]
    pairs = pl.DataFrame({"zone": zones[rows], "clock": times.clock[rows]})
    second = np.zeros(len(zones), bool)
    second[rows] = ~pairs.to_struct().is_first_distinct().to_numpy()
    return second
