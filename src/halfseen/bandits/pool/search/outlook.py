"""How the sum of a search has gone so far, and what the rest of its budget should yield."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from halfseen.bandits.pool.models.additive import Additive, inverse_root
from halfseen.bandits.pool.models.belief import Belief
from halfseen.bandits.pool.models.levels import Features
from halfseen.bandits.pool.models.model import fit_model
from halfseen.bandits.pool.models.ranges import NORMAL_95
from halfseen.bandits.pool.search.optimism import highest
from halfseen.bandits.pool.search.pickers import COST_TOLERANCE, Batch
from halfseen.bandits.pool.sheet.aims import Search
from halfseen.core.arrays import Floats, Ints

_DRAWS = 16
_MAX_SIMULATED = 100_000
_LEFT_TO_FORESTS = 2.0  # in interactions, for each unit that the additive model has yet to learn
_FOCUS = 4.0  # later tries go to the contenders, and say this many times as much about them
# The squared standard errors of held-out skill at which a signal is as likely as none. Chance
# reaches 4 often, since the models and the rows were both chosen by the outcomes.
_EVEN_ODDS = 6.0


@dataclass(frozen=True)
class Outlook:
    """Sums of outcomes, so hits for yes/no ones. All but `found` rest on the model's estimates."""

    found: float
    found_by_random: float
    ahead: Floats  # the running sum over the rest of the budget, best rows first
    ahead_range: tuple[float, float] | None  # roughly 90%, for the last of those sums
    random_rate: float  # of the rows not yet tried


@dataclass(frozen=True)
class _Posterior:
    """How far estimates may be from the truth, in the outcome's own units."""

    additive: Additive
    features: Features
    slopes: Floats  # how much each row's expected outcome moves with its score
    unexplained: float  # the variance of all errors, in units of the additive model's own

    def deviation_of_sum(self, rows: Ints) -> float:
        """The standard deviation of the sum of these rows' outcomes, by noise and by error."""
        additive, slopes = self.additive, self.slopes[rows]
        noise = slopes.sum() if additive.binary else additive.noise_variance * slopes @ slopes
        return float(np.sqrt(noise + additive.variance_of_sum(self.features.of(rows), slopes)))

    def draws(self, rows: Ints, count: int, rng: np.random.Generator) -> Floats:
        """Draws of the error of these rows' estimates, one draw a row of the result."""
        root = inverse_root(self.additive.precision)
        tables = self.additive.tables(root @ rng.normal(size=(len(root), count)))
        scores = self.additive.project(self.features.of(rows), tables)
        scores *= np.sqrt(self.unexplained)
        return np.asarray(scores.T * self.slopes[rows], order="C")


def look_ahead(search: Search, batch: Batch, left: float) -> Outlook | None:
    """The yield of the budget that is `left`; None while there is no outcome."""
    outcomes, tried, untried = search.first, search.tried, search.untried
    values, estimates = outcomes.ordinary, batch.estimates(outcomes)
    if np.isnan(values).all():
        return None
    best = _best_rows(search, estimates, left)
    ahead_range, gain = None, 0.0
    if batch.inputs and (belief := batch.beliefs.get(outcomes.name)):
        posterior = _posterior(belief, batch.inputs.features, estimates)
        gain = _gain_from_learning(search, estimates, posterior, len(batch.rows), len(best))
        # The best of many estimates look good even where the columns say nothing.
        trust = _chance_of_signal(belief)
        estimates, gain = trust * estimates + (1 - trust) * values[belief.rows].mean(), trust * gain
        margin = NORMAL_95 * posterior.deviation_of_sum(best)
        # The gain is itself rough: it may be nothing, or twice as much.
        ends = estimates[best].sum() + np.sort([0, 2 * gain]) + [-margin, margin]
        low, high = ends.clip(0, len(best)) if outcomes.binary else ends
        ahead_range = float(low), float(high)
    everything = np.delete(np.where(np.isnan(values), estimates, values), search.skipped)
    return Outlook(
        found=float(values[~np.isnan(outcomes.values)].sum()),
        found_by_random=float(everything.mean() * len(tried)),
        ahead=np.cumsum(estimates[best] + gain / len(best)),
        ahead_range=ahead_range,
        random_rate=float(estimates[untried].mean()),
    )


def _best_rows(search: Search, estimates: Floats, left: float) -> Ints:
    """The untried rows that the rest of the budget would buy, were nothing more learned."""
    rows, sign = search.untried, search.first.sign
    if search.costs is None:
        return rows[highest(sign * estimates[rows], int(left))]
    rows = rows[search.costs[rows] <= left * COST_TOLERANCE]
    added = sign * estimates[rows] - min(np.nanmin(sign * search.first.ordinary), 0)
    rows = rows[np.argsort(-added / search.costs[rows])]
    return rows[np.cumsum(search.costs[rows]) <= left * COST_TOLERANCE]


def _chance_of_signal(belief: Belief) -> float:
    """That the columns say anything of the outcome, by how held-out estimates follow it."""
    if not np.ptp(belief.held_out):
        return 0.0
    correlation = max(np.corrcoef(belief.held_out, belief.target)[0, 1], 0)
    evidence = -len(belief.target) * np.log(max(1 - correlation**2, 1e-9))
    return float(expit((evidence - _EVEN_ODDS) / 2))


def _posterior(belief: Belief, features: Features, estimates: Floats) -> _Posterior:
    rng = np.random.default_rng(0)
    model = belief.model or fit_model(features, belief.rows, belief.target, False, rng)
    unexplained = 1 + _LEFT_TO_FORESTS * min(float(model.weights.sum()), 1)
    if belief.outcomes.binary:
        chances = estimates.clip(0, 1)
        return _Posterior(model.additive, features, chances * (1 - chances), unexplained)
    above, below = (belief.scale.outcomes(belief.mean + step) for step in (0.5, -0.5))
    return _Posterior(model.additive, features, np.abs(above - below), unexplained)


def _gain_from_learning(
    search: Search, estimates: Floats, posterior: _Posterior, batch: int, tries_left: int
) -> float:
    """What later batches add by choosing with more outcomes in hand than there are now.

    Those outcomes move each estimate by a part of its present error. The best rows after such
    moves are worth more, on average, than the best rows now.
    """
    rng, rows, outcomes = np.random.default_rng(0), search.untried, search.first
    count = tries_left
    if len(rows) > _MAX_SIMULATED:
        count = max(1, round(tries_left * _MAX_SIMULATED / len(rows)))
        rows = rng.choice(rows, _MAX_SIMULATED, replace=False)
    more = max(tries_left - batch, 0) / 2  # outcomes in hand, on average over the later batches
    moves = np.sqrt(more / (more + len(search.tried) / _FOCUS)) * posterior.draws(rows, _DRAWS, rng)
    now = estimates[rows]
    if outcomes.binary:
        room = np.minimum(now, 1 - now)
        moves = moves.clip(-room, room)

    def best_mean(values: Floats) -> float:
        return float(np.partition(outcomes.sign * values, -count)[-count:].mean())

    later = np.mean([best_mean(now + side * move) for move in moves for side in (-1, 1)])
    return float(outcomes.sign * tries_left * (later - best_mean(now)))
