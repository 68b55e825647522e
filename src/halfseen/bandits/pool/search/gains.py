"""What a row is worth trying for, and a diverse batch of the rows that are worth most.

Each outcome is taken at its mean plus some standard deviations. The gain is what such a row would
add: to the sum, to the best so far, or to the trade-off front. It is multiplied by the chance of
meeting the requirements, and divided by the cost.
"""

import numpy as np
from scipy.special import log_ndtr

from halfseen.bandits.pool.models.belief import MAX_PROCESS_ROWS, Belief
from halfseen.bandits.pool.search.optimism import highest
from halfseen.bandits.pool.sheet.aims import Requirement, Search
from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import over_ranges

# Standard deviations of optimism in the last batch, and how many more with the whole budget ahead.
_OPTIMISM = {"best": (1.0, 2.0), "total": (0.1, 1.0)}
_SOFTNESS = 0.3  # a row this many target units short of the best keeps 1/e of its gain
_DIRECTIONS = 64  # rays from the worst corner, along which a front is measured
_CORNER_MARGIN = 0.5  # below the worst outcomes, so that the ends of a front count too
_MAX_SEQUENCED = 200  # rows of a batch that take account of each other
_MAX_PENDING = 200
_SHORTLIST = 200  # rows at least, and ten for each row of the batch


def _log_chance(requirement: Requirement, belief: Belief, mean: Floats, variance: Floats) -> Floats:
    """The logarithm of the chance that rows with such targets meet the requirement."""
    limit = belief.scale.targets(np.array([requirement.limit]))
    side = belief.outcomes.sign * (-1 if requirement.is_ceiling else 1)
    if belief.outcomes.binary:
        met_by_no, met_by_yes = requirement.met_by(np.array([0.0, 1.0]))
        yes = belief.scale.outcomes(mean).clip(1e-6, 1 - 1e-6)
        chance = np.where(met_by_yes, yes, 1e-9) + np.where(met_by_no, 1 - yes, 0)
        return np.asarray(np.log(chance))
    return np.asarray(log_ndtr(side * (mean - limit) / np.sqrt(variance)))


class Gains:
    """The logarithm of each row's gain. `share_later` of the budget comes after this batch."""

    def __init__(
        self,
        search: Search,
        beliefs: dict[str, Belief],
        share_later: float,
        rng: np.random.Generator,
        goal: str | None = None,
    ) -> None:
        self.search, self.beliefs = search, beliefs
        self.aims = [beliefs[each.name] for each in search.aims if each.name in beliefs]
        goal = goal or ("best" if search.seeks_best else "total")
        self.adds_up = goal == "total" and len(self.aims) == 1
        last, slope = _OPTIMISM[goal]
        # A process that saw only some of the outcomes is more unsure than it need be.
        seen = min(MAX_PROCESS_ROWS / len(search.tried), 1)
        self.optimism = (last + slope * share_later) * np.sqrt(seen)
        # To find the best, cheap rows serve first; late in a search a good row is worth more.
        self.cost_power = (1 + share_later) / 2 if goal == "best" else 1.0
        rays = np.abs(rng.normal(size=(len(self.aims), _DIRECTIONS if len(self.aims) > 1 else 1)))
        self.rays = rays / np.linalg.norm(rays, axis=0)
        self.corner = np.array([[aim.target.min() - _CORNER_MARGIN] for aim in self.aims])
        self.front = np.zeros(self.rays.shape[1])
        self.include(search.acceptable)

    def include(self, rows: Ints) -> None:
        """Move the front out to these rows' means."""
        means = np.array([aim.mean[rows] for aim in self.aims])
        self.front = np.maximum(self.front, self._reach(means).max(axis=0, initial=0))

    def of(self, rows: Ints, variances: dict[str, Floats]) -> Floats:
        """`variances` are these rows', once the rows chosen before them are known."""
        hopes = np.array(
            [
                aim.mean[rows] + self.optimism * np.sqrt(variances[aim.outcomes.name])
                for aim in self.aims
            ]
        )
        gains = self._added(hopes[0]) if self.adds_up else self._advance(hopes)
        return gains + self._log_feasibility(rows) - self._log_costs(rows)

    def of_all(self, rows: Ints, variances: dict[str, Floats]) -> Floats:
        """The same for very many rows. `variances` are those of the whole table."""

        def of_some(start: int, stop: int) -> Floats:
            some = rows[start:stop]
            return self.of(some, {name: values[some] for name, values in variances.items()})

        return np.concatenate(over_ranges(of_some, len(rows), 16_384))

    def _log_feasibility(self, rows: Ints) -> Floats:
        total = np.zeros(len(rows))
        for requirement in self.search.requirements:
            if (belief := self.beliefs.get(requirement.name)) and belief.variance is not None:
                total += _log_chance(requirement, belief, belief.mean[rows], belief.variance[rows])
        return total

    def _log_costs(self, rows: Ints) -> Floats | float:
        costs = self.search.costs
        return 0.0 if costs is None else self.cost_power * np.log(costs[rows])

    def _added(self, hopes: Floats) -> Floats:
        """What a row adds to the sum: from zero, or from the worst outcome if that is lower."""
        if self.search.costs is None and not self.search.requirements:
            return hopes
        aim = self.aims[0]
        seen = aim.outcomes.sign * aim.outcomes.ordinary[aim.rows]
        added = aim.outcomes.sign * aim.scale.outcomes(hopes) - min(seen.min(), 0)
        return _log_softplus(added / (0.01 * np.ptp(seen)))

    def _reach(self, targets: Floats) -> Floats:
        """How far along each ray each row reaches before one of its outcomes falls short."""
        return np.asarray(np.min((targets - self.corner)[:, :, None] / self.rays[:, None], axis=0))

    def _advance(self, hopes: Floats) -> Floats:
        """How far the front moves out, over all rays. With one outcome the front is the best."""
        logs = _log_softplus((self._reach(hopes) - self.front) / (_SOFTNESS / len(self.aims) ** 2))
        most = logs.max(axis=1)
        return np.asarray(most + np.log(np.exp(logs - most[:, None]).mean(axis=1)))


def _log_softplus(x: Floats) -> Floats:
    far_below = -30.0  # from here on, softplus is the exponential
    return np.where(x < far_below, x, np.log(np.logaddexp(0, np.maximum(x, far_below))))


def diverse_batch(gains: Gains, candidates: Ints, size: int, rng: np.random.Generator) -> Ints:
    """Up to `size` rows, best first.

    Pending rows and the batch's earlier rows count as known, which removes the doubt around them
    and sends the next row elsewhere.
    """
    known = {
        name: each.variance for name, each in gains.beliefs.items() if each.variance is not None
    }
    worth = gains.of_all(candidates, known)
    worth += 1e-9 * rng.random(len(worth))  # equal rows are equally likely
    sequenced = min(size, _MAX_SEQUENCED)
    listed = _shortlist(worth, max(_SHORTLIST, 10 * sequenced), rng)
    pending = rng.permutation(gains.search.pending)[:_MAX_PENDING]
    rows = np.concatenate([pending, candidates[listed]])
    steps = len(pending) + sequenced
    doubts = {aim.outcomes.name: _Doubt(aim, rows, steps) for aim in gains.aims}
    chosen: list[int] = []
    for step in range(steps):
        place = step
        if step >= len(pending):
            now = gains.of(rows, {name: doubt.variances for name, doubt in doubts.items()})
            now[chosen] = -np.inf
            place = int(now.argmax())
        chosen.append(place)
        for doubt in doubts.values():
            doubt.observe(place)
        if len(gains.aims) > 1:
            gains.include(rows[place : place + 1])
    batch = rows[chosen[len(pending) :]]
    worth[np.isin(candidates, batch)] = -np.inf
    return np.r_[batch, candidates[highest(worth, size - sequenced)]] if size > sequenced else batch


def _shortlist(worth: Floats, count: int, rng: np.random.Generator) -> Ints:
    """The best rows, and a sample of the next best: in a dense table the best are neighbours."""
    ranked = highest(worth, min(len(worth), max(2 * count, len(worth) // 10)))
    others = rng.permutation(ranked[count:])[:_SHORTLIST]
    return np.concatenate([ranked[:count], others])


class _Doubt:
    """The variances of some rows' outcomes, as one after another of them becomes known."""

    def __init__(self, belief: Belief, rows: Ints, steps: int) -> None:
        assert belief.process
        self.covariance = belief.process.posterior_covariance(rows)
        self.least = belief.process.covariance.noise_variance
        self.variances = np.maximum(self.covariance.diagonal(), self.least)
        self.updates, self.count = np.zeros((steps, len(rows))), 0

    def observe(self, place: int) -> None:
        """One more column of a Cholesky factor."""
        earlier = self.updates[: self.count]
        update = (self.covariance[place] - earlier[:, place] @ earlier) / np.sqrt(
            self.variances[place]
        )
        self.updates[self.count], self.count = update, self.count + 1
        self.variances = np.maximum(self.variances - update**2, self.least)
