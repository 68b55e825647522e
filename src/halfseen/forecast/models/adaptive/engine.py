"""Rolling the default method forward: the network trains weekly, the baselines every few weeks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.notes import track
from halfseen.core.parallel import run_tasks
from halfseen.forecast.aggregation.blend import blend_weights
from halfseen.forecast.aggregation.rules import mixed
from halfseen.forecast.models.adaptive.baseline import Baseline, Usual
from halfseen.forecast.models.adaptive.experts import EXPERTS, prior_weights
from halfseen.forecast.models.adaptive.network import Network
from halfseen.forecast.models.adaptive.season import Season, Span
from halfseen.forecast.models.engine import Mix, Rolled, ZoneModel
from halfseen.forecast.series.filters import smoothed
from halfseen.forecast.series.plan import Plan
from halfseen.forecast.series.zone import Zone

_SEASON_WEEKS = 8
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

    drift_expert: ClassVar[int] = EXPERTS.index("additive model")

    def roll(self, zones: list[Zone], plan: Plan, known_until: int) -> Rolled:
        """Experts' forecasts from `at` on, and the last state that later loads can't change."""
        week, size = 7 * zones[0].timing.axis.per_day, len(zones[0].load)
        starts = range(self.at, size, week)
        experts = np.empty((len(zones), size - self.at, len(EXPERTS)), np.float32)
        state, final, network = self, self, self.network
        season, usual = None, None
        for start in track(starts, "Weeks forecast"):
            stop = min(start + week, size)
            if start >= state.season[1]:
                if news := state._has_news(zones, plan.lead, start):
                    fit = partial(Baseline.fit, stop=start - plan.lead + 1, formula=self.formula)
                    baselines, usual = zip(*run_tasks(fit, zones, "Zones"), strict=True)
                    state = replace(state, baselines=baselines)
                state = replace(state, season=state._season_from(start, week, plan, news))
                season = None
            if season is None:
                pairs = zip(state.baselines, zones, strict=True)
                usual = usual or tuple(run_tasks(_usual, pairs, "Zones"))
                span = Span(state.season[0], start, min(state.season[1], size))
                training = network is None or start > self.at or stop < span.stop
                season = Season(zones, state.baselines, usual, span, self.seed, training)
            if network is None or start > self.at:
                network = season.train(network, start)
            if start - plan.lead < known_until:
                final = replace(state, at=start, network=network)
            experts[:, start - self.at : stop - self.at] = season.forecasts(network, start, stop)
        return Rolled(experts, final)

    def _has_news(self, zones: list[Zone], lead: int, at: int) -> bool:
        """Whether a new fit would have a load that the last one lacked."""
        since = slice(self.season[0] - lead + 1, at - lead + 1)
        return not self.baselines or not all(np.isnan(zone.load[since]).all() for zone in zones)

    def _season_from(self, at: int, week: int, plan: Plan, news: bool) -> tuple[int, int]:
        # A short history grows fast, so its models are renewed sooner, unless no load comes.
        last_weeks = (self.season[1] - self.season[0]) // week
        weeks = min(b.days for b in self.baselines) // 42 if news else 2 * last_weeks
        end = at + int(np.clip(weeks, 1, _SEASON_WEEKS)) * week
        return at, plan.start if at < plan.start < end + week else end

    def mix(self, experts: Floats, zones: list[Zone], plan: Plan) -> Mix:
        per_day, hierarchy = zones[0].timing.axis.per_day, plan.hierarchy
        load = np.array([zone.load[plan.origin :] for zone in zones])
        prior = prior_weights(plan.origin / per_day, len(zones))
        weights = blend_weights(experts, load, prior, per_day, plan.lead)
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
        return Mix(forecasts, weights, EXPERTS)

    def model(self, zone: int) -> ZoneModel:
        return ZoneModel(self.baselines[zone].second, self.baselines[zone].size)


def _usual(pair: tuple[Baseline, Zone]) -> Usual:
    return pair[0].usual(pair[1])
