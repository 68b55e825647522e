"""What a policy would have earned, from a log of another's choices and their probabilities."""

from typing import NamedTuple

import numpy as np

from halfseen.bandits.campaign.verdicts.boundaries import with_freedom
from halfseen.core.arrays import Floats

_Z = 1.959964  # 95%, for one look
_FEWEST_USERS = 30  # effective ones
_FEWEST_EVENTS = 3  # rewards that differ from the usual one, expected among those users
_UNCOVERED = 0.1  # the share of the policy's choices that the log may lack
_CLEAR = 4.0  # standard errors


class Value(NamedTuple):
    estimate: float
    low: float
    high: float


def objection(weights: Floats, rewards: Floats) -> str | None:
    """Why the log can't tell. A weight is the policy's probability of the arm over the log's."""
    size = effective_size(weights)
    if size == 0:
        return "the log never made these choices"
    # The weights average 1 if the log could have made every choice that the policy makes.
    surplus = weights.mean() - 1
    if abs(surplus) > max(_UNCOVERED, _CLEAR * weights.std() / np.sqrt(len(weights))):
        if surplus > 0:
            return "the logged probabilities don't fit the logged arms"
        return f"the log covers only {weights.mean():.0%} of these choices"
    if size < _FEWEST_USERS:
        return f"it rests on about {size:.0f} users"
    if size * np.mean(rewards != np.median(rewards)) < _FEWEST_EVENTS:
        return f"it rests on about {size:,.0f} users, too few for such rare rewards"
    return None


def effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def weighted(weights: Floats, rewards: Floats) -> Value:
    """Inverse propensity weighting, with weights that are scaled to sum to 1."""
    return doubly_robust(weights, rewards, np.zeros(len(rewards)), np.zeros(len(rewards)))


def doubly_robust(weights: Floats, rewards: Floats, predicted: Floats, expected: Floats) -> Value:
    """What a model `expected` of the policy, plus its weighted errors on the logged arms."""
    shares, errors = weights / weights.mean(), rewards - predicted
    correction = np.mean(shares * errors)
    terms = expected - expected.mean() + shares * (errors - correction)
    return _with_interval(float(expected.mean() + correction), terms)


def _with_interval(estimate: float, terms: Floats) -> Value:
    """A score interval: the variance grows with the mean as the skew says, as in Wilson's."""
    count, unit = len(terms), np.abs(terms).max()
    if unit == 0:
        return Value(estimate, estimate, estimate)
    second, third, fourth = (np.mean((terms / unit) ** power) for power in (2, 3, 4))
    freedom = min(count - 1, 2 * count / max(fourth / second**2 - 1, 1e-9))
    z = float(with_freedom(np.array(_Z), freedom))
    shift = z**2 * third / second / (2 * count)
    margin = np.sqrt(shift**2 + z**2 * second / count)
    return Value(estimate, estimate + unit * (shift - margin), estimate + unit * (shift + margin))
