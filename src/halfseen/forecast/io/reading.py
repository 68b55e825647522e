"""A table, with zones in its rows or in its columns, to a panel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.forecast.io.clock import Instants, read_instants
from halfseen.forecast.io.days import HOUR, hours_as_rows
from halfseen.forecast.io.layout import Layout, default_time, forecast_column, without_remarks
from halfseen.forecast.io.values import (
    check_holiday_names,
    find_categories,
    read_covariates,
    read_holidays,
    read_numbers,
    read_temperatures,
)
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.panel import (
    MAX_GAP_YEARS,
    TEMPERATURE,
    Panel,
    check_size,
    station_key,
)
from halfseen.tables import Table, level_names
from halfseen.tables.zones import DAY

MAX_ZONES = 1000


def read_panel(table: Table, layout: Layout, notes_unused: bool = False) -> tuple[Panel, Layout]:
    """The panel, and the layout that reads later tables in the same way."""
    first_table = layout.step is None
    if (long := _day_by_day(table, layout)) is not None:
        if first_table:
            dates = long.named(layout.time) or default_time(long)
            layout = replace(layout, time=list(dict.fromkeys([*dates, HOUR])))
        table = long
    if first_table:
        layout = layout.settled(table)
        if notes_unused:
            _note_unused(table, layout)
    table = _with_blanks(table, layout)
    targets = table.named(layout.target)
    table = without_remarks(table, table.named(layout.time)[0], targets)
    zones, zone_of_row = _zones(table, layout, targets)
    loads = np.array([read_numbers(table, target) for target in targets])
    loaded = ~np.isnan(loads).all(axis=0)
    instants, layout = read_instants(table, layout, zone_of_row, loaded)
    if not (kept := _usable_rows(table, instants, loaded, layout)).all():
        table, zone_of_row, loads = table.take(kept), zone_of_row[kept], loads[:, kept]
        instants = instants.take(kept)
    axis, positions = _axis(table, instants, layout)
    if first_table:
        layout = replace(layout, categories=find_categories(table, layout))
    words = layout.categories or {}
    inputs = sum(len(words.get(name, [name])) for name in layout.covariates or ())
    check_size(len(zones), len(axis), inputs)
    grid = _Grid(table, layout, axis, len(zones), zone_of_row, positions)
    for target, values in zip(targets, loads, strict=True):
        grid.check_repeats(target, values)
    holiday = layout.holiday and table.find(layout.holiday)
    if holiday and first_table:
        check_holiday_names(table, holiday)
    panel = Panel(
        axis,
        zones,
        load=grid.spread(list(loads)),
        listed=grid.spread([np.ones(len(table))]) == 1,
        temperature=None,
        holiday=grid.spread([read_holidays(table, holiday)]) if holiday else None,
        covariates={name: grid.spread([v]) for name, v in read_covariates(table, layout)},
        experts={name: grid.spread([read_numbers(table, name)]) for name in layout.experts or ()},
    )
    return _with_weather_columns(panel, grid), layout


def _with_weather_columns(panel: Panel, grid: "_Grid") -> Panel:
    """With the temperatures, the stations, and each input's column of forecasts."""
    table, layout = grid.table, grid.layout
    blank, forecasts = np.full(len(table), np.nan), {}
    # A column of forecasts that is named as an input in its own right stands in for nothing.
    named = [*(layout.temperature or ()), *(layout.covariates or ()), *(layout.experts or ())]

    def read(key: str, names: list[str], reader: Callable[[Table, str], Floats]) -> Floats:
        ahead = [forecast_column(table, name) for name in names]
        if any(column and column not in named for column in ahead):
            forecasts[key] = grid.spread([reader(table, c) if c else blank for c in ahead])
        return grid.spread([reader(table, table.require(name)) for name in names])

    def of_all_zones(values: Floats) -> Floats:
        return np.asarray(np.fmax.reduce(values, keepdims=True))

    temperatures, stations = list(layout.temperature or ()), {}
    temperature = read(TEMPERATURE, temperatures, read_temperatures) if temperatures else None
    for name in (*(layout.stations or ()), *layout.outside_stations):
        stations[name] = of_all_zones(read(key := station_key(name), [name], read_temperatures))
        if key in forecasts:
            forecasts[key] = of_all_zones(forecasts[key])
    numbers = [name for name in layout.covariates or () if name in panel.covariates]
    covariates = panel.covariates | {
        name: read(name, [name], read_numbers) for name in (*numbers, *layout.outside_covariates)
    }
    return replace(
        panel,
        temperature=temperature,
        stations=stations,
        covariates=covariates,
        forecasts=forecasts,
    )


def _day_by_day(table: Table, layout: Layout) -> Table | None:
    """A row for each reading, if the table has no column of loads and has hours as columns."""
    try:
        table.named(layout.target or "load")
    except InputError:
        return hours_as_rows(table)
    return None


def check_load_columns(table: Table, layout: Layout) -> None:
    """A later table may lack the loads, but not hold them under another name."""
    absent = [name for name in layout.target or () if not table.find(name, by_number=False)]
    spare = set(table.variables) - layout.columns(table)
    if (
        absent
        and any(table.numbers_or_none(name) is not None for name in spare)
        and not hours_as_rows(table)
    ):
        raise InputError(
            f"{table.name} has no column {listing(absent)}, which held the model's loads. It has "
            f"{listing(table.columns)}. Rename the loads' column, or add a blank one."
        )


def _with_blanks(table: Table, layout: Layout) -> Table:
    """With a blank column for each that a table may lack, such as the loads of a day to come."""
    names = [*(layout.target or ()), *(layout.experts or ()), *(layout.stations or ())]
    names += [*layout.outside_stations, *layout.outside_covariates]
    inputs = (*(layout.temperature or ()), *(layout.covariates or ()))
    names += [name for name in inputs if forecast_column(table, name)]
    absent = {name for name in names if not table.find(name, by_number=False)}
    blanks = [pl.lit(None, pl.Float64).alias(name) for name in sorted(absent)]
    return replace(table, frame=table.frame.with_columns(blanks))


def _note_unused(table: Table, layout: Layout) -> None:
    used = layout.columns(table)
    spare = [name for name in table.variables if name not in used]
    if numbers := [name for name in spare[:100] if table.numbers_or_none(name) is not None]:
        note(
            f"Columns of numbers not used: {listing(numbers)}. Name wind, sun and other inputs in "
            f"{option('covariates')}, and other forecasts of the load in {option('experts')}."
        )


def _zones(table: Table, layout: Layout, targets: list[str]) -> tuple[list[str], Ints]:
    if not layout.zone:
        return list(layout.target or targets), np.zeros(len(table), np.int64)
    names = level_names(table, layout.zone).fill_null(table.text(layout.zone))  # NA is a name
    if names.null_count():
        raise InputError(f"{table.where(names.is_null().arg_max() or 0)} has no zone. Name it.")
    # Sorted, so that the order of the rows changes nothing.
    zones = names.unique().sort()
    if len(zones) > MAX_ZONES:
        raise InputError(
            f"{table.name}: column {layout.zone!r} has {len(zones):,} zones, over the limit of "
            f"{MAX_ZONES:,}. Split the table."
        )
    return zones.to_list(), names.cast(pl.Enum(zones)).to_physical().to_numpy().astype(np.int64)


def _usable_rows(table: Table, instants: Instants, loaded: Mask, layout: Layout) -> Mask:
    step = layout.step or DAY
    between = instants.between(step, loaded) & instants.exists
    if len(stray := np.flatnonzero(between & loaded)):
        way_out = "Correct it or delete the row."
        if layout.timezone and 3600 < step < DAY and np.ptp(instants.offsets):
            way_out = f"If the readings follow the clocks' changes, leave out {option('timezone')}."
        elif len(stray) > 1:
            way_out = f"So do {len(stray) - 1:,} more. Average the loads to one interval."
        raise InputError(
            f"{table.where(stray[0])}: this time lies between the others, which come every "
            f"{step // 60} minutes. {way_out}"
        )
    if not instants.exists.any():
        raise InputError(f"{table.where(0)}: the clocks skip this time in {layout.timezone}.")
    for rows, cause in (
        (~instants.exists, f"at times that the clocks skip in {layout.timezone}"),
        (between, f"that are blank and lie between loads {step // 60} minutes apart"),
    ):
        if rows.any():
            note(f"Rows left out {cause}: {rows.sum():,}, from {table.where(int(rows.argmax()))}.")
    return instants.exists & ~between


def _axis(table: Table, instants: Instants, layout: Layout) -> tuple[Axis, Ints]:
    seconds, step = instants.seconds, layout.step or DAY
    distinct, first_rows = np.unique(seconds, return_index=True)
    if (gaps := np.diff(distinct, prepend=distinct[0])).max() > MAX_GAP_YEARS * 366 * DAY:
        before, after = first_rows[gaps.argmax() - 1 :][:2]
        raise InputError(
            f"Over {MAX_GAP_YEARS} years pass between {table.where(before)} and row "
            f"{table.rows[after]}. Correct the year, or delete the older rows."
        )
    offsets = instants.offsets[first_rows]
    ending = bool(layout.hour_ending)
    axis = Axis(distinct[:1], offsets[:1], step, layout.timezone, instants.style, ending)
    given = axis.position(distinct)
    axis = axis.spanning(0, int(given[-1]) + 1)
    if not layout.timezone:
        axis.offsets[:] = offsets[np.searchsorted(given, np.arange(len(axis)), "right") - 1]
    axis.seconds[given], axis.offsets[given] = distinct, offsets
    return axis, axis.position(seconds)


class _Grid:
    """The cell of the panel that each row fills."""

    def __init__(
        self, table: Table, layout: Layout, axis: Axis, zones: int, zone: Ints, position: Ints
    ) -> None:
        self.table, self.layout, self.axis, self.zones = table, layout, axis, zones
        self.cell = zone * len(axis) + position

    def spread(self, columns: list[Floats]) -> Floats:
        """A (zone, time) array, from one column for all zones or from one for each."""
        out = np.full((self.zones, len(self.axis)), np.nan)
        for index, values in enumerate(columns):
            known = ~np.isnan(values)
            out.ravel()[self.cell[known] + index * len(self.axis)] = values[known]
        if len(columns) == 1 and not self.layout.zone:
            out[1:] = out[0]
        return out

    def check_repeats(self, target: str, loads: Floats) -> None:
        if np.bincount(self.cell).max() == 1:
            return
        rows = np.flatnonzero(~np.isnan(loads))
        rows = rows[np.argsort(self.cell[rows], kind="stable")]
        differs = (np.diff(self.cell[rows]) == 0) & (np.diff(loads[rows]) != 0)
        if differs.any():
            one, other = rows[differs.argmax() :][:2]
            raise InputError(
                f"{self.table.where(one)} and row {self.table.rows[other]} give {target!r} two "
                f"values, {loads[one]:.10g} and {loads[other]:.10g}, for "
                f"{self.axis.label(self.cell[one] % len(self.axis))}. {self._way_out(differs)}"
            )

    def _way_out(self, differs: Mask) -> str:
        if differs.mean() > 0.2:
            way_out = f"Name the column that tells them apart with {option('zone')}."
            if self.axis.step == DAY:
                way_out += f" If it is the time of day, give {option('time', 'DATE,TIME')}."
            return way_out
        if self.axis.style == "plain":
            return (
                "If the clocks went back then, name their zone, as in "
                f"{option('timezone', 'Europe/Paris')}. If not, delete the wrong row."
            )
        return (
            "Delete the wrong row. If the table also has the local date and time, you can read "
            f"those instead, with {option('time', 'DATE,TIME')} and {option('timezone')}."
        )
