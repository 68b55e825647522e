"""The estimator behind `halfseen forecast`."""

from dataclasses import dataclass, fields, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.estimator import Estimator
from halfseen.core.notes import note
from halfseen.core.storage import load_model, save_model
from halfseen.forecast import saving
from halfseen.forecast.backtest import request
from halfseen.forecast.backtest.result import Forecast
from halfseen.forecast.backtest.rolling import Run, State, roll
from halfseen.forecast.io.layout import Layout, Names, table_with_index
from halfseen.forecast.io.reading import check_load_columns, read_panel
from halfseen.forecast.models.adaptive.engine import Adaptive
from halfseen.forecast.models.engine import Engine
from halfseen.forecast.models.thesis.engine import Thesis
from halfseen.forecast.models.thesis.schemes import SCHEMES
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.plan import Plan, lead_steps
from halfseen.tables import Table

METHODS = ("auto", "thesis", "additive")


@dataclass(kw_only=True, eq=False)
class Forecaster(Estimator):
    """Forecasts of load for each zone and their total, with 5% and 95% quantiles.

    Tables are paths, or pandas or polars frames. Columns named time, zone, load, temperature and
    holiday are found unaided; the first six parameters name others. A forecast only uses loads
    that are at least `lead` older than it.
    """

    time: Names = None
    zone: str | None = None
    target: Names = None
    temperature: Names = None
    holiday: str | None = None
    covariates: Names = None
    total: str | None = None
    timezone: str | None = None
    country: str | None = None
    date_order: str | None = None
    hour_ending: bool | None = None
    lead: str | float = "24h"
    method: str = "auto"
    terms: str | None = None
    scheme: str = "scaled"
    change_from: str | date | None = None
    lasso: bool = False
    random_state: int = 0

    def fit(self, history: Any, y: None = None) -> Self:
        """Learn from every load in the table."""
        panel, layout = self._read(history)
        self._advance(self._first_state(panel, layout, panel.known_until), layout)
        return self

    def update(self, table: Any) -> Self:
        """Add newer rows, or corrected ones, without starting again."""
        panel = self._joined(table)
        self._advance(replace(self.state_, panel=panel), self.layout_)
        return self

    def predict(self, table: Any) -> pl.DataFrame:
        """A forecast for each row. Loads in the table serve later rows, but are not kept."""
        later = self._later(table_with_index(table))
        axis, origin = self.state_.panel.axis, self.state_.plan.origin
        if later.axis.seconds[0] < axis.seconds[origin]:
            raise InputError(
                f"The row at {later.axis.label(0)} is older than this model's first forecast, at "
                f"{axis.label(origin)}. To forecast the past, use `backtest`."
            )
        panel = self.state_.panel.joined(later)
        request.check_future(panel)
        return _result(roll(replace(self.state_, panel=panel)), panel.listed).table

    def backtest(self, table: Any, start: str | date) -> pl.DataFrame:
        """Fit on the rows before `start`, then forecast and learn day by day."""
        return self.forecast(table, backtest_from=str(start)).table

    def forecast(
        self, table: Any, *, backtest_from: str | date | None = None, resume: bool = False
    ) -> Forecast:
        """Fit, or with `resume` update, and forecast the blank rows: what the command does."""
        if resume and backtest_from:
            raise InputError("A backtest starts from scratch: leave out the saved model.")
        panel, layout = (self._joined(table), self.layout_) if resume else self._read(table)
        request.check_future(panel)
        if backtest_from is not None:
            start = request.position_of(
                backtest_from, panel.axis, "--backtest-from", layout.date_order
            )
            wanted = panel.listed & (np.arange(len(panel.axis)) >= start)
        else:
            lead = self.state_.plan.lead if resume else lead_steps(self.lead, panel.axis)
            panel = request.with_rows_to_forecast(panel, lead)
            start, wanted = panel.known_until, request.blank_rows(panel)
        if resume:
            state = replace(self.state_, panel=panel)
        else:
            state = self._first_state(panel, layout, min(start, panel.known_until))
        return _result(self._advance(state, layout), wanted)

    def save(self, path: str | Path) -> None:
        """Write the model and its history to one file."""
        self._require_fitted()
        arrays: dict[str, NDArray[Any]] = {}
        parts = {"params": self.get_params(), "layout": self.layout_, "state": self.state_}
        save_model(path, saving.KIND, saving.VERSION, saving.pack(parts, arrays), arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        saved = load_model(path, saving.KIND, saving.VERSION)
        try:
            parts = saving.unpack(saved.meta, saved.arrays)
            model = cls(**parts["params"])
            model.layout_, model.state_ = parts["layout"], parts["state"]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is damaged: it lacks part of a model ({error}).") from error
        return model

    def _read(self, table: Any) -> tuple[Panel, Layout]:
        for flag, value, choices in (
            ("method", self.method, METHODS),
            ("scheme", self.scheme, SCHEMES),
        ):
            if value not in choices:
                raise InputError(f"--{flag} must be one of {listing(choices)}, not {value!r}.")
        if self.method != "thesis" and (self.change_from or self.lasso or self.scheme != "scaled"):
            raise InputError("--change-from, --scheme and --lasso only go with --method thesis.")
        if not isinstance(self.random_state, int | np.integer) or self.random_state < 0:
            raise InputError(
                f"random_state must be a whole number from 0, not {self.random_state}."
            )
        params = self.get_params()
        layout = Layout(**{f.name: params[f.name] for f in fields(Layout) if f.name in params})
        panel, layout = read_panel(table_with_index(table), layout)
        note(panel.describe())
        return panel, layout

    def _later(self, table: Table) -> Panel:
        self._require_fitted()
        order = self.date_order or self.layout_.date_order
        return read_panel(table, replace(self.layout_, date_order=order))[0]

    def _joined(self, table: Any) -> Panel:
        later = self._later(data := table_with_index(table))
        check_load_columns(data, self.layout_)
        note(later.describe())
        return self.state_.panel.joined(later)

    def _first_state(self, panel: Panel, layout: Layout, start: int) -> State:
        plan = Plan.make(panel, start, lead_steps(self.lead, panel.axis), self.total, self.country)
        return State(panel, plan, self._engine(plan, panel.axis, layout), np.zeros(0, np.float32))

    def _engine(self, plan: Plan, axis: Axis, layout: Layout) -> Engine:
        common = self.terms, int(self.random_state), plan.origin
        if self.method == "auto":
            return Adaptive(*common)
        if self.method == "additive":
            return Thesis(*common, change=plan.start, scheme=None, lasso=False)
        change = plan.origin
        if self.change_from:
            change = request.position_of(self.change_from, axis, "--change-from", layout.date_order)
        return Thesis(*common, change=change, scheme=self.scheme, lasso=self.lasso)

    def _advance(self, state: State, layout: Layout) -> Run:
        # A step past the last load, so that the models for the days to come are fitted now.
        if state.panel.known_until == (size := len(state.panel.axis)):
            state = replace(state, panel=state.panel.spanning(0, size + 1))
        run = roll(state)
        request.note_repairs(state.panel, run.zones)
        request.note_stopped_zones(state.panel)
        self.state_: State = run.state
        self.layout_: Layout = layout
        return run


def _result(run: Run, wanted: Mask) -> Forecast:
    wanted = np.pad(wanted, [(0, 0), (0, len(run.state.panel.axis) - wanted.shape[1])])
    if len(run.zones) > len(wanted):
        # A gap in one zone is no reason to forecast the total, nor to skip it in a backtest.
        scored = wanted & ~np.isnan(run.state.panel.load)
        wanted = np.vstack([wanted, wanted.all(axis=0) | scored.any(axis=0)])
    return Forecast(run, wanted)
