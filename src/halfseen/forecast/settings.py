"""The keywords of a `Forecaster`, and the models that they ask for."""

from dataclasses import dataclass
from datetime import date
from datetime import time as clock_time
from typing import Any, cast

import numpy as np

from halfseen.core.errors import InputError, listing
from halfseen.core.estimator import Estimator
from halfseen.core.options import option
from halfseen.forecast.backtest.request import position_of, quantile_levels
from halfseen.forecast.backtest.rolling import State
from halfseen.forecast.io.layout import Layout
from halfseen.forecast.io.parents import read_parents
from halfseen.forecast.models.adaptive.engine import Adaptive
from halfseen.forecast.models.engine import Engine
from halfseen.forecast.models.thesis.engine import Thesis
from halfseen.forecast.models.thesis.schemes import SCHEMES
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.schedule import DEFAULT_LEAD, Schedule
from halfseen.tables import Names, TableOptions

METHODS = ("auto", "thesis", "additive")
# These describe one file, so a saved model does not keep them.
_OF_ONE_FILE = ("weather", "sep", "sheet", "skip", "header", "row_labels")


@dataclass(kw_only=True, eq=False)
class Settings(Estimator):
    """`Forecaster` describes each of these."""

    time: Names = None
    zone: str | None = None
    target: Names = None
    temperature: Names = None
    stations: Names = None
    weather: Any = None
    holiday: str | None = None
    covariates: Names = None
    experts: Names = None
    total: str | None = None
    hierarchy: Any = None
    timezone: str | None = None
    country: str | None = None
    hour_ending: bool | None = None
    issue_at: str | int | clock_time | None = None
    lead: str | float = DEFAULT_LEAD
    quantiles: Any = None
    peaks: bool = False
    method: str = "auto"
    terms: str | None = None
    scheme: str = "scaled"
    change_from: str | date | None = None
    lasso: bool = False
    boruta: bool = False
    transfer: bool = False
    random_state: int = 0
    sep: str | None = None
    sheet: str | int | None = None
    skip: int | None = None
    header: bool | None = None
    row_labels: bool | None = None
    types: dict[str, str] | None = None
    decimal: str | None = None
    time_format: str | None = None
    date_order: str | None = None

    def _check(self) -> None:
        for keyword, choices in (("method", METHODS), ("scheme", SCHEMES)):
            if (value := getattr(self, keyword)) not in choices:
                raise InputError(
                    f"{option(keyword)} must be one of {listing(choices)}, not {value!r}."
                )
        for keyword in "change_from", "scheme", "lasso", "boruta", "transfer":
            if self.method != "thesis" and getattr(self, keyword) not in (None, False, "scaled"):
                raise InputError(f"{option(keyword)} only goes with {option('method', 'thesis')}.")
        if not isinstance(self.random_state, int | np.integer) or self.random_state < 0:
            raise InputError(
                f"{option('random_state')} must be a whole number from 0, not {self.random_state}."
            )
        quantile_levels(self.quantiles)

    def _reading(self) -> TableOptions:
        given = {key: getattr(self, key) for key in TableOptions.__optional_keys__}
        return cast(TableOptions, {key: value for key, value in given.items() if value is not None})

    def _layout(self) -> Layout:
        return Layout(
            time=self.time,
            zone=self.zone,
            target=self.target,
            temperature=self.temperature,
            holiday=self.holiday,
            covariates=self.covariates,
            stations=self.stations,
            experts=self.experts,
            timezone=self.timezone,
            date_order=self.date_order,
            hour_ending=self.hour_ending,
        )

    def _schedule(self, axis: Axis) -> Schedule:
        return Schedule.parse(self.lead, self.issue_at, axis)

    def _first_state(self, panel: Panel, layout: Layout, start: int) -> State:
        parents = None if self.hierarchy is None else read_parents(self.hierarchy)
        total = self.total and str(self.total)
        schedule, is_ours = self._schedule(panel.axis), self.method == "auto"
        plan = Plan.make(panel, start, schedule, total, self.country, parents, seeks_delays=is_ours)
        if self.transfer and not plan.hierarchy.sums:
            raise InputError(f"{option('transfer')} needs several zones: the finer series.")
        return State(panel, plan, self._engine(plan, panel.axis, layout), np.zeros(0, np.float32))

    def _engine(self, plan: Plan, axis: Axis, layout: Layout) -> Engine:
        common = self.terms, int(self.random_state), plan.origin
        if self.method == "auto":
            return Adaptive(*common)
        if self.method == "additive":
            return Thesis(*common, change=plan.start, scheme=None)
        change = plan.origin
        if self.change_from:
            change = position_of(self.change_from, axis, "change_from", layout.date_order)
        return Thesis(*common, change, self.scheme, self.lasso, self.boruta, self.transfer)

    def _saved_settings(self) -> dict[str, Any]:
        settings = {k: v for k, v in self.get_params().items() if k not in _OF_ONE_FILE}
        if self.quantiles is not None:
            settings["quantiles"] = quantile_levels(self.quantiles)
        return settings
