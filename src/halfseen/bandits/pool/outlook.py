"""How a search has gone so far, and what the rest of its budget should yield."""

from dataclasses import dataclass

import numpy as np

from halfseen.bandits.pool.levels import Floats
from halfseen.bandits.pool.optimism import highest
from halfseen.bandits.pool.outcomes import Outcomes
from halfseen.bandits.pool.pickers import Batch

_NORMAL_95 = 1.645


@dataclass(frozen=True)
class Outlook:
    """Sums of outcomes, so hits for yes/no ones. All but `found` rest on the model's estimates."""

    found: float
    found_by_random: float
    ahead: Floats  # the running sum over the rest of the budget, best rows first
    ahead_range: tuple[float, float] | None  # 90%, for the last of those sums
    random_rate: float  # of the rows not yet tried


def look_ahead(outcomes: Outcomes, batch: Batch, tries_left: int) -> Outlook | None:
    """The yield of trying the best rows as they look now; None while there is no outcome."""
    tried, untried = outcomes.tried, outcomes.untried
    if not len(tried):
        return None
    everything = np.where(np.isnan(outcomes.values), batch.estimates, outcomes.values)
    best = untried[highest(outcomes.sign * batch.estimates[untried], tries_left)]
    ahead = np.cumsum(batch.estimates[best])
    ahead_range = None
    if batch.deviation:
        ends = ahead[-1] + _NORMAL_95 * batch.deviation(best) * np.array([-1, 1])
        low, high = ends.clip(0, tries_left) if outcomes.binary else ends
        ahead_range = float(low), float(high)
    return Outlook(
        found=float(outcomes.values[tried].sum()),
        found_by_random=float(everything.mean() * len(tried)),
        ahead=ahead,
        ahead_range=ahead_range,
        random_rate=float(batch.estimates[untried].mean()),
    )
