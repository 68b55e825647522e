"""Setting one partition against another."""

import numpy as np
from scipy.sparse import coo_array
from scipy.special import entr

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph.sparse import Matrix

_SHUFFLED_NODES = 200_000  # over all shuffles, which gives chance's share to about 0.001
_MOST_SHUFFLES = 200
_AS_GOOD = 3.0  # nats, or odds of 20 to 1
_LEAST_WEIGHT = 0.02  # a fit that would count for less is not worth sampling from


def overlaps(one: Ints, other: Ints) -> Matrix:
    """How many nodes each group of one partition shares with each group of the other."""
    return coo_array((np.ones(len(one)), (one, other))).tocsr()


def matches(labels: Ints, reference: Ints, behind: float) -> Ints:
    """Each group's counterpart in a reference that scores `behind` more nats.

    That is the reference group that holds most of it. If the fits are about as good, only the
    largest piece of a group that was cut keeps it; a finer fit further behind has only cut along
    noise. The other pieces, and one more entry at the end, get a number past the last.
    """
    shared, none = overlaps(labels, reference), reference.max() + 1
    home = shared.argmax(axis=1)
    if behind < _AS_GOOD:
        home = np.where(shared.argmax(axis=0)[home] == np.arange(len(home)), home, none)
    return np.append(home, none)


def weights_of_fits(scores: Floats, n: int) -> Floats:
    """How much each fit counts towards confidence.

    Draws from one posterior differ by some √n nats, so a fit that near the best is a rival to it.
    One far behind is a failed search, which says nothing about the nodes.
    """
    weights = np.exp((scores - scores.max()) / np.sqrt(n))
    weights[weights < _LEAST_WEIGHT] = 0
    return np.asarray(weights / weights.sum())


def adjusted_mutual_information(one: Ints, other: Ints) -> float:
    """1 for equal partitions and about 0 for unrelated ones.

    Chance's share comes from shuffles. scikit-learn's exact sum takes minutes for many groups.
    """
    n, rng = len(one), np.random.default_rng(0)

    def entropy(labels: Ints) -> float:
        return float(entr(np.unique(labels, return_counts=True)[1] / n).sum())

    scaled, apart = one.astype(np.int64) * (int(other.max()) + 1), entropy(one) + entropy(other)
    shuffles = int(np.clip(_SHUFFLED_NODES // n, 1, _MOST_SHUFFLES))
    chance = apart - np.mean([entropy(scaled + rng.permutation(other)) for _ in range(shuffles)])
    return float((apart - entropy(scaled + other) - chance) / max(apart / 2 - chance, 1e-12))
