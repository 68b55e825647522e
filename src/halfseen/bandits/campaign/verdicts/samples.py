"""The rewards that a verdict rests on, with all that is needed to compare like with like."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halfseen.bandits.campaign.verdicts.comparisons import ArmComparison, Comparison, compare
from halfseen.bandits.campaign.verdicts.intervals import Moments, tail_freedom
from halfseen.bandits.campaign.verdicts.periods import Tallies, ratio, terms
from halfseen.bandits.linear.bias import Geometry
from halfseen.core.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Sample:
    """The first five have an entry for each ticket. `offers` points to the rows of `offered`."""

    periods: Ints
    arms: Ints
    weights: Floats
    rewards: Floats
    offers: Ints
    offered: Mask  # each distinct set of available arms
    may_be_large: bool = False  # whether a reward may be far larger than any so far
    by_context: bool = False  # whether the probabilities differed between users of one period

    def take(self, rows: Mask | Ints) -> "Sample":
        columns = ("periods", "arms", "weights", "rewards", "offers")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    @property
    def origin(self) -> float:
        """Sums of squares lose their digits unless rewards are measured from one of them."""
        return float(self.rewards[0]) if len(self.rewards) else 0.0

    @cached_property
    def tallies(self) -> Tallies:
        return self._tallies(np.ones(len(self.arms), np.bool_))

    def comparison(self, goal: str, geometry: Geometry | None = None) -> Comparison:
        if geometry is None and len(self.offered) > 1:
            comparison: Comparison = ArmComparison(self.tallies, goal, self._shared)
        else:
            comparison = compare(self.tallies, goal, geometry)
        if self.may_be_large and len(self.arms):
            moments = Moments.of(self.arms, np.ones(len(self.arms)), self.rewards, self._shape[1])
            comparison.freedom = tail_freedom(moments, np.inf)
        return comparison

    @cached_property
    def _shape(self) -> tuple[int, int]:
        return int(self.periods.max(initial=0)) + 1, self.offered.shape[1]

    def _tallies(self, rows: Mask) -> Tallies:
        columns = self.periods, self.arms, self.weights, self.rewards - self.origin
        periods, arms, weights, rewards = (column[rows] for column in columns)
        return self._cautious(Tallies.of(periods, arms, weights, rewards, self._shape), rows)  # type: ignore[arg-type]

    def _shared(self, reference: int) -> tuple[Tallies, Tallies]:
        """Each arm where the reference was available too, and the reference where that arm was."""
        both, own = self.offered[self.offers, reference], self.arms == reference
        added = terms(self.weights[own], self.rewards[own] - self.origin)
        tallies = Tallies(*(self._where_offered(term, own) for term in added))
        return self._tallies(both), self._cautious(tallies, both)

    def _where_offered(self, values: Floats, rows: Mask) -> Floats:
        """The sums of these tickets' values, for each period and each arm that was available."""
        if len(self.offered) == 1:
            sums = np.bincount(self.periods[rows], values, self._shape[0])
            return np.asarray(sums[:, None] * self.offered, np.float64)
        from scipy import sparse

        places, shape = (self.periods[rows], self.offers[rows]), (self._shape[0], len(self.offered))
        return np.asarray(sparse.csr_array((values, places), shape) @ self.offered, np.float64)

    def _cautious(self, tallies: Tallies, rows: Mask) -> Tallies:
        """An arm's weights should add up to all users. Any shortfall is users whom it never met.

        They count as one more reward of that great weight, which lowers the effective number.
        """
        if not self.by_context:
            return tallies
        unmet = np.maximum(self._where_offered(np.ones(rows.sum()), rows) - tallies.w, 0)
        sizes = ratio((tallies.w + unmet) ** 2, tallies.ww + unmet**2)
        factor = np.maximum(ratio(tallies.sizes, sizes), 1)
        return tallies._replace(
            ww=factor * tallies.ww, wwy=factor * tallies.wwy, wwyy=factor * tallies.wwyy
        )
