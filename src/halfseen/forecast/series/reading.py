"""A table, with zones in its rows or in its columns, to a panel."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.errors import InputError, listing
from halfseen.core.progress import note
from halfseen.forecast.series.clock import Instants, Ints, read_instants
from halfseen.forecast.series.layout import Layout, split_names
from halfseen.forecast.series.panel import Axis, Floats, Panel, check_size
from halfseen.tables import Table, cells
from halfseen.tables.times import DAY

MAX_ZONES = 1000
MAX_GAP_YEARS = 5
MAX_CATEGORIES = 30
MAX_VALUE = 1e20
_NO_TEMPERATURE = (-9999, -999.9, -999, -99.9, -99, 999, 999.9, 9999, 9999.9)


def read_panel(table: Table, layout: Layout) -> tuple[Panel, Layout]:
    """The panel, and the layout that reads later tables in the same way."""
    if layout.step is None:
        layout = layout.settled(table)
    else:
        table = _with_blank_loads(table, layout)
    targets = split_names(layout.target, table)
    table = _without_remarks(table, split_names(layout.time, table), targets)
    zones, zone_of_row = _zones(table, layout, targets)
    instants, layout = read_instants(table, layout, zone_of_row)
    if not instants.exists.all():
        note(
            f"Left out {(~instants.exists).sum():,} rows at times that the clocks skip in "
            f"{layout.timezone}, from {table.where(int(instants.exists.argmin()))}."
        )
        kept = instants.exists
        table, zone_of_row = table.take(kept), zone_of_row[kept]
        instants = Instants(instants.seconds[kept], instants.offsets[kept], kept, instants.style)
    axis, positions = _axis(table, instants, layout)
    check_size(len(zones), len(axis))
    grid = _Grid(table, layout, axis, len(zones), zone_of_row, positions)
    for target in targets:
        grid.check_repeats(target)
    temperatures = [_temperatures(table, name) for name in split_names(layout.temperature, table)]
    covariates, categories = _covariates(table, layout)
    has_holiday = layout.holiday and table.find(layout.holiday)
    panel = Panel(
        axis,
        zones,
        load=grid.spread([_numbers(table, target) for target in targets]),
        listed=grid.spread([np.ones(len(table))]) == 1,
        temperature=grid.spread(temperatures) if temperatures else None,
        holiday=grid.spread([_holidays(table, has_holiday)]) if has_holiday else None,
        covariates={name: grid.spread([values]) for name, values in covariates.items()},
    )
    return panel, replace(layout, categories=categories)


def _with_blank_loads(table: Table, layout: Layout) -> Table:
    absent = [name for name in layout.target or () if not table.find(name)]
    blanks = [pl.lit(None, pl.Float64).alias(name) for name in absent]
    return replace(table, frame=table.frame.with_columns(blanks))


def _without_remarks(table: Table, time: list[str], targets: list[str]) -> Table:
    """Without footers, rows of units and repeated headers: no digit in the time, and no load."""
    remark = ~table.text(time[0]).str.contains(r"\d\D{0,12}\d").fill_null(False).to_numpy()
    rows = np.flatnonzero(remark)
    for target in targets:
        loads, _ = cells.parse_numbers(table.take(rows).text(target), comma_is_decimal=True)
        remark[rows] &= loads.is_null().to_numpy()
    if remark.all():
        raise InputError(f"{table.name} has no rows with a time in column {time[0]!r}.")
    return table.take(~remark) if remark.any() else table


def _zones(table: Table, layout: Layout, targets: list[str]) -> tuple[list[str], Ints]:
    if not layout.zone:
        return list(layout.target or targets), np.zeros(len(table), np.int64)
    names = table.text(layout.zone)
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


def _axis(table: Table, instants: Instants, layout: Layout) -> tuple[Axis, Ints]:
    seconds, step = instants.seconds, layout.step or DAY
    distinct, first_rows = np.unique(seconds, return_index=True)
    phases, counts = np.unique(distinct % step, return_counts=True)
    drift = np.abs((seconds - phases[counts.argmax()] + step // 2) % step - step // 2)
    if (between := drift > (3600 if step == DAY else 0)).any():
        raise InputError(
            f"{table.where(int(between.argmax()))}: this time lies between the others, which "
            f"come every {step // 60} minutes. Correct it or delete the row."
        )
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

    def check_repeats(self, target: str) -> None:
        if np.bincount(self.cell).max() == 1:
            return
        loads = self.table.numbers(target)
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

    def _way_out(self, differs: NDArray[np.bool_]) -> str:
        if differs.mean() > 0.2:
            hours = ", or add the time of day with --time DATE,TIME" * (self.axis.step == DAY)
            return f"Name the column that tells them apart with --zone{hours}."
        if self.axis.style == "plain":
            return (
                "If the clocks went back then, name their zone with --timezone, such as "
                "Europe/Paris. If not, delete the wrong row."
            )
        return (
            "Delete the wrong row. If the table also has the local date and time, you can read "
            "those instead, with --time DATE,TIME and --timezone."
        )


def _numbers(table: Table, column: str) -> Floats:
    values = table.numbers(column)
    if (huge := np.abs(values) > MAX_VALUE).any():
        raise InputError(
            f"{table.where(int(huge.argmax()))}: {values[huge][0]:g} in column {column!r} is over "
            f"the limit of {MAX_VALUE:g}. Correct it or leave it blank."
        )
    return values


def _temperatures(table: Table, column: str) -> Floats:
    """Without the codes that weather stations write for a missing reading."""
    values = _numbers(table, column)
    return np.where(np.isin(values, _NO_TEMPERATURE), np.nan, values)


def _holidays(table: Table, column: str) -> Floats:
    """Yes or no; a holiday's name means yes."""
    text = table.text(column)
    values = text.drop_nulls().unique()
    meaning = cells.parse_flags(values).fill_null(1.0).set(cells.is_missing(values), 0.0)
    return text.replace_strict(values, meaning, default=0.0, return_dtype=pl.Float64).to_numpy()


def _covariates(table: Table, layout: Layout) -> tuple[dict[str, Floats], dict[str, list[str]]]:
    """Numbers as they are; text as one yes-or-no column for each value."""
    columns, categories = {}, dict(layout.categories or {})
    for name in layout.covariates or ():
        if layout.categories is None and table.numbers_or_none(name) is None:
            values = table.text(name).drop_nulls().unique().sort()
            if len(values) <= MAX_CATEGORIES:
                categories[name] = values.to_list()
            elif not cells.parse_numbers(values, comma_is_decimal=True)[0].count():
                raise InputError(
                    f"{table.name}: covariate {name!r} has over {MAX_CATEGORIES} different "
                    f"words ({listing(values)}). Group them, or leave it out."
                )
        if name not in categories:
            columns[name] = _numbers(table, name)
        for value in categories.get(name, ()):
            columns[f"{name}={value}"] = (table.text(name) == value).cast(pl.Float64).to_numpy()
    return columns, categories
