"""Periods are runs of tickets, short enough that the arms in one meet the same kind of users."""

from functools import cache
from typing import NamedTuple

import numpy as np

from halfseen.bandits import checks
from halfseen.core.arrays import Floats, Ints, Mask

_TICKETS_PER_ARM = 16  # in the shortest period; one ticket's worth of each goes to its own mean
_GROWTH = 0.03  # a later period is this share of the tickets before it
_OLDEST_SHARE = 0.05  # of the tickets, which show how many rewards come in the end
_CLEAR = 3.0  # standard errors
_FEWEST_SUCCESSES = 10  # a shorter run of successes may be luck


class Tallies(NamedTuple):
    """Sums over the rewards y of each period (a row) and arm (a column).

    A reward's weight w is one over the probability that its arm had.
    """

    rewards: Floats  # their number
    w: Floats
    ww: Floats
    wy: Floats
    wwy: Floats
    wwyy: Floats

    @classmethod
    def of(
        cls, periods: Ints, arms: Ints, weights: Floats, rewards: Floats, shape: tuple[int, int]
    ) -> "Tallies":
        cells, size = periods * shape[1] + arms, shape[0] * shape[1]
        sums = [np.bincount(cells, term, size) for term in terms(weights, rewards)]
        return cls(*np.array(sums, np.float64).reshape(len(sums), *shape))

    @property
    def sizes(self) -> Floats:
        """The number of equal weights that would say as much."""
        return ratio(self.w**2, self.ww)

    @property
    def means(self) -> Floats:
        return ratio(self.wy, self.w)

    def deviations(self, centres: Floats) -> Floats:
        """The mean squared distance of the rewards from these centres."""
        return np.maximum(
            ratio(self.wwyy - 2 * centres * self.wwy + centres**2 * self.ww, self.ww), 0
        )

    def padded(self, periods: int) -> "Tallies":
        return Tallies(*np.pad(np.array(self), [(0, 0), (0, periods - len(self.w)), (0, 0)]))

    def column(self, arm: int) -> "Tallies":
        return Tallies(*(sums[:, [arm]] for sums in self))


def terms(weights: Floats, rewards: Floats) -> list[Floats]:
    """What each reward adds to the tallies, in their order."""
    weighted = weights * rewards
    return [np.ones(len(weights)), weights, weights**2, weighted, weights * weighted, weighted**2]


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Zero where the bottom is."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))


def period_of(tickets: Ints, n_arms: int) -> Ints:
    return np.searchsorted(_period_ends(n_arms), tickets)


@cache
def _period_ends(n_arms: int) -> Ints:
    ends = [_TICKETS_PER_ARM * n_arms]
    while ends[-1] < checks.MAX_HORIZON:
        ends.append(ends[-1] + max(ends[0], int(_GROWTH * ends[-1])))
    return np.array(ends)


def only_successes(asked: float, told: Tallies, origin: float) -> bool:
    """Whether many tickets are untold, and every reward is the same positive one.

    The tallies measure rewards from `origin`, which is one of them.
    """
    count = told.rewards.sum()
    return bool(min(count, asked - count) >= _FEWEST_SUCCESSES and origin > 0 == told.wwyy.sum())


def lopsided_periods(asked: Floats, told: Tallies, origin: float) -> Mask:
    """The periods whose rewards so far are no fair sample, as when failures are told late.

    They lack more rewards than the oldest periods do, and those that they have are unlike the
    others. The arms play no part in this, so it favours none of them.
    """
    counts = told.rewards.sum(axis=1)
    untold = asked - counts
    if only_successes(asked.sum(), told, origin):
        return np.asarray(untold > 0)
    nowhere = np.zeros(len(asked), np.bool_)
    if not untold.any():
        return nowhere
    oldest = np.cumsum(asked) - asked <= _OLDEST_SHARE * asked.sum()
    lost = untold[oldest].sum() / asked[oldest].sum()
    noise = np.sqrt(lost * (1 - lost) * asked * (1 + asked / asked[oldest].sum()))
    behind = untold > lost * asked + _CLEAR * noise
    if not (counts[behind].any() and counts[~behind].any()):
        return nowhere
    groups = Tallies(*np.array([[sums[behind].sum(), sums[~behind].sum()] for sums in told]))
    variance = (
        groups.deviations(groups.wy.sum() / groups.w.sum()) @ groups.sizes / groups.sizes.sum()
    )
    gap = groups.means[0] - groups.means[1]
    return behind if gap**2 > _CLEAR**2 * variance * (1 / groups.sizes).sum() else nowhere
