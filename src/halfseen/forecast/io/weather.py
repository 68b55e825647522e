"""A table of weather beside that of loads: stations and covariates, laid on the loads' times."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.forecast.io.days import HOUR, hours_as_rows
from halfseen.forecast.io.layout import FORECAST, Layout, default_time, forecast_column
from halfseen.forecast.io.reading import read_panel
from halfseen.forecast.io.values import without_codes
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.panel import TEMPERATURE, Panel, station_key
from halfseen.tables import Names, Table
from halfseen.tables.cells import fold
from halfseen.tables.zones import DAY

_STATION_TITLES = ("station", "station_id", "zone")
_MOST_DAYS_AHEAD = 16  # of weather past the table's rows: no forecast is worth more


def read_weather(table: Table, layout: Layout) -> Panel:
    """Each column of numbers, or each station's rows, as a zone whose load is that weather."""
    is_shared = layout.time and all(table.find(name) for name in layout.time)
    own = Layout(
        time=layout.time if is_shared else None,
        timezone=layout.timezone,
        date_order=layout.date_order,
    )
    by = next(filter(None, map(table.find, _STATION_TITLES)), None)
    times = table.named(own.time) or default_time(table)
    values = [name for name in table.variables if name not in (*times, by)]
    values = [name for name in values if table.numbers_or_none(name) is not None]
    if not values:
        raise table.lacks("no column of numbers beside its times.")
    # Only the weather itself is read, whatever else the columns' titles suggest.
    renamed = {name: f"column {index}" for index, name in enumerate(values)}
    bare = replace(table, frame=table.frame.rename(renamed), options={**table.options, "types": {}})
    # A single time, such as tomorrow's for a daily model, shows no interval: it has the loads'.
    is_single = table.frame.select(times).n_unique() == 1
    by_row = replace(own, zone=by, step=layout.step) if is_single else replace(own, zone=by)
    if not by:
        panel = read_panel(bare, replace(by_row, target=list(renamed.values())))[0]
        has_days = is_single or panel.axis.style == "date"
        if has_days and (hourly := hours_as_rows(table)) is not None:
            return read_panel(hourly, replace(own, time=[*times, HOUR]))[0]
        return replace(panel, zones=values)
    if not table.find(TEMPERATURE) and len(values) >= 24:
        return read_panel(table, replace(own, zone=by))[0]  # a day a row, with hours as columns
    observed = table.find(TEMPERATURE) or values[0]
    panel = read_panel(bare, replace(by_row, target=renamed[observed]))[0]
    if ahead := forecast_column(table, observed):
        forecasts = read_panel(bare, replace(by_row, target=renamed[ahead]))[0]
        zones = [*panel.zones, *(zone + FORECAST for zone in panel.zones)]
        panel = replace(panel, zones=zones, load=np.vstack([panel.load, forecasts.load]))
    if unused := [name for name in values if name not in (observed, ahead)]:
        note(f"Not used in {table.name}, which has a row for each station: {listing(unused)}.")
    return panel


def from_weather(layout: Layout, table: Table, weather: Panel, name: str) -> Layout:
    """A first table's layout, with the stations and covariates that the weather table gives."""

    def listed(names: Names) -> list[str]:
        items = names.split(",") if isinstance(names, str) else names
        return [] if items is None else [str(item) for item in items]

    def spelt(wanted: str) -> str:
        if not (found := _find(weather, wanted)):
            raise InputError(f"{name} has no {wanted!r}. It has {listing(weather.zones)}.")
        return found

    asked = listed(layout.covariates)
    outside = [spelt(c) for c in asked if not table.find(c, by_number=False) and _find(weather, c)]
    named = listed(layout.stations) or listed(layout.temperature)
    in_table = any(table.find(each, by_number=False) and not _find(weather, each) for each in named)
    stations = [] if in_table else [spelt(station) for station in named]
    if not named and (only := _find(weather, TEMPERATURE)):
        stations = [only]
    taken = {fold(each + end) for each in (*stations, *outside) for end in ("", FORECAST)}
    others = [zone for zone in weather.zones if fold(zone) not in taken]
    if not (stations or outside or in_table):
        forecasts = {fold(zone + FORECAST) for zone in others}
        stations = [zone for zone in others if fold(zone) not in forecasts]
    elif others:
        note(
            f"Not used in {name}: {listing(others)}. Name them in {option('stations')} or "
            f"{option('covariates')}."
        )
    return replace(
        layout,
        temperature=None if stations else layout.temperature,
        covariates=",".join(c for c in asked if fold(c) not in map(fold, outside)) or None,
        stations=layout.stations if in_table else None,
        outside_stations=stations,
        outside_covariates=outside,
    )


def with_weather(panel: Panel, weather: Panel, layout: Layout) -> Panel:
    """The panel with the weather table's values, and as long as that table if it goes further."""
    clock, own = _clocks(weather.axis, panel.axis)
    ahead = (clock[-1] + weather.axis.step - own[-1]) // panel.axis.step - 1
    if not panel.listed[:, panel.known_until :].any() and ahead > 0:
        ahead = min(ahead, _MOST_DAYS_AHEAD * panel.axis.per_day)
        panel = panel.spanning(0, len(panel.axis) + int(ahead))
        own = _clocks(weather.axis, panel.axis)[1]
    if clock[0] > own[-1] or clock[-1] < own[0]:
        raise InputError(
            f"The weather runs from {weather.axis.label(0)} to {weather.axis.label(-1)}, and the "
            f"loads from {panel.axis.label(0)} to {panel.axis.label(-1)}. Give it for their times."
        )

    def values(name: str, clean: Callable[[Floats], Floats] = np.asarray) -> Floats | None:
        if (found := _find(weather, name)) is None:
            return None
        return _on_axis(clean(weather.load[weather.zones.index(found)]), weather.axis, panel.axis)[
            None
        ]

    stations, covariates = dict(panel.stations), dict(panel.covariates)
    forecasts = dict(panel.forecasts)
    for name in layout.outside_stations:
        if (observed := values(name, without_codes)) is not None:
            stations[name] = observed
        if (forecast := values(name + FORECAST, without_codes)) is not None:
            forecasts[station_key(name)] = forecast
    for name in layout.outside_covariates:
        for group, found in (covariates, values(name)), (forecasts, values(name + FORECAST)):
            if found is not None:
                group[name] = found.repeat(len(panel.zones), axis=0)
    return replace(panel, stations=stations, covariates=covariates, forecasts=forecasts)


def _find(weather: Panel, name: str) -> str | None:
    return next((zone for zone in weather.zones if fold(zone) == fold(name)), None)


def _clocks(source: Axis, target: Axis) -> tuple[Ints, Ints]:
    """Both axes' times on one clock: UTC if both know it, else the local one."""
    if {source.style, target.style} == {"plain", "utc"} and DAY not in (source.step, target.step):
        raise InputError(
            f"The weather has times such as {source.label(0)}, and the loads such as "
            f"{target.label(0)}. Name the local clock's zone with {option('timezone')}."
        )
    if {source.style, target.style} & {"plain", "date"}:
        return np.maximum.accumulate(source.local), target.local
    return source.seconds, target.seconds


def _on_axis(values: Floats, source: Axis, target: Axis) -> Floats:
    """Each time takes the reading that it falls in; a whole day takes the mean of its own."""
    if target.style == "date" or source.step == DAY:
        day, known = source.day - source.day[0], ~np.isnan(values)
        counts = np.bincount(day, known)
        means = np.bincount(day, np.where(known, values, 0)) / np.where(counts, counts, np.nan)
        days = (target.day - source.day[0]).clip(-1, len(means))
        return np.asarray(np.append(means, np.nan)[days])
    clock, own = _clocks(source, target)
    at = np.searchsorted(clock, own, "right") - 1
    return np.where((at >= 0) & (own - clock[at] < source.step), values[at], np.nan)
