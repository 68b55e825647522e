"""Forecasts as tables: the rows that were asked for, their scores, effects and weights."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.forecast.backtest import describing
from halfseen.forecast.backtest.report import Findings, forecast_page
from halfseen.forecast.backtest.request import INTERVAL, position_of
from halfseen.forecast.backtest.rolling import Run
from halfseen.forecast.backtest.rows import Rows
from halfseen.forecast.backtest.scores import daily_peaks, peak_scores, quantile_name, score_columns
from halfseen.forecast.models.thesis.engine import Thesis
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.hierarchy import TOTAL
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable
from halfseen.tables.cells import fold


@dataclass(frozen=True, repr=False)
class Forecast(Reportable):
    """What one run of a `Forecaster` found.

    Attributes
    ----------
    table : polars.DataFrame
        `time`, `zone`, `forecast`, a column for each quantile, and `actual`, in order of time.
    zones : list of str
        Every zone, with the sums that were added.
    total : str
        The zone that holds all others.

    Examples
    --------
    >>> loads = hs.forecast.example_load(days=30, zones=2, per_day=4)
    >>> result = hs.Forecaster().forecast(loads, backtest_from="2023-01-28")
    >>> result.scores()["zone"].to_list()
    ['zone_1', 'zone_2', 'total']
    """

    _run: Run
    _wanted: Mask  # (zone, time): the rows of `table`
    _levels: list[float]
    _method: str

    def __repr__(self) -> str:
        return f"<Forecast of {listing(self.zones, 4)}: {self.table.height:,} rows>"

    @property
    def zones(self) -> list[str]:
        return [zone.name for zone in self._run.zones]

    @property
    def axis(self) -> Axis:
        return self._run.state.panel.axis

    @property
    def total(self) -> str:
        return self.zones[self._run.state.plan.hierarchy.total]

    @cached_property
    def table(self) -> pl.DataFrame:
        quantiles = map(quantile_name, self._levels)
        return self._rows.of(self._wanted).select("time", "zone", "forecast", *quantiles, "actual")

    @property
    def is_backtest(self) -> bool:
        return bool(self.table["actual"].count())

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self._run, sorted({*self._levels, *INTERVAL}))

    @cached_property
    def _checked(self) -> pl.DataFrame:
        """The rows of `table` that have a load or, if none has, the trial forecasts before them."""
        chosen = self._wanted if self.is_backtest else self._rows.forecast_cells
        chosen = chosen & self._rows.forecast_cells
        return self._rows.of(chosen).drop_nulls(["forecast", "actual"])

    def ahead(self, zone: str | None = None) -> pl.DataFrame:
        """Get one zone's rows of `table` that come after the last load.

        Parameters
        ----------
        zone : str, optional
            By default, the total.

        Returns
        -------
        polars.DataFrame
        """
        return self._ahead(self._index(zone)).select(self.table.columns)

    def scores(self, by: str = "zone", zone: str | None = None) -> pl.DataFrame:
        """Score the backtest or, if there is none, the trial forecasts of the last weeks.

        Parameters
        ----------
        by : {"zone", "week", "hour", "holiday"}
            What each row of scores is for.
        zone : str, optional
            The zone to score by week, hour or holiday. By default, the total.

        Returns
        -------
        polars.DataFrame
            `mape`, which is null where loads come near zero; `mae`; `rmse`; `coverage` of the 90%
            interval; `scaled_error`, the MAE in % of the mean load; `bias`; the mean `pinball`
            loss of the quantiles; and `naive_mae`, that of repeating the week before.
        """
        columns = score_columns(self._levels)
        if by == "zone":
            order = pl.col("zone").cast(pl.Enum(list(dict.fromkeys([*self.zones, TOTAL]))))
            return self._checked.group_by("zone").agg(columns).sort(order)
        keys = {name: pl.col(name) for name in ("hour", "holiday")}
        keys["week"] = pl.col("date").dt.truncate("1w")
        if by not in keys:
            raise InputError(f"Scores go by {listing(['zone', *keys])}, not by {by!r}.")
        rows = self._checked.filter(zone=self.zones[self._index(zone)])
        return rows.group_by(keys[by].alias(by)).agg(columns).sort(by)

    def weekly_scores(self, zone: str | None = None) -> pl.DataFrame:
        """Score one zone week by week, as `scores` does.

        Parameters
        ----------
        zone : str, optional
            By default, the total.

        Returns
        -------
        polars.DataFrame
        """
        return self.scores("week", zone)

    def peaks(self) -> pl.DataFrame:
        """Forecast the peak of each day of `table`, in each zone.

        Returns
        -------
        polars.DataFrame
            `date`, `zone`, the `peak` and its `time`; and once the day is over, `actual_peak`,
            `actual_time`, and the forecast's `error` and `error_hours`.
        """
        return self._peaks(self._wanted)

    def repairs(self) -> pl.DataFrame:
        """List the readings that were not taken at their word.

        Returns
        -------
        polars.DataFrame
            For each run of such readings: the `repair`, its `zone` or station, the `first` and
            `last` times, and the number of `readings`.
        """
        return describing.repair_table(self._run.repairs, self.axis)

    def station_weights(self) -> pl.DataFrame:
        """Get the share of each weather station in each zone's temperature.

        Returns
        -------
        polars.DataFrame
            `zone`, `station` and `weight`. It is empty if there are no stations.
        """
        panel, weights = self._run.state.panel, self._run.state.plan.station_weights
        rows = [
            (zone, station, weights[z, s])
            for z, zone in enumerate(panel.zones)
            for s, station in enumerate(panel.stations)
            if weights is not None
        ]
        return pl.DataFrame(rows, {"zone": str, "station": str, "weight": float}, orient="row")

    def weights(self, zone: str | None = None) -> pl.DataFrame:
        """Get the weight of each expert at each time, trial forecasts included.

        Parameters
        ----------
        zone : str, optional
            By default, the total.

        Returns
        -------
        polars.DataFrame
        """
        run = self._run
        columns = {"time": self.axis.times(np.arange(run.state.plan.origin, len(self.axis)))}
        for name, weights in zip(run.experts, run.weights[self._index(zone)].T, strict=True):
            columns[f"given {name}" if name in columns else name] = pl.Series(weights)
        return pl.DataFrame(columns)

    def inputs(self, zone: str | None = None) -> pl.DataFrame:
        """Get the load and every column that `terms` may name, as each forecast knew them.

        Parameters
        ----------
        zone : str, optional
            By default, the total.

        Returns
        -------
        polars.DataFrame
        """
        found, axis = self._run.zones[self._index(zone)], self.axis
        first = {"time": axis.times(np.arange(len(axis))), "load": found.actual}
        hours = {"hour": axis.local % 86_400 / 3600}
        return pl.DataFrame(first | hours | found.columns | first).fill_nan(None)

    def effects(self, zone: str | None = None) -> pl.DataFrame:
        """Get the latest additive model's `intercept` and terms at each time, in the load's units.

        Parameters
        ----------
        zone : str, optional
            By default, the total.

        Returns
        -------
        polars.DataFrame
        """
        index = self._index(zone)
        predictions, effects = self._rows.explained(index)
        names = self._run.state.engine.model(index).fit.design.names
        times = self.axis.times(np.arange(len(predictions)))
        first = {"time": times, "intercept": predictions - effects.sum(axis=1)}
        renamed = (f"effect of {name}" if name in first else name for name in names)
        return pl.DataFrame(first | dict(zip(renamed, effects.T, strict=True)))

    def importance(
        self,
        zone: str | None = None,
        *,
        quantile: float = 0.5,
        common: bool = False,
        on: str | date | None = None,
    ) -> pl.DataFrame:
        """Measure what the forests of the thesis's recipe rely on, by shuffling each input.

        Parameters
        ----------
        zone : str, optional
            Whose individual forest to measure. By default, the total's.
        quantile : float
            The level of the pinball loss whose rise is measured.
        common : bool
            Measure the forest that all zones share.
        on : str or date, optional
            Measure the forests of this day. By default, the last ones.

        Returns
        -------
        polars.DataFrame
            `input` and `importance`, which adds up to 100, with the most important first.
        """
        state = self._run.state
        if not isinstance(state.engine, Thesis) or not state.engine.scheme:
            raise InputError(f"Only {option('method', 'thesis')} has forests.")
        at = len(self.axis)
        if on is not None:
            at = position_of(on, self.axis, "on", None) + self.axis.per_day - 1
        index = None if common else self._index(zone)
        shares = state.engine.importance(self._run.zones, state.plan, index, at, quantile)
        frame = pl.DataFrame({"input": list(shares), "importance": list(shares.values())})
        return frame.sort("importance", descending=True, maintain_order=True)

    @property
    def summary(self) -> dict[str, Any]:
        """The zones, what each forecast saw, the scores, and the repairs that were made."""
        plan, scores = self._run.state.plan, self.scores()
        overall = scores.filter(pl.col("zone") == self.total).drop("zone", "rows").to_dicts()
        last = int(np.flatnonzero(self._run.state.panel.listed.any(axis=0))[-1])
        lead, zones = plan.schedule.lead, self.zones
        repairs = self.repairs().group_by("repair", maintain_order=True).agg(pl.sum("readings"))
        return {
            "method": self._method,
            "zones": zones,
            "total": self.total,
            "adds_up": plan.hierarchy.adds_up,
            "parts": {zones[s.zone]: [zones[p] for p in s.parts] for s in plan.hierarchy.sums},
            "stopped": [zone.name for zone in self._run.zones if not zone.is_open[-1]],
            "step_minutes": self.axis.step // 60,
            "lead_hours": lead and lead * self.axis.step / 3600,
            "issue_at": plan.schedule.clock,
            "known": describing.what_was_known(self._run, self._scored_from),
            "quantiles": self._levels,
            "rows": self.table.height,
            "scored_on": "backtest" if self.is_backtest else "trial forecasts",
            **(overall[0] if overall else {}),
            "scores": scores.to_dicts(),
            "peaks": peak_scores(self._checked_peaks),
            "repairs": dict(repairs.iter_rows()),
            "stations": self.station_weights().filter(pl.col("weight") > 0).to_dicts(),
            "weights": self.weights().drop("time").row(max(last - plan.origin, 0), named=True),
        }

    def _page(self) -> Page:
        index, engine = self._index(None), self._run.state.engine
        blocks = engine.model(index).fit.design.blocks
        findings = Findings(
            self.summary,
            self.axis,
            ahead=self._ahead(index),
            checked=self._checked.filter(zone=self.total),
            scores={by: self.scores(by) for by in ("zone", "week", "hour", "holiday")},
            peaks=self._checked_peaks,
            repairs=self.repairs(),
            stations=self.station_weights(),
            weights=self.weights(),
            inputs=self.inputs(),
            effects=self.effects(),
            term_variables=[block.term.variables for block in blocks],
            covariates=list(self._run.zones[index].covariates),
            importance=self.importance() if self._method == "thesis" else None,
        )
        return forecast_page(findings)

    @property
    def _scored_from(self) -> int:
        origin = self._run.state.plan.origin
        return max(int(self._wanted.any(axis=0).argmax()), origin) if self.is_backtest else origin

    @cached_property
    def _checked_peaks(self) -> pl.DataFrame:
        chosen = np.zeros_like(self._wanted)
        chosen[self._index(None), self._scored_from :] = True
        return self._peaks(chosen).filter(zone=self.total).drop_nulls()

    def _peaks(self, wanted: Mask) -> pl.DataFrame:
        panel = self._run.state.panel
        occurs = wanted | ~np.isnan([zone.actual for zone in self._run.zones])
        occurs &= panel.listed.any(axis=0) | ~np.isnan(panel.load).all(axis=0)
        chosen = self._rows.forecast_cells & occurs & wanted.any(axis=1, keepdims=True)
        rows = self._rows.of(chosen, wanted=wanted)
        return daily_peaks(rows, int(self._run.zones[0].timing.lag_days.max()) + 1)

    def _ahead(self, index: int) -> pl.DataFrame:
        wanted, end = np.zeros_like(self._wanted), self._run.state.panel.known_until
        wanted[index, end:] = self._wanted[index, end:]
        return self._rows.of(wanted).filter(zone=self.zones[index])

    def _index(self, zone: str | None) -> int:
        names = self.zones
        if zone is None or (zone == TOTAL and zone not in names):
            return names.index(self.total)
        for same in (str, fold):
            if same(zone) in (spelt := [same(name) for name in names]):
                return spelt.index(same(zone))
        raise InputError(f"There is no zone {zone!r}. There are {listing(names)}.")
