"""A zone's usual load, given the calendar and the weather."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.forecast.models.additive.fitting import AdditiveFit, Target, fit_groups, nearest
from halfseen.forecast.models.terms import YEAR_DAYS, zone_design
from halfseen.forecast.series.zone import Zone

_DAILY_CORRELATION = 0.5  # of the errors; allowing for it keeps a passing shift out of the effects
_HALF_LIFE_DAYS = 730  # of a day's weight in the second model
_HUBER = 1.5
_SEARCHED_SLOTS = 6


class Usual(NamedTuple):
    """Along the whole axis, on the baseline's scale."""

    load: Floats
    weather: Floats  # the part of `load` that is due to temperature and covariates
    second: Floats  # the second model's `load`
    surprise: Floats  # actual minus `load`, in units of a day's usual change in it


@dataclass(frozen=True)
class Baseline:
    """Two additive models: in one the effects multiply, in the other they add."""

    first: AdditiveFit
    second: AdditiveFit
    size: float
    bend: float  # loads are on the scale asinh(bend * load / size): a logarithm, or nearly a line
    since: int
    unit: float
    days: int
    moments: dict[str, list[float]]  # the mean and standard deviation of each input

    def scaled(self, load: Floats) -> Floats:
        return np.asarray(np.arcsinh(self.bend * load / self.size))

    def unscaled(self, values: Floats) -> Floats:
        return np.asarray(np.sinh(values.clip(-30, 30)) * self.size / self.bend)

    def standard(self, name: str, values: Floats) -> Floats:
        mean, deviation = self.moments[name]
        return (values - mean) / deviation if deviation > 1e-9 * abs(mean) else 0 * values

    @classmethod
    def fit(cls, zone: Zone, stop: int, formula: str | None) -> tuple[Self, Usual]:
        """From the loads before `stop`."""
        timing, axis = zone.timing, zone.timing.axis
        known = ~np.isnan(zone.load[:stop])
        window = int(np.clip(75_000 // axis.per_day, 3 * YEAR_DAYS, 8 * 366)) * axis.per_day
        since = max(int(np.flatnonzero(known)[-1]) - window, 0)
        known[:since] = False
        rows, groups = np.flatnonzero(known), timing.by_slot(known)
        design = zone_design(zone, rows, formula, thesis=False)
        size = float(np.abs(zone.load[rows]).mean()) or 1.0
        bend = 10.0 if np.quantile(zone.load[rows], 0.005) > 0.15 * size else 0.05
        carried = np.zeros(stop)
        for group in groups:
            carried[group[1:]] = _DAILY_CORRELATION ** np.maximum(np.diff(axis.day[group]), 1)
        scaled = np.arcsinh(bend * zone.load / size)

        # Neighbouring times of day need much the same smoothing, so only a few are searched.
        filled = np.flatnonzero([len(group) for group in groups])
        searched = filled[:: -(-len(filled) // _SEARCHED_SLOTS)]
        chosen = [groups[slot] for slot in searched]
        fit = partial(fit_groups, design, zone.columns, carried=carried)
        smoothing = fit([Target(scaled)], chosen, tolerance=0.3)[0].log_smoothing
        weights = 0.5 ** ((axis.day[rows[-1]] - axis.day[:stop]).clip(0) / _HALF_LIFE_DAYS)
        first, second = fit(
            [Target(scaled), Target(zone.load / size, weights)],
            groups,
            log_smoothing=smoothing[nearest(searched, len(groups))],
            huber=_HUBER,
        )
        days = zone.days_known(stop)
        baseline = cls(first, second, size, bend, since, unit=1.0, days=days, moments={})
        usual = baseline.usual(zone)
        inputs = {"usual": usual.load, "weather": usual.weather}
        inputs |= {f"given {name}": zone.columns[name] for name in zone.covariates}
        if zone.temperature is not None:
            inputs["temperature"] = zone.derived["temperature"]
        moments = {name: [v[rows].mean(), v[rows].std()] for name, v in inputs.items()}
        unit = _usual_change(usual.surprise[:stop], axis.per_day, scaled[rows].std(), bend)
        baseline = replace(baseline, unit=unit, moments=moments)
        return baseline, usual._replace(surprise=usual.surprise / unit)

    def usual(self, zone: Zone) -> Usual:
        design, size = self.first.design, len(zone.load)
        is_weather = np.array(
            [
                any(v.startswith("temp") or v in zone.covariates for v in block.term.variables)
                for block in design.blocks
            ],
            bool,
        )
        in_weather = np.repeat(is_weather, [block.width for block in design.blocks])
        out = np.zeros((size, 3))
        groups = zone.timing.by_slot(np.arange(size) >= self.since)
        for rows, slot in zip(groups, self.first.nearest_fitted(), strict=True):
            first, second = self.first.coefficients[slot], self.second.coefficients[slot]
            levels = [
                self.first.intercepts[slot] - self.first.offsets[slot].sum(),
                -self.first.offsets[slot][is_weather].sum(),
                self.second.intercepts[slot] - self.second.offsets[slot].sum(),
            ]
            parts = np.column_stack([first, first * in_weather, second])
            out[rows] = design.matrix(zone.columns, rows).T @ parts + levels
        load, weather, second = out.T.copy()
        surprise = (self.scaled(zone.load) - load) / self.unit
        surprise[: self.since] = np.nan
        return Usual(load, weather, self.scaled(second * self.size), surprise)


def _usual_change(surprise: Floats, per_day: int, spread: float, bend: float) -> float:
    changes = np.abs(surprise[per_day:] - surprise[:-per_day])
    changes = changes[~np.isnan(changes)]
    # A model fitted on a few days leaves errors far smaller than those to come.
    floor = spread * max(1e-3, min(0.25, 3 * per_day / (len(changes) + 1)))
    return float(max(1.35 * changes.mean() if len(changes) else 0, floor, 1e-5 * min(bend, 1)))
