"""A table of loads, with its table of weather if there is one, to a panel."""

from dataclasses import replace
from typing import Any, NamedTuple

from halfseen.core.notes import note
from halfseen.forecast.io.layout import Layout
from halfseen.forecast.io.reading import check_load_columns, read_panel
from halfseen.forecast.io.weather import from_weather, read_weather, with_weather
from halfseen.forecast.series.panel import Panel
from halfseen.tables import Table, TableOptions, as_table
from halfseen.tables.cells import fold


class Read(NamedTuple):
    panel: Panel
    layout: Layout
    with_loads: list[str]  # the zones whose column of loads the table has, blank or not


def open_table(source: Any, layout: Layout, reading: TableOptions) -> Table:
    target = layout.target or "load"
    needs = target.split(",") if isinstance(target, str) else target
    return as_table(source, needs=needs, **reading)


def read_first(table: Table, weather: Any, layout: Layout) -> Read:
    outside = None
    if weather is not None:
        sheet = as_table(weather, "the weather")
        outside = read_weather(sheet, replace(layout, time=table.named(layout.time)))
        layout = from_weather(layout, table, outside, sheet.name)
    panel, layout = read_panel(table, layout, notes_unused=True)
    if outside is not None:
        panel = with_weather(panel, outside, layout)
    note(panel.describe())
    return Read(panel, layout, panel.zones)


def read_later(table: Table, weather: Any, layout: Layout, zones: list[str], is_kept: bool) -> Read:
    """A table that follows a model's history. One that is kept must not hide its loads."""
    panel, found = read_panel(table, layout)
    spelt = {fold(zone): zone for zone in zones}
    names = [zone if zone in zones else spelt.get(fold(zone), zone) for zone in panel.zones]
    panel = replace(panel, zones=names)
    if weather is not None:
        panel = with_weather(panel, read_weather(as_table(weather, "the weather"), layout), layout)
    if is_kept:
        check_load_columns(table, layout)
        note(panel.describe())
    given = [name for name in layout.target or () if table.find(name, by_number=False)]
    with_loads = (panel.zones if given else []) if layout.zone else given
    return Read(panel, replace(layout, step=found.step), with_loads)
