"""Rolling the recipe of A.4.2 forward. Its additive models are fitted once and never again."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.parallel import run_tasks
from halfseen.forecast.models.engine import Mix, Rolled, ZoneModel
from halfseen.forecast.models.thesis.corrections import Corrections, forest_names
from halfseen.forecast.models.thesis.models import Explained, explain_zones, fit_zone, slot_means
from halfseen.forecast.models.thesis.schemes import aggregate_zones
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.zone import Zone

_DAYS_A_TASK = 28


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
        size = len(zones[0].load)
        split = min(self.change, plan.start)
        models = self.models or self._fitted(zones, split - plan.lead + 1)
        since = min(self.change, self.at)
        explained = explain_zones(zones, models, since)
        experts = np.empty((len(zones), size - since, len(self.names)))
        experts[:] = np.array([part.predictions for part in explained])[..., None]
        experts[..., 1:] += self._corrections(explained, zones[0], since)
        experts *= np.array([part.means for part in explained])[..., None]
        if self.at < split:
            # The intervals need errors out of sample, so the trial weeks get models of their own.
            trial = explain_zones(zones, self._fitted(zones, self.at - plan.lead + 1), since)
            experts[:, : split - since, 0] = [
                (p.predictions * p.means)[: split - since] for p in trial
            ]
        final = replace(self, models=models, at=max(self.at, min(known_until, size - 1)))
        return Rolled(experts[:, self.at - since :].astype(np.float32), final)

    def _fitted(self, zones: list[Zone], stop: int) -> tuple[ZoneModel, ...]:
        return tuple(run_tasks(partial(fit_zone, stop=stop, formula=self.formula), zones, "Zones"))

    def _corrections(self, explained: list[Explained], zone: Zone, since: int) -> Floats:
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
        # The trial weeks had other models, whose errors say little of these.
        load[:, : max(min(self.change, plan.start) - plan.origin, 0)] = np.nan
        means = np.array([slot_means(model) for model in self.models])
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
