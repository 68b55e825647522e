"""Rolling the default method forward: the network trains weekly, the baselines every few weeks."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import ClassVar

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.notes import track
from halfseen.core.parallel import run_tasks
from halfseen.forecast.aggregation.blend import blend_weights, daily_rounds
from halfseen.forecast.aggregation.rules import mixed
from halfseen.forecast.models.adaptive.baseline import Baseline, Usual
from halfseen.forecast.models.adaptive.experts import EXPERTS, prior_weights
from halfseen.forecast.models.adaptive.network import Ensemble
from halfseen.forecast.models.adaptive.season import Season, Span
from halfseen.forecast.models.engine import Mix, Rolled, ZoneModel
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.zone import Zone

_SEASON_WEEKS = 8
_DAYS_FOR_A_WEEK = 42  # of history, for each week that a fit may serve


@dataclass(frozen=True)
class Adaptive:
    """The models as they stand at position `at`, which starts a week."""

    formula: str | None
    seed: int
    at: int
    season: tuple[int, int] = (0, 0)  # the positions that the baselines serve
    baselines: tuple[Baseline, ...] = ()
    network: Ensemble | None = None

    drift_expert: ClassVar[int] = EXPERTS.index("additive model")
    mixes_zones: ClassVar[bool] = False
    names: ClassVar[list[str]] = EXPERTS

    def roll(self, zones: list[Zone], plan: Plan, known_until: int) -> Rolled:
        """Experts' forecasts from `at` on, and the last state that later loads can't change."""
        week, size = 7 * zones[0].timing.axis.per_day, len(zones[0].load)
        latest = zones[0].timing.latest
        starts = range(self.at, size, week)
        experts = np.empty((len(zones), size - self.at, len(EXPERTS)), np.float32)
        state, final, network = self, self, self.network
        season, usual = None, None
        for start in track(starts, "Weeks forecast"):
            stop = min(start + week, size)
            if start >= state.season[1]:
                if news := state._has_news(zones, start):
                    fit = partial(_fitted, stop=latest[start] + 1, formula=self.formula)
                    last = zip_longest(zones, state.baselines)
                    baselines, usual = zip(*run_tasks(fit, last, "Zones"), strict=True)
                    state = replace(state, baselines=baselines)
                state = replace(state, season=state._season_from(start, week, plan, news))
                season = None
            if season is None:
                pairs = zip(state.baselines, zones, strict=True)
                usual = usual or tuple(run_tasks(_usual, pairs, "Zones"))
                span = Span(
                    state.season[0],
                    start,
                    min(state.season[1], size),
                    state.season[0] == plan.origin,
                )
                training = network is None or start > self.at or stop < span.stop
                season = Season(zones, state.baselines, usual, span, self.seed, training)
                network = network and network.on_inputs(season.input_names)
            if network is None or start > self.at:
                network = season.train(network, start)
            # Until its load is in, a row may still get newer weather.
            if start <= known_until or final.network is None:
                final = replace(state, at=start, network=network)
            experts[:, start - self.at : stop - self.at] = season.forecasts(network, start, stop)
        return Rolled(experts, final)

    def _has_news(self, zones: list[Zone], at: int) -> bool:
        """Whether a new fit would have a load that the last one lacked."""
        latest = zones[0].timing.latest
        since = slice(latest[self.season[0]] + 1, latest[at] + 1)
        return not self.baselines or not all(np.isnan(zone.load[since]).all() for zone in zones)

    def _season_from(self, at: int, week: int, plan: Plan, news: bool) -> tuple[int, int]:
        # A short history grows fast, so its models are renewed sooner, unless no load comes.
        last_weeks = (self.season[1] - self.season[0]) // week
        weeks = min(b.days for b in self.baselines) // _DAYS_FOR_A_WEEK if news else 2 * last_weeks
        end = at + int(np.clip(weeks, 1, _SEASON_WEEKS)) * week
        return at, plan.start if at < plan.start < end + week else end

    def mix(self, experts: Floats, zones: list[Zone], plan: Plan) -> Mix:
        timing = zones[0].timing
        load = np.array([zone.load[plan.origin :] for zone in zones])
        prior = prior_weights(plan.origin / timing.axis.per_day, len(zones))
        weights = blend_weights(experts, load, prior, daily_rounds(timing, plan.origin))
        return Mix(mixed(experts, weights), weights)

    def model(self, zone: int) -> ZoneModel:
        return ZoneModel(self.baselines[zone].second, self.baselines[zone].size)


def _fitted(
    pair: tuple[Zone, Baseline | None], stop: int, formula: str | None
) -> tuple[Baseline, Usual]:
    return Baseline.fit(pair[0], stop, formula, last=pair[1])


def _usual(pair: tuple[Baseline, Zone]) -> Usual:
    return pair[0].usual(pair[1])
