"""One p-value a node, from its degree and from where, and which way, its links go."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import stdtrit

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.parallel import run_tasks
from halfseen.networks.graph.base import Graph
from halfseen.networks.outliers import balance, degree, groups, profile
from halfseen.networks.outliers.loose import loose_blocks
from halfseen.networks.outliers.partitions import Partitioner
from halfseen.networks.outliers.subgraphs import among

# A node costs as much as this many ends of links, in each direction.
_WORK_OF_A_NODE = 10
# Below this much work, at most this many partitions. Larger networks' partitions differ less.
_PARTITIONS = (1e4, 32), (2e4, 24), (1e5, 16), (5e5, 10), (5e6, 4)
# Partitions are made this many at a time, whatever the number of threads.
_AT_A_TIME = 2
# More are made while the list at this rate is unsettled: p-values must not depend on the user's.
_USUAL_FDR = 0.05
# The list is settled once no more than this share of its length is in doubt.
_UNSETTLED_SHARE = 0.2
# Two partitions are the same if they agree on this share of the nodes.
_AGREEING = 0.9
# Where they differ, at least this share of the most partitions is made.
_LEAST_SHARE = 0.2
# Generous: leaving an ordinary node out of the second test costs little.
_SUSPECT_FDR = 0.25
# Nodes whose links go this far astray take no part in fitting the law of the degrees.
_ASTRAY = np.log(0.02)
# The range of −log p that shows how ordinary nodes tail off.
_SHOULDER = np.log(10), np.log(3000)
# The candidates for that tail's mean. A slower tail can't be told from a flat one on the shoulder.
_INFLATIONS = np.geomspace(1, 5, 81)
# A share of 1 in the tail would give all other nodes the same p-value.
_MOST_IN_TAIL = 0.9
# The null is stretched only as far as the data demand, by this margin.
_STANDARD_ERRORS = 2.0


@dataclass(frozen=True, eq=False)
class Scores:
    """Logarithms of p-values, which would underflow for the clearest outliers."""

    log_p: Floats
    log_p_degree: Floats
    labels: Ints  # by the best of the partitions
    tested: int  # the nodes with a link
    uneven: bool  # whether degrees vary inside the groups by more than chance
    inflation: float  # how much slower than in theory the ordinary nodes' scores tail off
    final: bool  # whether no split would improve the labels

    def flagged(self, fdr: float) -> Ints:
        oddest = np.argsort(self.log_p, kind="stable")[: self.tested]
        return oddest[discoveries(self.log_p[oddest], fdr)]


def discoveries(log_p: Floats, fdr: float) -> Ints:
    """Benjamini and Hochberg's rule. The smallest p-value comes first."""
    order = np.argsort(log_p, kind="stable")
    passing = log_p[order] <= np.log(fdr) + np.log(np.arange(1, len(order) + 1) / len(order))
    return order[: np.flatnonzero(passing).max(initial=-1) + 1]


def score_nodes(graph: Graph, seed: int) -> Scores:
    """Each node's mean over many partitions, so that no one start of the search decides.

    A node without a link is not tested, and changes nothing for the others.
    """
    linked = graph.degrees > 0
    each = _from_many_starts(among(graph, linked), seed)
    log_p, by_degree = np.zeros((2, len(linked)))
    log_p[linked] = np.mean([one.log_p for one in each], axis=0)
    by_degree[linked] = np.mean([one.log_p_degree for one in each], axis=0)
    uneven = len([one for one in each if one.uneven]) > len(each) / 2
    inflation = float(np.mean([one.inflation for one in each]))
    labels = each[0].labels.max() + 1 + groups.sides(graph)
    labels[linked] = each[0].labels
    return Scores(log_p, by_degree, labels, each[0].tested, uneven, inflation, each[0].final)


def _from_many_starts(graph: Graph, seed: int) -> list[Scores]:
    """The scores from each partition, the best partition first."""
    directions = 2 if graph.directed else 1
    work = graph.neighbours.nnz + directions * _WORK_OF_A_NODE * graph.n_nodes
    partitioner = Partitioner.of(graph, seed)
    most = next((count for limit, count in _PARTITIONS if work < limit), 1)
    if partitioner.beyond_doubt:
        most = 1
    score = partial(_from_one_start, partitioner, seed)
    found: list[tuple[float, Scores]] = []
    for first in range(0, most, _AT_A_TIME):
        found += run_tasks(score, range(first, min(first + _AT_A_TIME, most)), "Testing the nodes")
        each = [scores for _, scores in found]
        # Partitions that differ may give the same list by chance, so a few are not believed.
        believed = len(each) >= _LEAST_SHARE * most or _agree(each[0].labels, each[-1].labels)
        if len(each) == most or (believed and _is_settled(np.array([one.log_p for one in each]))):
            break
    return [scores for _, scores in sorted(found, key=lambda pair: -pair[0])]


def _agree(one: Ints, other: Ints) -> bool:
    """Whether each group of either partition lies nearly whole in one group of the other."""
    k = max(one.max(), other.max()) + 1
    shared = np.bincount(one * k + other, minlength=k * k).reshape(k, k)
    return all(shared.max(axis=axis).sum() >= _AGREEING * len(one) for axis in (0, 1))


def _is_settled(log_p: Floats) -> bool:
    """Whether more partitions than these, one a row, would hardly change who is flagged."""
    count, n = log_p.shape
    mean, error = log_p.mean(axis=0), log_p.std(axis=0, ddof=1) / count**0.5
    flagged = len(discoveries(mean, _USUAL_FDR))
    threshold = np.log(_USUAL_FDR * (flagged + 1) / n)
    in_doubt = np.abs(mean - threshold) < stdtrit(count - 1, 0.95) * error
    return bool(in_doubt.sum() <= _UNSETTLED_SHARE * flagged)


def _from_one_start(partitioner: Partitioner, seed: int, start: int) -> tuple[float, Scores]:
    """The ICL of one partition, and the scores against it.

    Every node is tested twice, the second time without the suspects, who would mask each other.
    """
    graph = partitioner.problem.graph
    labels, blocks, icl = partitioner.grouping(seed, start)
    k, side = labels.max() + 1, groups.sides(graph)
    parts = [side == 0, side == 1] if graph.bipartite else [side == 0]
    views = groups.views(partitioner.ways, labels, np.ones(len(labels), bool), k)
    grouped = ~loose_blocks(graph, labels, views[0].between[0])[labels]
    # Tiers are cut without asking the ICL, so a search may yet join them again.
    has_tiers = _count(labels[grouped]) > _count(blocks[grouped])
    final = partitioner.beyond_doubt and not has_tiers
    if not grouped.all():
        del views  # each is as large as nodes × groups
        views = groups.with_nearest(groups.views(partitioner.ways, labels, grouped, k), side)
    labels = views[0].labels
    log_p, by_degree, uneven = _tests(views, parts)
    del views
    member = np.ones(len(labels), bool)
    member[discoveries(_empirical(log_p, grouped)[0], _SUSPECT_FDR)] = False
    if not member.all() or not grouped.all():
        log_p, by_degree, uneven = _tests(groups.views(partitioner.ways, labels, member, k), parts)
    log_p, inflation = _empirical(log_p, grouped)
    return icl, Scores(log_p, by_degree, labels, len(labels), uneven, inflation, final)


def _count(labels: Ints) -> int:
    return int(np.count_nonzero(np.bincount(labels)))


def _tests(views: list[groups.View], parts: list[Mask]) -> tuple[Floats, Floats, bool]:
    """Each part of the nodes is compared only with itself."""
    combined, by_degree, uneven = [], [], False
    one_way = balance.log_p_values(*views) if len(views) == 2 else None
    for at, view in enumerate(views):
        astray = profile.log_p_values(view, parts)
        # The two tests are independent at ordinary nodes, so one may screen for the other's fit.
        many, wide = degree.log_p_values(view, parts, astray > _ASTRAY)
        by_degree.append(many)
        if one_way is not None:
            many = _bonferroni([many, one_way[at]])
        combined.append(many + astray + np.log1p(-many - astray))  # Fisher's combination
        uneven |= wide
    return _bonferroni(combined), _bonferroni(by_degree), uneven


def _bonferroni(logs: Sequence[Floats]) -> Floats:
    """One log p-value from several tests: the smallest, corrected for their number."""
    return np.asarray(np.minimum(np.min(logs, axis=0) + np.log(len(logs)), 0))


def _empirical(log_p: Floats, ordinary: Mask) -> tuple[Floats, float]:
    """Stretch the null to the network, where mildly odd nodes are clearly too common for it.

    In theory −log p is exponential with mean 1. No block model fits a real network that well.
    Returns the new log p-values, and the mean of the exponential that does fit.
    """
    (low, high), scores = _SHOULDER, -log_p[ordinary]
    shoulder = scores[(scores > low) & (scores < high)] - low

    # How slowly the scores tail off: the least mean that the shoulder, cut at both ends, allows.
    means = _INFLATIONS
    fit = -shoulder.sum() / means - len(shoulder) * np.log(-means * np.expm1((low - high) / means))
    inflation = float(means[np.argmax(fit > fit.max() - _STANDARD_ERRORS**2 / 2)])

    # How many ordinary nodes lie past the shoulder's start: again the least that the data allow.
    beyond = len(shoulder) / -np.expm1((low - high) / inflation)
    share = (beyond - _STANDARD_ERRORS * beyond**0.5) / max(1, len(scores))
    level = np.log(np.clip(share, np.exp(-low), _MOST_IN_TAIL))

    # The new scale passes through that share at the shoulder's start, and is straight either side.
    stretched = np.where(log_p < -low, level + (log_p + low) / inflation, log_p * level / -low)
    return stretched, inflation
