"""Fitting the law of ordinary nodes to data that may hold outliers."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints

# The nats that a parameter must gain to be used.
PRICE = 2.0
# The shares of outliers that are allowed for, so that they don't widen the law.
_OUTLIER_SHARES = (0.0, 0.01, 0.05)


class BestLaw(NamedTuple):
    law: int  # the candidate that suits all the groups together
    by_group: Floats  # each group's log-likelihood under each candidate


def best_law(tally: Ints | Floats, ordinary: Floats, odd: Floats, prices: Floats) -> BestLaw:
    """Choose among candidate laws, each mixed with some share of outliers.

    `tally` counts each group's nodes in each row of the chances: `ordinary` has a column for each
    candidate, and `odd` is the chance for an outlier. `prices` is by candidate.
    """
    tally, odd = tally.astype(np.float32), odd.astype(np.float32)[:, None]
    tables = [tally @ np.log((1 - share) * ordinary + share * odd) for share in _OUTLIER_SHARES]
    scores = np.array([table.sum(axis=0) - prices for table in tables])
    scores[1:] -= PRICE  # the share is one more parameter
    mixture, law = np.unravel_index(scores.argmax(), scores.shape)
    # One group is allowed only the smaller share, or a wide group would pass for many outliers.
    return BestLaw(int(law), tables[min(int(mixture), 1)])


def thinned(nodes: Ints, most: int) -> Ints:
    """An even sample of at most that many nodes. A law of a few numbers needs no more."""
    return nodes[:: 1 + len(nodes) // most].copy()  # a strided array would be compiled for anew
