"""Which rows of a table are to be forecast."""

from dataclasses import replace
from datetime import date

import numpy as np

from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.zone import Zone
from halfseen.tables import as_table
from halfseen.tables.times import read_times

MAX_HORIZON_DAYS = 800


def position_of(moment: str | date, axis: Axis, flag: str, order: str | None) -> int:
    """The first position at or after a date or time, which is local unless it has an offset."""
    try:
        times = read_times(as_table({"time": [str(moment)]}), "time", order=order)
    except InputError:
        raise InputError(
            f"{flag}: can't read {moment!r} as a date. Write it as 2024-01-31."
        ) from None
    clock, offset = times.clock[0] - axis.hour_ending * axis.step * times.has_clock, times.offset[0]
    plain = np.isnan(offset) or axis.style in ("plain", "date")
    later = axis.local >= clock if plain else axis.seconds >= clock - offset
    if not later.any():
        raise InputError(f"{flag} {moment} is after the last row, at {axis.label(-1)}.")
    return int(later.argmax())


def with_rows_to_forecast(panel: Panel, lead: int) -> Panel:
    """With the next day added, if the table asks for nothing ahead and no input is needed."""
    end = panel.known_until
    if panel.listed[:, end:].any() or panel.temperature is not None or panel.covariates:
        return panel
    note("No row after the last load is blank, so the forecast covers the day that follows it.")
    longer = panel.spanning(0, end + max(lead, panel.axis.per_day))
    listed = longer.listed.copy()
    listed[:, end:] = True
    return replace(longer, listed=listed)


def note_repairs(panel: Panel, zones: list[Zone]) -> None:
    """Say which of the table's values the models did not take at their word."""
    read = ~np.isnan(panel.load) & panel.listed
    own = zones[: len(panel.zones)]
    zeros = read & np.isnan([zone.actual for zone in own])
    kinds = {
        "Zeros among large loads, taken as missing": zeros,
        "Loads far outside recent ones, not learnt from": read
        & ~zeros
        & np.isnan([zone.load for zone in own]),
    }
    if panel.temperature is not None:
        kinds["Missing temperatures, interpolated"] = panel.listed & np.isnan(panel.temperature)
    for kind, cells in kinds.items():
        if cells.any():
            position, zone = np.argwhere(cells.T)[0]
            first = f"{panel.axis.label(position)} in {panel.zones[zone]!r}"
            note(f"{kind}: {cells.sum():,}, from {first}.")


def note_stopped_zones(panel: Panel) -> None:
    week = panel.load[:, : panel.known_until][:, -7 * panel.axis.per_day :]
    if stopped := [panel.zones[z] for z in np.flatnonzero(np.isnan(week).all(axis=1))]:
        note(
            f"No load in the last week for {listing(stopped)}. A total still counts every zone, "
            "and is given where all have a row. Leave out the rows of a zone that has closed."
        )


def blank_rows(panel: Panel) -> Mask:
    """Listed rows with no load, from each zone's first load on."""
    blank = np.isnan(panel.load)
    return np.asarray(panel.listed & blank & np.logical_or.accumulate(~blank, axis=1))


def check_future(panel: Panel) -> None:
    """Rows after the last load need their inputs: guessing the weather would go unnoticed."""
    axis, end = panel.axis, panel.known_until
    if len(axis) - end > MAX_HORIZON_DAYS * axis.per_day:
        raise InputError(
            f"The row at {axis.label(-1)} is over {MAX_HORIZON_DAYS} days after the last load. "
            "Correct its date or delete it."
        )
    inputs = {"temperature": panel.temperature, **panel.covariates}
    for name, values in inputs.items():
        if values is None:
            continue
        # A few hours can be bridged; a zone that never has this input doesn't use it.
        known = ~np.isnan(values)
        last = len(axis) - 1 - known[:, ::-1].argmax(axis=1)
        late = np.arange(len(axis)) > np.maximum(last + axis.per_day // 4, end - 1)[:, None]
        if (lacking := np.argwhere(late & panel.listed)).size:
            zone, position = lacking[0]
            raise InputError(
                f"{panel.zones[zone]!r} has no {name} from {axis.label(position)} on. Fill in "
                "its forecast for the rows to forecast, or fit without that column."
            )
