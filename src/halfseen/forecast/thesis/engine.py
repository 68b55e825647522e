"""Rolling the recipe of A.4.2 forward. Its additive models are fitted once and never again."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from halfseen.core.errors import InputError
from halfseen.core.parallel import run_tasks
from halfseen.forecast.additive.fitting import fit_groups
from halfseen.forecast.engine import Mix, Rolled, ZoneModel
from halfseen.forecast.plan import Plan
from halfseen.forecast.series.filters import smoothed
from halfseen.forecast.series.panel import Floats
from halfseen.forecast.series.zone import Zone
from halfseen.forecast.terms import zone_design
from halfseen.forecast.thesis.corrections import Corrections, forest_names
from halfseen.forecast.thesis.schemes import aggregate_zones

_DAYS_A_TASK = 28
_FEWEST_DAYS = 5


class _Explained(NamedTuple):
    """One zone from some position on, divided by its mean at each time of day."""

    predictions: Floats
    errors: Floats
    inputs: dict[str, Floats]


@dataclass(frozen=True)
class Thesis:
    formula: str | None
    seed: int
    at: int
    change: int  # the forests learn from the errors from here on
    scheme: str | None  # None for the additive models alone
    lasso: bool
    models: tuple[ZoneModel, ...] = ()

    drift_expert: ClassVar[int] = 0

    @property
    def names(self) -> list[str]:
        return ["additive model", *(forest_names(self.lasso) if self.scheme else [])]

    def roll(self, zones: list[Zone], plan: Plan, known_until: int) -> Rolled:
        timing, size = zones[0].timing, len(zones[0].load)
        fit = partial(_fit, stop=min(self.change, plan.start) - plan.lead + 1, formula=self.formula)
        models = self.models or tuple(run_tasks(fit, zones, "Zones"))
        since = min(self.change, self.at)
        pairs = list(zip(zones, models, strict=True))
        explained = run_tasks(partial(_explain, since=since), pairs, "Zones")
        experts = np.empty((len(zones), size - since, len(self.names)))
        experts[:] = np.array([part.predictions for part in explained])[..., None]
        experts[..., 1:] += self._corrections(explained, zones[0], since)
        experts *= np.array([_means(model)[timing.axis.slot[since:]] for model in models])[
            ..., None
        ]
        final = replace(self, models=models, at=max(self.at, min(known_until, size - 1)))
        return Rolled(experts[:, self.at - since :].astype(np.float32), final)

    def _corrections(self, explained: list[_Explained], zone: Zone, since: int) -> Floats:
        errors = np.array([part.errors for part in explained])
        out = np.full((*errors.shape, len(self.names) - 1), np.nan)
        if not self.scheme:
            return out
        names = list(dict.fromkeys(name for part in explained for name in part.inputs))
        absent = np.zeros(errors.shape[1])
        inputs = np.array([[part.inputs.get(n, absent) for n in names] for part in explained])
        tasks = []
        for rows in zone.timing.by_slot(np.arange(len(zone.load)) >= self.change):
            seen = np.searchsorted(rows, rows - zone.timing.lead, "right")
            data = inputs[..., rows - since].swapaxes(1, 2), errors[:, rows - since], seen
            wanted = np.flatnonzero(rows >= self.at)
            for first in range(0, len(wanted), _DAYS_A_TASK):
                days = wanted[first : first + _DAYS_A_TASK]
                tasks.append(Corrections(*data, days, rows[days], self.lasso, self.seed))
        for task, found in zip(tasks, run_tasks(Corrections.run, tasks, "Forests"), strict=True):
            out[:, task.positions - since] = found
        return out

    def mix(self, experts: Floats, zones: list[Zone], plan: Plan) -> Mix:
        if not self.scheme:
            return Mix(experts[..., 0], np.ones_like(experts), self.names)
        load = np.array([zone.load[plan.origin :] for zone in zones])
        # Errors on the rows that the models were fitted on would flatter them.
        load[:, : max(min(self.change, plan.start) - plan.origin, 0)] = np.nan
        means = np.array([_means(model) for model in self.models])
        forecasts, weights = np.empty_like(load), np.empty_like(experts)
        slots = zones[0].timing.by_slot(np.arange(len(zones[0].load)) >= plan.origin)
        for slot, rows in enumerate(slots):
            if len(at := rows - plan.origin):
                seen = np.searchsorted(rows, rows - plan.lead, "right")
                forecasts[:, at], weights[:, at] = aggregate_zones(
                    self.scheme, experts[:, at], load[:, at], means[:, slot], plan.hierarchy, seen
                )
        return Mix(forecasts, weights, self.names)

    def model(self, zone: int) -> ZoneModel:
        return self.models[zone]


def _means(model: ZoneModel) -> Floats:
    """The mean load at each time of day, kept away from zero so that it can divide."""
    return np.maximum(np.abs(model.fit.intercepts[model.fit.nearest_fitted()]), 0.05) * model.size


def _fit(zone: Zone, stop: int, formula: str | None) -> ZoneModel:
    if (days := zone.days_known(stop)) < _FEWEST_DAYS:
        raise InputError(
            f"{zone.name!r} has {days} days of loads before --change-from. Choose a later date."
        )
    known = ~np.isnan(zone.load[:stop])
    # Lags from before the history all point at its first position.
    lags = zone.lag_columns(np.append(np.nan, zone.load[1:]), np.arange(stop))
    lagged = known & ~np.isnan(lags["lag_day"] + lags["lag_week"])
    known = lagged if 2 * lagged.sum() > known.sum() else known
    size = float(np.abs(zone.load[:stop][known]).mean()) or 1.0
    design = zone_design(zone, np.flatnonzero(known), formula, thesis=True)
    groups = zone.timing.by_slot(known)
    return ZoneModel(
        fit_groups(design, zone.columns, zone.load / size, groups, tolerance=0.01), size
    )


def _explain(pair: tuple[Zone, ZoneModel], since: int) -> _Explained:
    zone, model = pair
    timing, size, everything = zone.timing, len(zone.load), np.arange(len(zone.load))
    first = max(since - 7 * timing.lead_weeks * timing.axis.per_day, 0)
    columns = zone.columns | {name: zone.columns[name].copy() for name in ("lag_day", "lag_week")}
    predictions, effects = np.full(size, np.nan), np.zeros((size, len(model.fit.design.names)))
    slots = timing.axis.slot
    predictions[first:], effects[first:] = model.fit.explain(
        columns, everything[first:], slots[first:]
    )
    # A lag that falls in a gap takes the model's own forecast of it, one lead at a time.
    filled = zone.carried.copy()
    gap = np.isnan(zone.load) & (everything >= first)
    lags = timing.lags(everything)
    stale = np.flatnonzero(gap | gap[lags.day] | gap[lags.week])
    blocks = stale // (timing.lead_days * timing.axis.per_day)
    for rows in np.split(stale, np.flatnonzero(np.diff(blocks)) + 1) if len(stale) else ():
        for name, values in zone.lag_columns(filled, rows).items():
            columns[name][rows] = zone.columns[name][rows] if name in zone.covariates else values
        predictions[rows], effects[rows] = model.fit.explain(columns, rows, slots[rows])
        filled[rows] = np.where(gap[rows], predictions[rows] * model.size, filled[rows])
    scale = model.size / _means(model)[slots]
    errors = (zone.load / model.size - predictions) * scale
    carried = np.nan_to_num(smoothed(errors, 0.0, timing.axis.per_day))
    inputs = dict(zip(model.fit.design.names, effects.T * scale, strict=True))
    inputs |= {f"input {name}": columns[name] for name in ("weekday", *zone.covariates)}
    inputs |= {"error a day before": carried[lags.day], "error a week before": carried[lags.week]}
    return _Explained(
        (predictions * scale)[since:],
        errors[since:],
        {name: values[since:] for name, values in inputs.items()},
    )
