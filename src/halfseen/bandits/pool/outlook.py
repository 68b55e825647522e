"""How a search has gone so far, and what the rest of its budget should yield."""

from dataclasses import dataclass

import numpy as np

from halfseen.bandits.pool.doubt import Doubt
from halfseen.bandits.pool.optimism import highest
from halfseen.bandits.pool.outcomes import Outcomes
from halfseen.bandits.pool.pickers import Batch
from halfseen.core.arrays import Floats
from halfseen.core.parallel import serial_blas

_NORMAL_95 = 1.645
_DRAWS = 16
_MAX_SIMULATED = 100_000


@dataclass(frozen=True)
class Outlook:
    """Sums of outcomes, so hits for yes/no ones. All but `found` rest on the model's estimates."""

    found: float
    found_by_random: float
    ahead: Floats  # the running sum over the rest of the budget, best rows first
    ahead_range: tuple[float, float] | None  # roughly 90%, for the last of those sums
    random_rate: float  # of the rows not yet tried


def look_ahead(outcomes: Outcomes, batch: Batch, tries_left: int) -> Outlook | None:
    """The yield of the rest of the budget; None while there is no outcome."""
    tried, untried = outcomes.tried, outcomes.untried
    if not len(tried):
        return None
    everything = np.where(np.isnan(outcomes.values), batch.estimates, outcomes.values)
    best = untried[highest(outcomes.sign * batch.estimates[untried], tries_left)]
    ahead = np.cumsum(batch.estimates[best])
    ahead_range = None
    if batch.doubt:
        with serial_blas():
            gain = _gain_from_learning(outcomes, batch, batch.doubt, tries_left)
            margin = _NORMAL_95 * batch.doubt.of_sum(best)
        # The gain is itself rough: it may be nothing, or twice as much.
        ends = ahead[-1] + np.sort([0, 2 * gain]) + [-margin, margin]
        low, high = ends.clip(0, tries_left) if outcomes.binary else ends
        ahead_range = float(low), float(high)
        ahead += gain * np.arange(1, tries_left + 1) / tries_left
    return Outlook(
        found=float(outcomes.values[tried].sum()),
        found_by_random=float(everything.mean() * len(tried)),
        ahead=ahead,
        ahead_range=ahead_range,
        random_rate=float(batch.estimates[untried].mean()),
    )


def _gain_from_learning(outcomes: Outcomes, batch: Batch, doubt: Doubt, tries_left: int) -> float:
    """What later batches add by choosing with more outcomes in hand than there are now.

    Those outcomes move each estimate by a part of its present error. The best rows after such
    moves are worth more, on average, than the best rows now.
    """
    rng, rows = np.random.default_rng(0), outcomes.untried
    count = tries_left
    if len(rows) > _MAX_SIMULATED:
        count = max(1, round(tries_left * _MAX_SIMULATED / len(rows)))
        rows = rng.choice(rows, _MAX_SIMULATED, replace=False)
    more = (tries_left - len(batch.rows)) / 2  # outcomes in hand, on average over the later batches
    moves = np.sqrt(more / (more + len(outcomes.tried))) * doubt.draws(rows, _DRAWS, rng)
    now = batch.estimates[rows]
    if outcomes.binary:
        room = np.minimum(now, 1 - now)
        moves = moves.clip(-room, room)

    def best_mean(values: Floats) -> float:
        return float(np.partition(outcomes.sign * values, -count)[-count:].mean())

    later = np.mean([best_mean(now + side * move) for move in moves for side in (-1, 1)])
    return float(outcomes.sign * tries_left * (later - best_mean(now)))
