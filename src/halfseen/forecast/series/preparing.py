"""From a panel to zones that are ready for the models, with a record of every repair."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.forecast.series import stations
from halfseen.forecast.series.calendar import public_holidays
from halfseen.forecast.series.cleaning import cleaned_zones
from halfseen.forecast.series.filters import carried_forward
from halfseen.forecast.series.panel import TEMPERATURE, Panel, station_key
from halfseen.forecast.series.plan import MOST_FILLED, Plan
from halfseen.forecast.series.thermometers import checked_temperatures
from halfseen.forecast.series.timing import Timing
from halfseen.forecast.series.weather import Weather, has_a_year
from halfseen.forecast.series.zone import Zone

STOPPED_DAYS = 7  # without a load while other zones have them
_NEAR_DAYS = 2  # so close ahead, a missing weather forecast is an oversight


class Repair(NamedTuple):
    kind: str
    place: str  # a zone or a station
    positions: Ints


class Lack(NamedTuple):
    """An input that rows to forecast need, and that nothing can stand in for."""

    zone: str
    name: str
    position: int


class Prepared(NamedTuple):
    zones: list[Zone]  # the table's, and then the sums that it lacks
    repairs: list[Repair]
    lacks: list[Lack]


class _Given(NamedTuple):
    """One input of one zone, with its gaps."""

    observed: Floats
    forecast: Floats | None


@dataclass
class _Draft:
    """A zone whose inputs still have gaps, so that sums can average what is known."""

    zone: Zone
    temperature: _Given | None
    covariates: dict[str, _Given]
    listed: Mask


def prepare(panel: Panel, plan: Plan) -> Prepared:
    axis = panel.axis
    timing = Timing(axis, plan.schedule, plan.weekend, public_holidays(plan.country, axis))
    repairs: list[Repair] = []
    drafts = dict(enumerate(_table_zones(panel, plan, timing, repairs)))
    names = [*panel.zones, *plan.hierarchy.added]
    for zone, parts, _ in plan.hierarchy.sums:
        if zone not in drafts:
            sizes = np.array(plan.hierarchy.sizes)[parts]
            drafts[zone] = _summed(names[zone], [drafts[part] for part in parts], sizes)
    lacks: list[Lack] = []
    zones = [_finished(drafts[zone], plan, panel.known_until, lacks) for zone in range(len(names))]
    return Prepared(zones, repairs, lacks)


def _table_zones(panel: Panel, plan: Plan, timing: Timing, repairs: list[Repair]) -> list[_Draft]:
    def record(place: str, found: dict[str, Mask]) -> None:
        repairs.extend(Repair(k, place, np.flatnonzero(m)) for k, m in found.items() if m.any())

    def given(name: str, values: Floats, row: int) -> _Given:
        forecast = panel.forecasts[name][row] if name in panel.forecasts else None
        if forecast is not None and name in panel.newest:
            forecast = np.where(np.isnan(newest := panel.newest[name][row]), forecast, newest)
        return _Given(values[row], forecast)

    per_day = timing.axis.per_day
    by_station = []
    for name, values in panel.stations.items():
        station, found = _checked(given(station_key(name), values, 0), per_day)
        by_station.append(station)
        record(name, found)
    mix = _station_mix(by_station, per_day) if by_station else None
    # A lag that is newer than the cut-off would be a look ahead.
    lags = {name: days for name, days in plan.given_lags.items() if days >= timing.lag_days.max()}
    is_open, drafts = _still_open(panel.load, timing), []
    for z, load in enumerate(cleaned_zones(panel, plan.country)):
        name = panel.zones[z]
        record(name, load.repairs)
        temperature = None
        if mix and plan.station_weights is not None:
            temperature = mix(plan.station_weights[z])
        elif panel.temperature is not None:
            temperature, found = _checked(given(TEMPERATURE, panel.temperature, z), per_day)
            blank = np.isnan(panel.temperature[z]) & ~np.isnan(panel.load[z])
            record(name, found | {"Missing temperatures, filled in": blank})
        zone = Zone(
            name,
            timing,
            load.actual,
            load.load,
            load.scale,
            is_open[z],
            temperature=None,
            holiday=None if panel.holiday is None else panel.holiday[z],
            covariates={},
            given_lags={key: (days, panel.covariates[key][z]) for key, days in lags.items()},
            experts={key: values[z] for key, values in panel.experts.items()},
        )
        covariates = {
            key: given(key, values, z)
            for key, values in panel.covariates.items()
            if key not in plan.given_lags
        }
        drafts.append(_Draft(zone, temperature, covariates, panel.listed[z]))
    return drafts


def _checked(given: _Given, per_day: int) -> tuple[_Given, dict[str, Mask]]:
    observed, converted, impossible = checked_temperatures(given.observed, per_day)
    forecast = None
    if given.forecast is not None:
        # Observed values lend the forecasts a past to be judged by.
        blank = np.isnan(given.forecast)
        found = checked_temperatures(np.where(blank, observed, given.forecast), per_day)
        converted = converted | (found.converted & ~blank)
        impossible = impossible | (found.impossible & ~blank)
        # A bad forecast takes its neighbours or the day before, as nothing is yet observed.
        day_before = np.roll(carried_forward(found.values, per_day, (per_day, 1)), per_day)
        is_over = np.arange(len(blank)) <= np.flatnonzero(~np.isnan(observed)).max(initial=-1)
        own = np.pad(np.where(blank, np.nan, found.values), 1, constant_values=np.nan)
        between = (own[:-2] + own[2:]) / 2 if per_day > 1 else own[1:-1]
        stand_in = np.where(np.isnan(between), day_before, between)
        forecast = np.where(found.impossible & is_over, stand_in, found.values)
        forecast[blank] = np.nan
    repairs = {
        "Temperatures in another unit, converted": converted,
        "Impossible temperatures, replaced": impossible,
    }
    return _Given(observed, forecast), repairs


def _station_mix(by_station: list[_Given], per_day: int) -> Callable[[Floats], _Given]:
    observed = stations.completed(np.array([each.observed for each in by_station]), per_day)
    if all(each.forecast is None for each in by_station):
        return lambda weights: _Given(weights @ observed, None)
    blank = np.full(observed.shape[1], np.nan)
    given = [blank if each.forecast is None else each.forecast for each in by_station]
    forecast = stations.completed(np.array(given), per_day)
    return lambda weights: _Given(weights @ observed, weights @ forecast)


def _still_open(load: Floats, timing: Timing) -> Mask:
    """(zone, time): False once other zones have had a week of days with loads since its last."""
    read = ~np.isnan(load)
    day_read = np.where(read.any(axis=0), timing.day_index, -1)
    days = np.cumsum(np.diff(np.maximum.accumulate(day_read), prepend=-1) > 0)
    last = np.maximum.accumulate(np.where(read, days, 0), axis=1)
    return np.asarray((last == 0) | (days - last <= STOPPED_DAYS))


def _summed(name: str, parts: list[_Draft], sizes: Floats) -> _Draft:
    """A sum that the table lacks. Its loads are sums, and its inputs weighted means."""
    zones = [part.zone for part in parts]
    timing, is_open = zones[0].timing, np.array([zone.is_open for zone in zones])
    shares = sizes / sizes.sum()

    def total(values: list[Floats]) -> Floats:
        return np.asarray(np.where(is_open, values, 0).sum(axis=0))

    def mean(values: list[Floats]) -> Floats:
        weights = np.where(np.isnan(values), 0, shares[:, None])
        weight = weights.sum(axis=0)
        return np.asarray(np.nansum(weights * values, axis=0) / np.where(weight, weight, np.nan))

    def mean_given(own: list[_Given]) -> _Given:
        forecasts = [each.forecast for each in own if each.forecast is not None]
        return _Given(mean([each.observed for each in own]), mean(forecasts) if forecasts else None)

    def expert(key: str) -> Floats:
        own = [zone.experts[key] for zone in zones]
        # One column beside zones in columns is given to each of them, and can't be summed.
        return own[0] if np.array_equal(own[0], own[-1], equal_nan=True) else total(own)

    # Small zones' gaps take earlier loads, so that the sum's model can learn through them.
    scales = np.where(is_open, [zone.scale for zone in zones], 0)
    loads = np.array([carried_forward(zone.load, timing.axis.per_day) for zone in zones])
    weights = shares[:, None] * scales
    scale = np.where((scales == 1).all(axis=0), 1, weights.sum(axis=0))
    filled = (weights * np.isnan([zone.load for zone in zones])).sum(axis=0)
    usable = (filled <= MOST_FILLED * scale) & (scale > 0)
    holidays = [zone.holiday for zone in zones if zone.holiday is not None]
    zone = replace(
        zones[0],
        name=name,
        actual=total([zone.actual for zone in zones]),
        load=total(list(loads * scales)) / np.where(usable, scale, np.nan),
        scale=scale,
        is_open=np.asarray(is_open.any(axis=0)),
        holiday=mean(holidays) if holidays else None,
        given_lags={
            key: (days, total([zone.given_lags[key][1] for zone in zones]))
            for key, (days, _) in zones[0].given_lags.items()
        },
        experts={key: expert(key) for key in zones[0].experts},
    )
    temperatures = [part.temperature for part in parts if part.temperature]
    return _Draft(
        zone,
        mean_given(temperatures) if temperatures else None,
        {key: mean_given([p.covariates[key] for p in parts]) for key in parts[0].covariates},
        np.any([part.listed for part in parts], axis=0),
    )


def _finished(draft: _Draft, plan: Plan, known_until: int, lacks: list[Lack]) -> Zone:
    zone, timing = draft.zone, draft.zone.timing
    per_day = timing.axis.per_day
    wanted = known_until + np.flatnonzero((draft.listed & zone.is_open)[known_until:])

    def finish(name: str, given: _Given) -> Weather:
        weather = Weather.of(*given, timing)
        if name in plan.delays:
            weather = weather.delayed(plan.delays[name], timing)
        known = ~np.isnan(given.observed)
        if given.forecast is not None:
            known |= ~np.isnan(given.forecast)
        # A few hours can be bridged; a zone that never has this input doesn't use it.
        end = len(known) - int(known[::-1].argmax())
        if not len(blind := wanted[wanted >= end + per_day // 4]):
            return weather
        if not has_a_year(end, per_day) or blind[-1] < known_until + _NEAR_DAYS * per_day:
            lacks.append(Lack(zone.name, name, int(blind[0])))
            return weather
        weather = replace(weather, blind_from=end)
        return weather.ending_with(weather.scenarios(per_day).mean(axis=0))

    return replace(
        zone,
        temperature=finish(TEMPERATURE, draft.temperature) if draft.temperature else None,
        covariates={name: finish(name, given) for name, given in draft.covariates.items()},
    )
