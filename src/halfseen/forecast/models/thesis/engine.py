"""Rolling the recipe of A.4.2 forward. Its additive models are fitted once and never again."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.parallel import run_tasks
from halfseen.forecast.models.engine import Mix, Rolled, ZoneModel
from halfseen.forecast.models.forests.explain import as_shares, permutation_importance
from halfseen.forecast.models.forests.forest import Forest
from halfseen.forecast.models.thesis.corrections import Corrections, forest_names, selections
from halfseen.forecast.models.thesis.models import (
    Explained,
    explain_zones,
    fit_zone,
    slot_means,
    with_finer_effects,
)
from halfseen.forecast.models.thesis.schemes import aggregate_zones
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.timing import Timing
from halfseen.forecast.series.zone import Zone

_DAYS_A_TASK = 28
# Importance is measured on a sample, since each shuffle grows the trees again.
_SLOTS_EXPLAINED = 6
_ROWS_EXPLAINED = 150
_TREES_EXPLAINED = 100


@dataclass(frozen=True)
class Thesis:
    formula: str | None
    seed: int
    at: int
    change: int  # the forests learn from the errors from here on
    scheme: str | None  # None for the additive models alone
    lasso: bool = False
    boruta: bool = False
    transfer: bool = False
    models: tuple[ZoneModel, ...] = ()

    drift_expert: ClassVar[int] = 0
    mixes_zones: ClassVar[bool] = True

    @property
    def names(self) -> list[str]:
        forests = forest_names(selections(self.lasso, self.boruta)) if self.scheme else []
        return ["additive model", *forests]

    def roll(self, zones: list[Zone], plan: Plan, known_until: int) -> Rolled:
        size, latest = len(zones[0].load), zones[0].timing.latest
        split = min(self.change, plan.start)
        models = self.models or self._fitted(zones, latest[split] + 1)
        since = min(self.change, self.at)
        explained = explain_zones(zones, models, since)
        experts = np.empty((len(zones), size - since, len(self.names)))
        experts[:] = np.array([part.predictions for part in explained])[..., None]
        if self.scheme:
            experts[..., 1:] += self._corrections(explained, zones[0].timing, plan, since)
        experts *= np.array([part.means for part in explained])[..., None]
        if self.at < split:
            # The intervals need errors out of sample, so the trial weeks get models of their own.
            trial = explain_zones(zones, self._fitted(zones, latest[self.at] + 1), since)
            experts[:, : split - since, 0] = [
                (p.predictions * p.means)[: split - since] for p in trial
            ]
        final = replace(self, models=models, at=max(self.at, min(known_until, size - 1)))
        return Rolled(experts[:, self.at - since :].astype(np.float32), final)

    def _fitted(self, zones: list[Zone], stop: int) -> tuple[ZoneModel, ...]:
        # Mobility and the like only exist once habits have changed, so they are for the forests.
        fit = partial(fit_zone, stop=stop, formula=self.formula, with_covariates=not self.scheme)
        return tuple(run_tasks(fit, zones, "Zones"))

    def _by_slot(
        self, explained: list[Explained], timing: Timing, plan: Plan, since: int
    ) -> tuple[list[str], list[Corrections]]:
        """The forests' inputs by name, and their work at each time of day."""
        if self.transfer:
            explained = with_finer_effects(explained, plan.hierarchy)
        errors = np.array([part.errors for part in explained])
        names = list(dict.fromkeys(name for part in explained for name in part.inputs))
        absent = np.zeros(errors.shape[1])
        inputs = np.array([[part.inputs.get(n, absent) for n in names] for part in explained])
        selected = selections(self.lasso, self.boruta)
        slots = []
        for rows in timing.by_slot(np.arange(len(timing.axis)) >= self.change):
            data = inputs[..., rows - since].swapaxes(1, 2), errors[:, rows - since]
            days = np.arange(len(rows))
            slots.append(Corrections(*data, timing.seen(rows), days, rows, selected, self.seed))
        return names, slots

    def _corrections(
        self, explained: list[Explained], timing: Timing, plan: Plan, since: int
    ) -> Floats:
        tasks = []
        for slot in self._by_slot(explained, timing, plan, since)[1]:
            wanted = slot.days[slot.positions >= self.at]
            for first in range(0, len(wanted), _DAYS_A_TASK):
                days = wanted[first : first + _DAYS_A_TASK]
                tasks.append(replace(slot, days=days, positions=slot.positions[days]))
        out = np.full((len(explained), len(timing.axis) - since, len(self.names) - 1), np.nan)
        for task, found in zip(tasks, run_tasks(Corrections.run, tasks, "Forests"), strict=True):
            out[:, task.positions - since] = found
        return out

    def importance(
        self, zones: list[Zone], plan: Plan, zone: int | None, at: int, quantile: float
    ) -> dict[str, float]:
        """Each input's share in a zone's forest of some day, or in the common one (A.4.3.2)."""
        explained = explain_zones(zones, self.models, self.change)
        names, slots = self._by_slot(explained, zones[0].timing, plan, self.change)
        rng, shares = np.random.default_rng(self.seed), np.zeros(len(names))
        slots = [slot for slot in slots if (slot.positions <= at).any()]
        for slot in slots[:: max(-(-len(slots) // _SLOTS_EXPLAINED), 1)]:
            day = slot.days[slot.positions <= at][-1]
            inputs, errors = slot.past(slice(None) if zone is None else zone, day)
            if len(errors):
                forest = Forest(inputs, errors, seed=self.seed, trees=_TREES_EXPLAINED)
                rows = rng.permutation(len(errors))[:_ROWS_EXPLAINED]
                rises = permutation_importance(forest, inputs[rows], errors[rows], quantile, 2)
                shares += as_shares(rises)
        return dict(zip(names, as_shares(shares).tolist(), strict=True))

    def mix(self, experts: Floats, zones: list[Zone], plan: Plan) -> Mix:
        if not self.scheme:
            return Mix(experts[..., 0], np.ones_like(experts))
        timing, load = zones[0].timing, np.array([zone.load[plan.origin :] for zone in zones])
        # The trial weeks had other models, whose errors say little of these.
        load[:, : max(min(self.change, plan.start) - plan.origin, 0)] = np.nan
        means = np.array([slot_means(model) for model in self.models])
        forecasts, weights = np.empty_like(load), np.empty_like(experts)
        for slot, rows in enumerate(timing.by_slot(np.arange(len(timing.axis)) >= plan.origin)):
            if len(at := rows - plan.origin):
                data = experts[:, at], load[:, at], means[:, slot]
                forecasts[:, at], weights[:, at] = aggregate_zones(
                    self.scheme, *data, plan.hierarchy, timing.seen(rows), self._medians()
                )
        return Mix(forecasts, weights)

    def _medians(self) -> list[int]:
        """Table 5: the full forest's median, mixed with the lasso's or replaced by Boruta's."""
        own = [n for n in self.names if n.startswith("individual") and n.endswith(", 50%")]
        return [self.names.index(name) for name in (own if self.lasso else own[-1:])]

    def model(self, zone: int) -> ZoneModel:
        return self.models[zone]
