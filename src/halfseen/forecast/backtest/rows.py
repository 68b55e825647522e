"""A run's arrays as rows of a frame: one for each chosen zone and time."""

from functools import cached_property

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Mask
from halfseen.forecast.backtest.rolling import Run
from halfseen.forecast.backtest.scores import quantile_name
from halfseen.forecast.series.filters import interpolated
from halfseen.forecast.series.hierarchy import TOTAL


def with_added_sums(run: Run, wanted: Mask) -> Mask:
    """The rows to give, from those that the table's own zones ask for."""
    panel, plan = run.state.panel, run.state.plan
    count, size = len(wanted), len(panel.axis)
    out = np.pad(wanted, [(0, len(run.zones) - count), (0, size - wanted.shape[1])])
    is_open = np.pad(run.is_open, [(0, 0), (plan.origin, 0)], constant_values=True)
    out &= is_open
    # The blanks that end a stopped zone's column are not gaps to fill.
    is_read_later = np.logical_or.accumulate(~np.isnan(panel.load[:, ::-1]), axis=1)[:, ::-1]
    has_stopped = ~run.is_open[:count, -1:]
    out[:count, : plan.origin] &= (is_read_later | ~has_stopped)[:, : plan.origin]
    scored = out.copy()
    scored[:count] &= ~np.isnan(panel.load)
    for zone, parts, _ in plan.hierarchy.sums:
        if zone >= count:
            # A gap in one part is no reason to forecast the sum, nor to skip it in a backtest.
            scored[zone] = scored[parts].any(axis=0)
            all_ask = (out[parts] | ~is_open[parts]).all(axis=0) & is_open[zone]
            out[zone] = all_ask | scored[zone]
    return out


class Rows:
    def __init__(self, run: Run, levels: list[float]) -> None:
        self.run, self.levels, self.axis = run, levels, run.state.panel.axis
        self.origin = run.state.plan.origin

    @cached_property
    def forecast_cells(self) -> Mask:
        """(zone, time): where a true forecast was made."""
        return np.pad(self.run.is_open, [(0, 0), (self.origin, 0)])

    @cached_property
    def _values(self) -> Floats:
        """The forecast and then each quantile, by zone and time from the origin."""
        return np.concatenate([self.run.forecast[None], self.run.quantiles(self.levels)])

    def of(self, chosen: Mask, **flags: Mask) -> pl.DataFrame:
        """In order of time, with all that scores need. `flags` become more columns."""
        run, hierarchy, axis = self.run, self.run.state.plan.hierarchy, self.axis
        sources, names = np.arange(len(run.zones)), [zone.name for zone in run.zones]
        if hierarchy.repeated:
            sources, names = np.append(sources, hierarchy.total), [*names, TOTAL]
        times, labels = np.nonzero(chosen[sources].T)
        zones, early = sources[labels], times < self.origin
        values = self._values[:, zones, (times - self.origin).clip(0)]
        if early.any():
            reach = self._usual_reach()[:, zones[early]]
            values[:, early] = self._filled_gaps(set(zones[early]))[zones, times][early] + reach
        timing = run.zones[0].timing
        week_before = timing.days_before(times, 7 * timing.lag_weeks)
        actual = np.array([zone.actual for zone in run.zones])
        holidays = np.array([zone.calendar["holiday"] > 0 for zone in run.zones])
        columns = {
            "time": axis.times(times),
            "zone": pl.Series(names)[labels],
            **dict(zip(["forecast", *map(quantile_name, self.levels)], values, strict=True)),
            "actual": actual[zones, times],
            "naive": actual[zones, week_before],
            "date": pl.Series(axis.day[times]).cast(pl.Date),
            "hour": axis.local[times] % 86_400 // 3600,
            "holiday": holidays[zones, times],
            **{name: flag[zones, times] for name, flag in flags.items()},
        }
        return pl.DataFrame(columns).fill_nan(None)

    def _usual_reach(self) -> Floats:
        """(value, zone): each quantile's usual distance from the forecast, if the zone had any."""
        reach = np.full(self._values.shape[:2], np.nan)
        reach[0] = 0
        for zone, is_open in enumerate(self.run.is_open):
            if is_open.any():
                distances = self._values[:, zone, is_open] - self.run.forecast[zone, is_open]
                reach[:, zone] = np.nanmedian(distances, axis=1)
        return reach

    def explained(self, index: int) -> tuple[Floats, Floats]:
        """The latest additive model's predictions and effects, on the zone's latest level."""
        zone, model = self.run.zones[index], self.run.state.engine.model(index)
        everything = np.arange(len(zone.load))
        predictions, effects = model.fit.explain(zone.columns, everything, self.axis.slot)
        size = model.size * (zone.scale[-1] or 1)
        return predictions * size, effects * size

    def _filled_gaps(self, needed: set[int]) -> Floats:
        """Blanks older than any trial forecast: the model, joined to the loads on both sides."""
        zones = self.run.zones
        estimates = np.array([zone.load * zone.scale for zone in zones])
        for index in needed:
            zone = zones[index]
            usual = self.explained(index)[0] / (zone.scale[-1] or 1)
            usual += interpolated(zone.load - usual, self.axis.per_day)
            estimates[index] = (usual if np.nanmin(zone.load) < 0 else usual.clip(0)) * zone.scale
        for index, parts, is_exact in self.run.state.plan.hierarchy.sums:
            if is_exact and index in needed:
                summed = estimates[parts].sum(axis=0)
                estimates[index] = np.where(np.isnan(summed), estimates[index], summed)
        return estimates
