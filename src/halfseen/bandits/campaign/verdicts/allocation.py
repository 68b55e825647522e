"""The default policy: each arm's share of the users, from how the arms stand."""

from typing import NamedTuple

import numpy as np

from halfseen.bandits.campaign.verdicts.comparisons import Standing, compare
from halfseen.bandits.campaign.verdicts.periods import Tallies, lopsided_periods
from halfseen.bandits.contextual.model import log_odds_behind
from halfseen.bandits.linear.bias import Geometry
from halfseen.core.arrays import Floats, Mask

LEADER_SHARE = 0.8  # at most, until there is a winner; a verdict then takes half as long again
_EVEN_SHARE = 0.03  # is spread over all arms for ever, so that a change is noticed
# With features, an arm that can't win may still be the one that measures a feature or the bias.
_EVEN_SHARE_WITH_FEATURES = 0.3


class Plan(NamedTuple):
    standing: Standing
    winner: int | None


def make_plan(
    asked: Tallies,
    told: Tallies,
    origin: float,
    active: Mask,
    goal: str,
    has_window: bool = False,
    geometry: Geometry | None = None,
) -> Plan:
    """Where failures are still to come, every untold ticket stands in for one.

    That is fair within a period, whose tickets have all waited about as long. The tallies measure
    rewards from `origin`, and only the weights of `asked` are used.
    """
    waiting = lopsided_periods(asked.rewards.sum(axis=1), told, origin) | has_window
    count, w, ww = (np.where(waiting[:, None], asked[k] - told[k], 0) for k in range(3))
    w, ww = np.where(count > 0, w, 0), np.where(count > 0, ww, 0)  # not what rounding leaves
    failures = np.array([count, w, ww, -origin * w, -origin * ww, origin**2 * ww])
    comparison = compare(Tallies(*(np.array(told) + failures)), goal, geometry)
    verdict = comparison.verdict(active) if goal == "earn" else None
    return Plan(comparison.standing, verdict.winner if verdict else None)


def shares(plan: Plan, offered: Mask, goal: str, has_features: bool = False) -> Floats:
    """The probability of each arm. One that nothing is known of gets an even share.

    `earn` is Thompson sampling with a floor under the leader's rivals. `decide` divides the users
    between the leader and its closest rivals so as to part them soonest.
    """
    even = offered / offered.sum()
    effects, variances = plan.standing
    known = np.flatnonzero(offered & ~np.isnan(effects + variances))
    if len(known) < 2:
        return np.asarray(even)
    leader = known[effects[known].argmax()]
    rivals = known[known != leader]
    errors = np.sqrt(variances[leader] + variances[rivals]) + 1e-300
    z = np.minimum(effects[leader] - effects[rivals], 100 * errors) / errors
    weights = np.exp((z.min() ** 2 - z**2) / 2)
    if goal == "decide":  # every rival must be beaten, so a batch must not all go to the closest
        weights = np.sqrt(weights)
    weights /= weights.sum()
    if goal == "decide":
        lead = 1 - 1 / (1 + np.linalg.norm(weights))
    else:
        lead = 1 / (1 + np.exp(log_odds_behind(z)).sum())
        lead = lead if plan.winner == leader else min(lead, LEADER_SHARE)
    chances = even.copy()
    mass = even[known].sum()
    chances[leader], chances[rivals] = mass * lead, mass * (1 - lead) * weights
    spread = _EVEN_SHARE_WITH_FEATURES if has_features else _EVEN_SHARE
    return np.asarray((1 - spread) * chances + spread * even)
