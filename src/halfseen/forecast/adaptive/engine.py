"""Rolling the default method forward: the network trains weekly, the baselines every few weeks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from halfseen.core.parallel import run_tasks
from halfseen.core.progress import track
from halfseen.forecast.adaptive.baseline import Baseline, Usual
from halfseen.forecast.adaptive.experts import PRIOR, Examples, ZoneWork
from halfseen.forecast.adaptive.network import BATCH, MEMBERS, Network
from halfseen.forecast.adaptive.signals import imagined_changes
from halfseen.forecast.engine import Mix, Rolled, ZoneModel
from halfseen.forecast.online.blend import blend_weights
from halfseen.forecast.online.rules import mixed
from halfseen.forecast.plan import Plan
from halfseen.forecast.series.filters import smoothed
from halfseen.forecast.series.panel import Floats
from halfseen.forecast.series.zone import Rows, Zone

_SEASON_WEEKS = 8
_OLD_EXAMPLES = 120_000
_RECENT_DAYS = 30
_RECENT_SHARE = 0.1
_IMAGINED_SHARE = np.repeat([0.6, 0.1], MEMBERS // 2)[:, None]  # for changes, and for calm
_WEIGHT_DECAY = 0.7
_FIRST_STEPS = 3000
_WEEKLY_STEPS = 60
_BOTTOM_UP_PRIOR = np.array([0.3, 0.7])


@dataclass(frozen=True)
class Adaptive:
    """The models as they stand at position `at`, which starts a week."""

    formula: str | None
    seed: int
    at: int
    season: tuple[int, int] = (0, 0)  # the positions that the baselines serve
    baselines: tuple[Baseline, ...] = ()
    network: Network | None = None
    network_days: int = 0  # of history when the network was last trained from scratch

    drift_expert: ClassVar[int] = list(PRIOR).index("additive model")

    def roll(self, zones: list[Zone], plan: Plan, known_until: int) -> Rolled:
        """Experts' forecasts from `at` on, and the last state that later loads can't change."""
        week, size = 7 * zones[0].timing.axis.per_day, len(zones[0].load)
        starts = range(self.at, size, week)
        experts = np.empty((len(zones), size - self.at, len(PRIOR)), np.float32)
        state, final, season = self, self, None
        for start in track(starts, "Weeks forecast"):
            stop = min(start + week, size)
            fresh = start > self.at or state.network is None
            if start >= state.season[1]:
                state, usual = state._refitted(zones, plan, start)
                season = None
            elif season is None:
                usual = run_tasks(_usual, list(zip(state.baselines, zones, strict=True)), "Zones")
            if season is None:
                end = min(state.season[1], size)
                season = _Season(state, zones, usual, start, end, training=fresh or stop < end)
            if fresh:
                state = season.train(state, start)
            if start - plan.lead < known_until:
                final = state
            experts[:, start - self.at : stop - self.at] = season.forecasts(state, start, stop)
        return Rolled(experts, final)

    def _refitted(self, zones: list[Zone], plan: Plan, at: int) -> tuple["Adaptive", list[Usual]]:
        week = 7 * zones[0].timing.axis.per_day
        fit = partial(Baseline.fit, stop=at - plan.lead + 1, formula=self.formula)
        baselines, usual = zip(*run_tasks(fit, zones, "Zones"), strict=True)
        # A short history grows fast, so its models are renewed sooner.
        weeks = int(np.clip(min(b.days for b in baselines) // 42, 1, _SEASON_WEEKS))
        end = at + weeks * week
        end = plan.start if at < plan.start < end + week else end
        return replace(self, season=(at, end), baselines=baselines), list(usual)

    def mix(self, experts: Floats, zones: list[Zone], plan: Plan) -> Mix:
        per_day, hierarchy = zones[0].timing.axis.per_day, plan.hierarchy
        load = np.array([zone.load[plan.origin :] for zone in zones])
        weights = blend_weights(experts, load, np.array(list(PRIOR.values())), per_day, plan.lead)
        forecasts = mixed(experts, weights)
        if hierarchy.members:
            total, summed = load[hierarchy.total], forecasts[hierarchy.members].sum(axis=0)
            if not hierarchy.adds_up:
                gap = smoothed(total - load[hierarchy.members].sum(axis=0), 0.7, per_day)
                delay = zones[0].timing.lead_days * per_day
                summed = summed + np.append(np.full(delay, np.nan), gap)[: len(gap)]
            direct = forecasts[hierarchy.total]
            both = np.column_stack([direct, np.where(np.isnan(summed), direct, summed)])[None]
            shares = blend_weights(both, total[None], _BOTTOM_UP_PRIOR, per_day, plan.lead)
            forecasts[hierarchy.total] = mixed(both, shares)[0]
        return Mix(forecasts, weights, list(PRIOR))

    def model(self, zone: int) -> ZoneModel:
        return ZoneModel(self.baselines[zone].second, self.baselines[zone].size)


def _usual(pair: tuple[Baseline, Zone]) -> Usual:
    return pair[0].usual(pair[1])


class _Season:
    """The weeks that share one set of baselines."""

    def __init__(
        self,
        state: Adaptive,
        zones: list[Zone],
        usual: list[Usual],
        first: int,
        stop: int,
        training: bool,
    ) -> None:
        self.timing, self.first = zones[0].timing, first
        self.usual = [Usual(*(values[:stop] for values in parts)) for parts in usual]
        surprises = np.array([parts.surprise for parts in self.usual]).clip(-50, 50)
        counts = (~np.isnan(surprises)).sum(axis=0)
        shared = np.nansum(surprises, axis=0) / np.where(counts, counts, np.nan)
        since = state.season[0]
        rng, own = (np.random.default_rng([state.seed, since, stream]) for stream in (0, 1))
        imagined = imagined_changes(zones[0], stop, own) if training else None
        work = []
        for index, zone in enumerate(zones):
            rows = np.arange(first, stop)
            if training:
                older = self._older_rows(self.usual[index], since, len(zones), rng)
                rows = np.append(older, np.arange(since, stop))
            # One zone's upset, such as an outage, must not drag the others along.
            mine = self.usual[index].surprise
            others = np.where(np.isnan(mine), shared.clip(-3, 3), shared.clip(mine - 2, mine + 2))
            parts = (state.baselines[index], self.usual[index], others, first, since, rows)
            work.append(ZoneWork(zone, index, len(zones), *parts, imagined, rng.uniform(0.7, 1.3)))
        self.experts, examples = zip(*run_tasks(ZoneWork.run, work, "Zones"), strict=True)
        self.rows = np.concatenate([item.rows for item in work])
        ordered = [kinds[kind] for kind in range(1 + training) for kinds in examples]
        self.examples = Examples(*(np.concatenate(part) for part in zip(*ordered, strict=True)))
        self.examples = self.examples._replace(inputs=np.ascontiguousarray(self.examples.inputs))

    def _older_rows(self, usual: Usual, since: int, zones: int, rng: np.random.Generator) -> Rows:
        """The recent rows before the season, and a sample of the others that the lead allows."""
        lead = self.timing.lead
        recent = max(since - lead - _RECENT_DAYS * self.timing.axis.per_day, lead)
        old = lead + np.flatnonzero(~np.isnan(usual.surprise[lead:recent]))
        if len(old) > _OLD_EXAMPLES // zones:
            old = np.sort(rng.choice(old, _OLD_EXAMPLES // zones, replace=False))
        return np.append(old, np.arange(min(recent, since), since))

    def train(self, state: Adaptive, at: int) -> Adaptive:
        rng = np.random.default_rng([state.seed, at, 2])
        inputs, target, _ = self.examples
        latest = at - self.timing.lead
        known = np.flatnonzero((self.rows <= latest) & ~np.isnan(target[: len(self.rows)]))
        recent = known[self.rows[known] > latest - _RECENT_DAYS * self.timing.axis.per_day]

        def batches(steps: int) -> Rows:
            shape = (steps if len(known) else 0, MEMBERS, BATCH)
            rows = rng.choice(known, shape)
            if len(recent):
                rows = np.where(rng.random(shape) < _RECENT_SHARE, rng.choice(recent, shape), rows)
            return np.asarray(rows + len(self.rows) * (rng.random(shape) < _IMAGINED_SHARE))

        network, days = state.network, max(baseline.days for baseline in state.baselines)
        # Few examples need few steps and a firm hand, or they would be learnt by heart.
        effort = min(1.0, days / 1000, len(known) / 10_000)
        decay = _WEIGHT_DECAY / max(effort, 0.1)
        if network is None or days >= 2 * state.network_days:
            state, first = replace(state, network_days=days), 100 + int(_FIRST_STEPS * effort)
            network = Network.new(inputs.shape[1], rng)
            network = network.trained(inputs, target, batches(first), 3e-3, decay)
        weekly = batches(int(_WEEKLY_STEPS * max(effort, 0.3)))
        return replace(state, at=at, network=network.trained(inputs, target, weekly, 1e-3, decay))

    def forecasts(self, state: Adaptive, start: int, stop: int) -> Floats:
        """(zone, time, expert), in the load's own units."""
        assert state.network is not None
        chosen = np.flatnonzero((self.rows >= start) & (self.rows < stop))
        out = []
        for index, rows in enumerate(chosen.reshape(len(self.usual), -1)):
            baseline, members = (
                state.baselines[index],
                state.network.predict(self.examples.inputs[rows]),
            )
            surprise = self.examples.anchor[rows] + members.reshape(2, -1, len(rows)).mean(axis=1)
            experts = self.experts[index][start - self.first : stop - self.first]
            experts[:, :2] = (self.usual[index].load[start:stop] + baseline.unit * surprise).T
            out.append(baseline.unscaled(experts))
        return np.array(out)
