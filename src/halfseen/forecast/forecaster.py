"""The estimator behind `halfseen forecast`."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.forecast.backtest import request
from halfseen.forecast.backtest.result import Forecast
from halfseen.forecast.backtest.rolling import Run, State, roll
from halfseen.forecast.backtest.rows import with_added_sums
from halfseen.forecast.io.layout import Layout
from halfseen.forecast.io.sources import Read, open_table, read_first, read_later
from halfseen.forecast.models.regressor import r_squared
from halfseen.forecast.saving import reading, writing
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.preparing import prepare
from halfseen.forecast.settings import Settings
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable, ResultTable


@dataclass(kw_only=True, eq=False)
class Forecaster(Settings, Reportable):
    """Forecasts of load for each zone and their total, with quantiles.

    Tables are paths, or pandas or polars frames. Columns named time, zone, load, temperature and
    holiday are found unaided. A column NAME_forecast stands in for NAME after the cut-off.

    Parameters
    ----------
    time : str or list of str, optional
        The column of times, or two as DATE,TIME.
    zone : str, optional
        The column that names each row's zone.
    target : str or list of str, optional
        The column of loads, or one for each zone as A,B,C.
    temperature : str or list of str, optional
        The column of temperatures, or one for each column of loads.
    stations : str or list of str, optional
        The temperatures of several weather stations, as A,B,C. Each zone learns its own mix.
    weather : path or frame, optional
        A table of weather by time, with a column or rows for each station. It may hold covariates.
    holiday : str, optional
        The column that marks holidays.
    covariates : str or list of str, optional
        More inputs, such as wind and sun, as A,B,C. Each must be known for the rows to forecast.
    experts : str or list of str, optional
        Columns with other forecasts of the load, such as a vendor's, which join the blend.
    total : str, optional
        The zone that is the total of the others. Without it, a zone `total` is added.
    hierarchy : path, frame or dict, optional
        A table of each zone and its parent. Without it, sums are recognised from the loads.
    timezone : str, optional
        The zone of the local clock, such as Europe/Paris.
    country : str, optional
        Use this country's public holidays: FR, US, DE-BY.
    hour_ending : bool, optional
        Whether times label the end or the start of their interval. Default: read from the table.
    issue_at : str, optional
        Forecast each day at this time on the day before, such as 08:00, from earlier rows only.
    lead : str or float
        Or else a forecast only uses loads at least this much older: 24h (the default), 90min, 2d.
    quantiles : str or list of float, optional
        The quantiles to give, such as 0.1,0.5,0.9. Default: 0.05,0.95.
    peaks : bool
        Give each day's peak and its time, with their errors, in place of every forecast.
    method : {"auto", "thesis", "additive"}
        auto (the default) is the most accurate; thesis, the published recipe; additive, its base.
    terms : str, optional
        The additive model, such as "factor(weekday) + s(temperature, k=8)".
    scheme : {"scaled", "unscaled", "disaggregated", "vectorial", "median"}
        For the thesis's recipe: how the zones' experts give the total. Default: scaled.
    change_from : str or date, optional
        For the thesis's recipe: the day on which habits changed.
    lasso : bool
        For the thesis's recipe: add forests on inputs that the lasso selects each week.
    boruta : bool
        For the thesis's recipe: add a forest on inputs that Boruta selects each week.
    transfer : bool
        For the thesis's recipe: give a sum's forest the effects that its parts' models find.
    random_state : int
        The same seed gives the same forecasts.
    sep, sheet, skip, header, row_labels, types, decimal, time_format, date_order : optional
        How to read the table of loads, as in `halfseen.tables.read_table`.

    Examples
    --------
    >>> loads = hs.forecast.example_load(days=30, zones=1, per_day=4)
    >>> model = hs.Forecaster(issue_at="08:00", quantiles=[0.1, 0.9]).fit(loads[:-6])
    >>> model.predict(loads[-4:].drop("load")).columns
    ['time', 'zone', 'forecast', 'q10', 'q90', 'actual']
    """

    def fit(self, history: Any, y: None = None) -> Self:
        """Learn from every load in a table.

        Parameters
        ----------
        history : path or frame
            At least 14 days of loads.
        y : None
            Not used: the loads are in the table.

        Returns
        -------
        self
        """
        panel, layout, _ = self._read(history)
        self._advance(self._start(panel.remembering(panel), layout), layout, is_asked=False)
        return self

    def update(self, table: Any) -> Self:
        """Add newer rows, or corrected ones, without starting again.

        Parameters
        ----------
        table : path or frame
            Its values replace the model's, and a blank load withdraws a reading. The weather of
            rows past the last load is kept as a forecast.

        Returns
        -------
        self
        """
        self._advance(*self._joined(self._later(table, is_kept=True)), is_asked=False)
        return self

    def predict(self, table: Any) -> pl.DataFrame:
        """Forecast every row of a table. The model stays as it was.

        Parameters
        ----------
        table : path or frame
            The rows to forecast, with their weather. Any loads in it serve its later rows.

        Returns
        -------
        polars.DataFrame
            `time`, `zone`, `forecast`, the quantiles and `actual`; or with `peaks`, the peaks.
        """
        return self._asked_table(self._predicted(table))

    def score(self, table: Any, y: None = None) -> float:
        """Measure the R² of the total's forecasts on later rows.

        Parameters
        ----------
        table : path or frame
            Rows that follow the history, with their loads.
        y : None
            Not used: the loads are in the table.

        Returns
        -------
        float
        """
        result = self._predicted(table)
        rows = result.table.filter(zone=result.total)
        return r_squared(rows["actual"].to_numpy(), rows["forecast"].to_numpy())

    def backtest(self, table: Any, start: str | date) -> ResultTable:
        """Fit on the rows before a date, then forecast and learn day by day.

        Parameters
        ----------
        table : path or frame
            The whole history.
        start : str or date
            The first day to forecast.

        Returns
        -------
        polars.DataFrame
            As `predict` gives. It also has `summary`, `plot()` and `report(path)`.
        """
        result = self.forecast(table, backtest_from=str(start))
        return ResultTable(self._asked_table(result), result)

    def forecast(
        self, table: Any, *, backtest_from: str | date | None = None, resume: bool = False
    ) -> Forecast:
        """Fit, and forecast the rows whose load is blank: what the command does.

        Parameters
        ----------
        table : path or frame
            Loads over time.
        backtest_from : str or date, optional
            Forecast every row from this date on, day by day, and compare with the loads.
        resume : bool
            Update the fitted model with the table, in place of a new fit.

        Returns
        -------
        Forecast
        """
        if resume and backtest_from:
            raise InputError("A backtest starts from scratch: leave out the saved model.")
        if resume:
            state, layout = self._joined(self._later(table, is_kept=True))
            panel = state.panel
        else:
            panel, layout, _ = self._read(table)
            panel = panel.remembering(panel)
        request.check_horizon(panel)
        if backtest_from is None:
            schedule = state.plan.schedule if resume else self._schedule(panel.axis)
            panel = request.with_rows_to_forecast(panel, schedule)
            first, wanted = None, request.blank_rows(panel)
        else:
            first = request.position_of(
                backtest_from, panel.axis, "backtest_from", layout.date_order
            )
            wanted = panel.listed & (np.arange(len(panel.axis)) >= first)
        state = replace(state, panel=panel) if resume else self._start(panel, layout, first)
        return self._result(self._advance(state, layout, is_asked=True), wanted)

    def save(self, path: str | Path) -> None:
        """Write the model and its history to one file, which later releases open.

        Parameters
        ----------
        path : str or Path
            The file, usually ending in .npz. It is replaced whole or not at all.
        """
        self._require_fitted()
        settings = self._saved_settings() | {"hierarchy": self._parents()}
        writing.save(path, settings, self.layout_, self.state_)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a saved model.

        Parameters
        ----------
        path : str or Path
            A file that `save` wrote, in this release or an earlier one.

        Returns
        -------
        Forecaster
        """
        settings, layout, state = reading.load(path)
        model = cls().set_params(**settings)
        model.layout_, model.state_ = layout, state
        return model

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts of the model, with the scores of its forecasts so far."""
        return self._so_far().summary

    def _page(self) -> Page:
        return self._so_far()._page()

    def _so_far(self) -> Forecast:
        self._require_fitted()
        state = self.state_
        run = roll(state, prepare(state.panel, state.plan))
        return self._result(run, np.zeros_like(state.panel.listed))

    def _parents(self) -> dict[str, str] | None:
        """The hierarchy that was given, as the model holds it: its file may be gone."""
        if self.hierarchy is None:
            return None
        found = self.state_.plan.hierarchy
        names = [*self.state_.panel.zones, *found.added]
        return {names[part]: names[each.zone] for each in found.sums for part in each.parts}

    def _read(self, table: Any) -> Read:
        self._check()
        layout = self._layout()
        return read_first(open_table(table, layout, self._reading()), self.weather, layout)

    def _later(self, table: Any, is_kept: bool) -> Read:
        self._require_fitted()
        layout = replace(self.layout_, date_order=self.date_order or self.layout_.date_order)
        opened, zones = open_table(table, layout, self._reading()), self.state_.panel.zones
        later = read_later(opened, self.weather, layout, zones, is_kept)
        return later._replace(layout=replace(self.layout_, step=later.layout.step))

    def _joined(self, later: Read) -> tuple[State, Layout]:
        history, step = self.state_.panel, later.panel.axis.step
        if is_finer := step < history.axis.step:
            note(f"Readings now come every {step // 60} minutes, so the model is fitted again.")
            history = history.refined(step)
        panel = history.joined(later.panel, later.with_loads)
        panel = panel.remembering(later.panel, self.state_.plan.schedule.lead)
        if is_finer:
            return self._start(panel, later.layout), later.layout
        return replace(self.state_, panel=panel), later.layout

    def _predicted(self, table: Any) -> Forecast:
        later = self._later(table, is_kept=False)
        axis, origin = self.state_.panel.axis, self.state_.plan.origin
        if later.panel.axis.seconds[0] < axis.seconds[origin]:
            raise InputError(
                f"The row at {later.panel.axis.label(0)} is older than this model's first "
                f"forecast, at {axis.label(origin)}. To forecast the past, use `backtest`."
            )
        state = self._joined(later._replace(with_loads=[]))[0]
        request.check_horizon(state.panel)
        return self._result(_rolled(state, is_asked=True), state.panel.listed)

    def _start(self, panel: Panel, layout: Layout, first: int | None = None) -> State:
        start = self._schedule(panel.axis).first_forecast(panel.axis, panel.known_until)
        return self._first_state(panel, layout, start if first is None else min(first, start))

    def _advance(self, state: State, layout: Layout, is_asked: bool) -> Run:
        run = _rolled(state, is_asked)
        self.state_: State = run.state
        self.layout_: Layout = layout
        return run

    def _result(self, run: Run, wanted: Mask) -> Forecast:
        levels = request.quantile_levels(self.quantiles)
        return Forecast(run, with_added_sums(run, wanted), levels, self.method)

    def _asked_table(self, result: Forecast) -> pl.DataFrame:
        return result.peaks() if self.peaks else result.table


def _rolled(state: State, is_asked: bool) -> Run:
    """`is_asked` says whether the rows past the last load are to be forecast, or only kept."""
    panel, plan = state.panel, state.plan
    # Up to the next forecast to issue, so that the models for the days to come are fitted now.
    upcoming = plan.schedule.first_forecast(panel.axis, panel.known_until)
    if upcoming >= len(panel.axis):
        panel = panel.spanning(0, upcoming + 1)
    prepared = prepare(panel, plan)
    if is_asked:
        request.check_inputs(prepared, panel.axis)
    request.note_findings(panel, prepared)
    return roll(replace(state, panel=panel), prepared)
