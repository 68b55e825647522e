"""A zone's usual load, given the calendar and the weather."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.forecast.models.additive.design import Columns, DesignMatrix
from halfseen.forecast.models.additive.fitting import AdditiveFit, Target, fit_groups, nearest
from halfseen.forecast.models.terms import YEAR_DAYS, zone_design
from halfseen.forecast.series.zone import Zone

_DAILY_CORRELATION = 0.5  # of the errors; allowing for it keeps a passing shift out of the effects
_HALF_LIFE_DAYS = 730  # of a day's weight in the second model
_HUBER = 1.5  # mean errors, beyond which a row counts for less
_SEARCHED_SLOTS = 6
_SETTLED_YEARS = 3
_MOST_ROWS = 75_000  # that a fit takes, unless that is under three years
_AS_LOGARITHM, _AS_LINE = 10.0, 0.05  # values of `bend`
_FAR_FROM_ZERO = 0.15  # of its mean: a load that stays above this can be taken in logarithms


class Fitted(NamedTuple):
    """Along the whole axis, on the baseline's scale."""

    load: Floats
    weather: Floats  # the part of `load` that is due to temperature and covariates
    second: Floats  # the second model's `load`

    def until(self, stop: int) -> "Fitted":
        return Fitted(*(values[:stop] for values in self))


class Usual(NamedTuple):
    """The last two are in units of a residual's usual change over a day."""

    expected: Fitted  # from the weather as it was forecast
    observed: Fitted  # from the weather that came
    error: Floats  # the load minus `expected`: what the experts have to forecast
    residual: Floats  # the load minus `observed`: what they remember

    def until(self, stop: int) -> "Usual":
        fitted = self.expected.until(stop), self.observed.until(stop)
        return Usual(*fitted, self.error[:stop], self.residual[:stop])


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
    def fit(
        cls, zone: Zone, stop: int, formula: str | None, last: "Baseline | None"
    ) -> tuple[Self, Usual]:
        """From the loads before `stop`. The `last` fit may lend its smoothing."""
        timing, axis = zone.timing, zone.timing.axis
        known = ~np.isnan(zone.load[:stop])
        window = int(np.clip(_MOST_ROWS // axis.per_day, 3 * YEAR_DAYS, 8 * 366)) * axis.per_day
        since = max(int(np.flatnonzero(known)[-1]) - window, 0)
        known[:since] = False
        rows, groups = np.flatnonzero(known), timing.by_slot(known)
        design = zone_design(zone, rows, formula, thesis=False)
        size = float(np.abs(zone.load[rows]).mean()) or 1.0
        is_far_from_zero = np.quantile(zone.load[rows], 0.005) > _FAR_FROM_ZERO * size
        bend = _AS_LOGARITHM if is_far_from_zero else _AS_LINE
        carried = np.zeros(stop)
        for group in groups:
            carried[group[1:]] = _DAILY_CORRELATION ** np.maximum(np.diff(axis.day[group]), 1)
        scaled = np.arcsinh(bend * zone.load / size)

        fit = partial(fit_groups, design, zone.observed_columns, carried=carried)
        days = zone.days_known(stop)
        if last and last.bend == bend and last._smoothing_serves(design, days):
            smoothing = last.first.log_smoothing[last.first.nearest_fitted()]
        else:
            # Neighbouring times of day need much the same smoothing, so only a few are searched.
            filled = np.flatnonzero([len(group) for group in groups])
            searched = filled[:: -(-len(filled) // _SEARCHED_SLOTS)]
            found = fit([Target(scaled)], [groups[slot] for slot in searched], tolerance=0.3)[0]
            smoothing = found.log_smoothing[nearest(searched, len(groups))]
        weights = 0.5 ** ((axis.day[rows[-1]] - axis.day[:stop]).clip(0) / _HALF_LIFE_DAYS)
        first, second = fit(
            [Target(scaled), Target(zone.load / size, weights)],
            groups,
            log_smoothing=smoothing,
            huber=_HUBER,
        )
        baseline = cls(first, second, size, bend, since, unit=1.0, days=days, moments={})
        usual = baseline.usual(zone)
        inputs = {"usual": usual.observed.load, "weather": usual.observed.weather}
        inputs |= {f"given {name}": given.observed for name, given in zone.covariates.items()}
        if zone.temperature is not None:
            inputs["temperature"] = zone.temperature.observed
        moments = {name: [v[rows].mean(), v[rows].std()] for name, v in inputs.items()}
        unit = _usual_change(usual.residual[:stop], axis.per_day, scaled[rows].std(), bend)
        baseline = replace(baseline, unit=unit, moments=moments)
        return baseline, usual._replace(error=usual.error / unit, residual=usual.residual / unit)

    def _smoothing_serves(self, design: DesignMatrix, days: int) -> bool:
        """With years of history, the best smoothing moves slowly: once a year is enough."""
        own = self.first.design
        is_alike = own.names == design.names and own.penalties.shape == design.penalties.shape
        return is_alike and days // YEAR_DAYS == self.days // YEAR_DAYS >= _SETTLED_YEARS

    def usual(self, zone: Zone) -> Usual:
        observed = self._fitted(zone, zone.observed_columns)
        expected = self._fitted(zone, zone.columns) if zone.has_forecasts else observed
        load = self.scaled(zone.load)
        load[: self.since] = np.nan
        error, residual = ((load - fitted.load) / self.unit for fitted in (expected, observed))
        return Usual(expected, observed, error, residual)

    def _fitted(self, zone: Zone, columns: Columns) -> Fitted:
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
            out[rows] = design.matrix(columns, rows).T @ parts + levels
        load, weather, second = out.T.copy()
        return Fitted(load, weather, self.scaled(second * self.size))


def _usual_change(residual: Floats, per_day: int, spread: float, bend: float) -> float:
    changes = np.abs(residual[per_day:] - residual[:-per_day])
    changes = changes[~np.isnan(changes)]
    # A model fitted on a few days leaves errors far smaller than those to come.
    floor = spread * max(1e-3, min(0.25, 3 * per_day / (len(changes) + 1)))
    return float(max(1.35 * changes.mean() if len(changes) else 0, floor, 1e-5 * min(bend, 1)))
