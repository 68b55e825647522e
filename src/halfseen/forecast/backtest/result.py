"""Forecasts as tables: the rows that were asked for, their scores, effects and weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Mask
from halfseen.core.errors import InputError, listing
from halfseen.forecast.backtest.rolling import Run
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.filters import interpolated
from halfseen.forecast.series.hierarchy import TOTAL
from halfseen.tables.table import fold

_VALUES = ("forecast", "q05", "q95", "actual")


@dataclass(frozen=True)
class Forecast:
    """What one run found. A `zone` argument defaults to the total."""

    run: Run
    wanted: Mask  # (zone, time): the rows of `table`

    @property
    def zones(self) -> list[str]:
        return [zone.name for zone in self.run.zones]

    @property
    def axis(self) -> Axis:
        return self.run.state.panel.axis

    @property
    def total(self) -> str:
        return self.zones[self.run.state.plan.hierarchy.total]

    @cached_property
    def table(self) -> pl.DataFrame:
        """time, zone, forecast, q05, q95 and actual, in order of time."""
        return self._rows(self.wanted)

    @cached_property
    def checked(self) -> pl.DataFrame:
        """The rows of `table` that have a load or, if none has, the trial forecasts before them."""
        known = ~np.isnan([zone.actual for zone in self.run.zones])
        known[:, : self.run.state.plan.origin] = False
        return self._rows(known & self.wanted if self.is_backtest else known).drop_nulls()

    @property
    def is_backtest(self) -> bool:
        return bool(self.table["actual"].count())

    def ahead(self, zone: str | None = None) -> pl.DataFrame:
        """One zone's rows of `table` that come after the last load."""
        wanted, index = np.zeros_like(self.wanted), self._index(zone)
        end = self.run.state.panel.known_until
        wanted[index, end:] = self.wanted[index, end:]
        return self._rows(wanted).filter(pl.col("zone") == self.zones[index])

    def scores(self) -> pl.DataFrame:
        """For each zone, the errors of `checked` and how often its 90% interval held the load."""
        scores = self.checked.group_by("zone").agg(_score_columns())
        return scores.sort(pl.col("zone").cast(pl.Enum(list(dict.fromkeys([*self.zones, TOTAL])))))

    def weekly_scores(self, zone: str | None = None) -> pl.DataFrame:
        rows = self.checked.filter(pl.col("zone") == self.zones[self._index(zone)])
        week = pl.col("time").cast(pl.Date).dt.truncate("1w").alias("week")
        return rows.group_by(week, maintain_order=True).agg(_score_columns())

    def weights(self, zone: str | None = None) -> pl.DataFrame:
        """The weight of each expert at each time, trial forecasts included."""
        run = self.run
        times = self.axis.times(np.arange(run.state.plan.origin, self.wanted.shape[1]))
        columns = zip(run.experts, run.weights[self._index(zone)].T, strict=True)
        return pl.DataFrame({"time": times} | dict(columns))

    def inputs(self, zone: str | None = None) -> pl.DataFrame:
        """The load and every column that `terms` may name, at each time."""
        found = self.run.zones[self._index(zone)]
        axis = self.axis
        first = {"time": axis.times(np.arange(len(axis))), "load": found.actual}
        hours = {"hour": axis.local % 86_400 / 3600}
        return pl.DataFrame(first | hours | found.columns | first).fill_nan(None)

    def effects(self, zone: str | None = None) -> pl.DataFrame:
        """The latest additive model's `intercept` and terms at each time, in the load's units."""
        index = self._index(zone)
        predictions, effects = self._explained(index)
        names = self.run.state.engine.model(index).fit.design.names
        times = self.axis.times(np.arange(len(predictions)))
        first = {"time": times, "intercept": predictions - effects.sum(axis=1)}
        renamed = (f"effect of {name}" if name in first else name for name in names)
        return pl.DataFrame(first | dict(zip(renamed, effects.T, strict=True)))

    def term_variables(self, zone: str | None = None) -> list[tuple[str, ...]]:
        """The variables of each term in `effects`."""
        design = self.run.state.engine.model(self._index(zone)).fit.design
        return [block.term.variables for block in design.blocks]

    def summary(self) -> dict[str, Any]:
        state = self.run.state
        scores = self.scores()
        overall = scores.filter(pl.col("zone") == self.total).drop("zone", "rows").to_dicts()
        return {
            "zones": self.zones,
            "total": self.total,
            "adds_up": state.plan.hierarchy.adds_up,
            "step_minutes": self.axis.step // 60,
            "lead_hours": state.plan.lead * self.axis.step / 3600,
            "rows": self.table.height,
            "scored_on": "backtest" if self.is_backtest else "trial forecasts",
            **(overall[0] if overall else {}),
            "scores": scores.to_dicts(),
            "weights": self.weights().drop("time").row(-1, named=True),
        }

    def _index(self, zone: str | None) -> int:
        names = self.zones
        if zone is None or (zone == TOTAL and zone not in names):
            return names.index(self.total)
        for same in (str, fold):
            if same(zone) in (spelt := [same(name) for name in names]):
                return spelt.index(same(zone))
        raise InputError(f"There is no zone {zone!r}. There are {listing(names)}.")

    def _explained(self, index: int) -> tuple[Floats, Floats]:
        zone, model = self.run.zones[index], self.run.state.engine.model(index)
        predictions, effects = model.fit.explain(
            zone.columns, np.arange(len(zone.load)), self.axis.slot
        )
        return predictions * model.size, effects * model.size

    def _rows(self, wanted: Mask) -> pl.DataFrame:
        run, plan = self.run, self.run.state.plan
        values = np.full((4, *wanted.shape), np.nan)
        values[:3, :, plan.origin :] = run.forecast, run.low, run.high
        values[3] = [zone.actual for zone in run.zones]
        if (early := wanted[:, : plan.origin]).any():
            values[:3, :, : plan.origin] = self._filled_gaps(np.asarray(early.any(axis=1)))
        sources = np.arange(len(run.zones))
        names = self.zones
        if plan.hierarchy.repeated:
            sources, names = np.append(sources, plan.hierarchy.total), [*names, TOTAL]
        times, zones = np.nonzero(wanted[sources].T)
        labels = {"time": self.axis.times(times), "zone": pl.Series(names)[zones]}
        columns = dict(zip(_VALUES, values[:, sources[zones], times], strict=True))
        return pl.DataFrame(labels | columns).fill_nan(None)

    def _filled_gaps(self, needed: Mask) -> Floats:
        """Blanks older than any trial forecast: the model, joined to the loads on both sides."""
        run, plan = self.run, self.run.state.plan
        estimates = np.array([zone.load for zone in run.zones])
        for index in np.flatnonzero(needed):
            usual = self._explained(int(index))[0]
            usual += interpolated(estimates[index] - usual, self.axis.per_day)
            known = estimates[index]
            estimates[index] = usual if np.nanmin(known) < 0 else usual.clip(0)
        if plan.hierarchy.adds_up and needed[total := plan.hierarchy.total]:
            summed = estimates[plan.hierarchy.members].sum(axis=0)
            estimates[total] = np.where(np.isnan(summed), estimates[total], summed)
        reach = np.nanmedian([0 * run.low, run.low - run.forecast, run.high - run.forecast], axis=2)
        return np.asarray(estimates[:, : plan.origin] + reach[..., None])


def _score_columns() -> list[pl.Expr]:
    actual = pl.col("actual")
    error = (pl.col("forecast") - actual).abs()
    return [
        pl.len().alias("rows"),
        (100 * error / actual.abs()).filter(actual != 0).mean().alias("mape"),
        error.mean().alias("mae"),
        (error**2).mean().sqrt().alias("rmse"),
        actual.is_between("q05", "q95").mean().alias("coverage"),
    ]
