"""A season: training the network through it, and every expert's forecasts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import run_tasks
from halfseen.forecast.models.adaptive.baseline import Baseline, Usual
from halfseen.forecast.models.adaptive.experts import EXPERTS, NETWORKS, Examples, ZoneWork
from halfseen.forecast.models.adaptive.network import BATCH, Ensemble
from halfseen.forecast.models.adaptive.signals import imagined_changes
from halfseen.forecast.series.zone import Zone

_FIRST_EXAMPLES = 120_000
_OLD_EXAMPLES = 50_000  # that later seasons go on training with
_RECENT_DAYS = 30
_RECENT_SHARE = 0.1
_IMAGINED_SHARE = (0.6, 0.1)  # in the networks for changes, and in those for calm
_MEMBERS = 4
_MEMBERS_WITH_YEARS = 8  # the networks then carry the blend, and their chance errors show
_WEIGHT_DECAY = 0.7
_FIRST_STEPS = 3000
_FIRST_RATE = 3e-3
_WEEKLY_STEPS = 60
_WEEKLY_RATE = 1e-3


class Span(NamedTuple):
    since: int  # where the season began
    first: int  # the first position to forecast
    stop: int
    is_first: bool  # the first season, in which the network is trained from scratch


class Season:
    """The weeks that share one set of baselines."""

    def __init__(
        self,
        zones: list[Zone],
        baselines: Sequence[Baseline],
        usual: Sequence[Usual],
        span: Span,
        seed: int,
        training: bool,
    ) -> None:
        self.timing, self.baselines, self.seed = zones[0].timing, baselines, seed
        since, self.first, stop, is_first = span
        most_rows = (_FIRST_EXAMPLES if is_first else _OLD_EXAMPLES) // len(zones)
        self.usual = [parts.until(stop) for parts in usual]
        residuals = np.array([parts.residual for parts in self.usual]).clip(-50, 50)
        counts = (~np.isnan(residuals)).sum(axis=0)
        shared = np.nansum(residuals, axis=0) / np.where(counts, counts, np.nan)
        rng, own = (np.random.default_rng([seed, since, stream]) for stream in (0, 1))
        imagined = imagined_changes(zones[0], stop, own) if training else None
        work = []
        for index, zone in enumerate(zones):
            rows = np.arange(self.first, stop)
            if training:
                older = self._older_rows(self.usual[index], since, most_rows, rng)
                rows = np.append(older, np.arange(since, stop))
            # One zone's upset, such as an outage, must not drag the others along.
            mine = self.usual[index].residual
            others = np.where(np.isnan(mine), shared.clip(-3, 3), shared.clip(mine - 2, mine + 2))
            parts = (self.baselines[index], self.usual[index], others, self.first, since, rows)
            work.append(ZoneWork(zone, index, len(zones), *parts, imagined, rng.uniform(0.7, 1.3)))
        self.experts, names, examples = zip(*run_tasks(ZoneWork.run, work, "Zones"), strict=True)
        self.input_names: list[str] = names[0]
        self.rows = np.concatenate([item.rows for item in work])
        ordered = [kinds[kind] for kind in range(1 + training) for kinds in examples]
        self.examples = Examples(*(np.concatenate(part) for part in zip(*ordered, strict=True)))

    def _older_rows(self, usual: Usual, since: int, most: int, rng: np.random.Generator) -> Ints:
        """The recent rows before the season, and a sample of the others that have a past."""
        latest = self.timing.latest
        first = int(np.searchsorted(latest, 0))
        recent = max(latest[since] - _RECENT_DAYS * self.timing.axis.per_day, first)
        old = first + np.flatnonzero(~np.isnan(usual.residual[first:recent]))
        if len(old) > most:
            old = np.sort(rng.choice(old, most, replace=False))
        return np.append(old, np.arange(min(recent, since), since))

    def train(self, network: Ensemble | None, at: int) -> Ensemble:
        """The network for the week from `at`: tuned, or new if the history has doubled."""
        rng = np.random.default_rng([self.seed, at, 2])
        inputs, target, _ = self.examples
        latest = self.timing.latest[at]
        known = np.flatnonzero((self.rows <= latest) & ~np.isnan(target[: len(self.rows)]))
        recent = known[self.rows[known] > latest - _RECENT_DAYS * self.timing.axis.per_day]

        def batches(steps: int, members: int) -> Ints:
            shape = (steps if len(known) else 0, members, BATCH)
            imagined = np.repeat(_IMAGINED_SHARE, members // 2)[:, None]
            rows = rng.choice(known, shape)
            if len(recent):
                rows = np.where(rng.random(shape) < _RECENT_SHARE, rng.choice(recent, shape), rows)
            return np.where(rng.random(shape) < imagined, rows + len(self.rows), rows)

        days = max(baseline.days for baseline in self.baselines)
        # Few examples need few steps and a firm hand, or they would be learnt by heart.
        effort = min(1.0, days / 1000, len(known) / 10_000)
        decay = _WEIGHT_DECAY / max(effort, 0.1)
        if network is None or days >= 2 * network.days:
            first = 100 + int(_FIRST_STEPS * effort)
            members = _MEMBERS_WITH_YEARS if effort > 0.5 else _MEMBERS
            network = Ensemble.new(self.input_names, days, members, rng)
            network = network.trained(inputs, target, batches(first, members), _FIRST_RATE, decay)
        weekly = batches(int(_WEEKLY_STEPS * max(effort, 0.3)), len(network.members))
        return network.trained(inputs, target, weekly, _WEEKLY_RATE, decay)

    def forecasts(self, network: Ensemble, start: int, stop: int) -> Floats:
        """(zone, time, expert), in the load's own units."""
        chosen = np.flatnonzero((self.rows >= start) & (self.rows < stop))
        out = []
        for index, rows in enumerate(chosen.reshape(len(self.usual), -1)):
            baseline = self.baselines[index]
            members = network.predict(self.examples.inputs[rows])
            pairs = members.reshape(len(NETWORKS), -1, len(rows)).mean(axis=1)
            level = self.usual[index].expected.load[start:stop]
            by_network = level + baseline.unit * (self.examples.anchor[rows] + pairs)
            span = slice(start - self.first, stop - self.first)
            found = {name: values[span] for name, values in self.experts[index].items()}
            found |= dict(zip(NETWORKS, by_network, strict=True))
            out.append(baseline.unscaled(np.column_stack([found[name] for name in EXPERTS])))
        return np.array(out)
