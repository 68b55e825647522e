"""The assortative block model: how well a partition explains a network.

Links are Poisson. Pairs between communities share one rate, and each community has a rate of its
own, which is integrated out under a prior fitted to them all. That prior is on cohesion: the rate
times the community's share of the network, which is near its share of links that stay inside.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln, logit, xlogy

from halfseen.core.arrays import Floats, Ints
from halfseen.learning import priors
from halfseen.learning.regression import regress
from halfseen.networks.partitions.moves import NO_EXPOSURE, Prices
from halfseen.networks.partitions.network import (
    EXPOSURE,
    LINKS,
    NODES,
    Network,
    group_totals,
    is_inside,
    no_rows,
)

# At their full price, labels sweep hundreds of small real groups, such as protein complexes, into
# one background. So those of groups below this share of the nodes cost less.
_SMALL_SHARE = 0.005
_DISCOUNT = 2.25  # nats. With 2, a half-observed protein network still fell into one background
_FEW_NODES = 25  # a group of fewer is small in any network
CLEAR = 3.0  # nats of evidence, or odds of 20 to 1
_COST_OF_THE_RATES = 1.5  # nats, for fitting the prior and the outside rate
_STRENGTH_BINS = 8  # in each standard deviation: the law of weights is fitted to binned ones
_STRONGEST = 4.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Partition:
    """Labels from 0, with none skipped, for a network whose bonus holds the ties' strengths."""

    network: Network
    labels: Ints
    discount: float = _DISCOUNT

    @cached_property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def inside(self) -> Floats:
        """The links, exposure and nodes inside each group."""
        return group_totals(self.network, self.labels, self.k)[1]

    @cached_property
    def total(self) -> float:
        """The links of the whole network, which equal its exposure."""
        return float(self.network.links.value.sum(dtype=float)) / 2

    @cached_property
    def mean_rates(self) -> tuple[float, float]:
        """Inside the groups and between them. Half a link keeps each off 0."""
        links, exposure, _ = self.inside.sum(axis=0)
        between = (self.total - links + 0.5) / (max(self.total - exposure, 0) + 0.5)
        return (links + 0.5) / (exposure + 0.5), between

    @property
    def resolution(self) -> float:
        """At which modularity agrees with the likelihood of those two rates (Newman, 2016)."""
        inside, between = self.mean_rates
        if math.isclose(inside, between):
            return inside
        return (inside - between) / math.log(inside / between)

    @cached_property
    def prices(self) -> Prices:
        n, k = self.network.n, self.k
        shape, cohesion = priors.fit_prior(*self._cohesion_counts, False, 0.0, 0.0)
        per_group = math.log(k * (k + 1) / max(n - k, 1))
        return Prices(
            self.mean_rates[1],
            shape,
            cohesion,
            self.total,
            per_group,
            self.discount,
            _SMALL_SHARE * n,
        )

    @property
    def rates(self) -> Floats:
        """Each group's posterior mean rate."""
        shape, exposure = self.prices.shape, self.inside[:, EXPOSURE] + NO_EXPOSURE
        prior = self.prices.cohesion * np.sqrt(self.total / exposure)
        return np.asarray((self.inside[:, LINKS] + shape) / (exposure + shape / prior))

    @cached_property
    def evidence(self) -> float:
        """The log odds of these communities against none, with the labels at their full price."""
        if self.k == 1:
            return 0.0
        prices, (links, volume) = self.prices, self._cohesion_counts
        within = priors.total_evidence(links, volume, prices.shape, prices.cohesion, False)
        within += links @ np.log(self.total / volume)
        between = self.total - self.inside[:, LINKS].sum()
        outside = xlogy(between, prices.outside)
        outside -= prices.outside * (self.total - self.inside[:, EXPOSURE].sum())
        labels = label_evidence(self.network.n, self.k, gammaln(self.inside[:, NODES] + 1).sum())
        fitted = within + outside + self.total + self._weight_law[2] - _COST_OF_THE_RATES
        return float(fitted + labels)

    @property
    def score(self) -> float:
        """What the search raises: the evidence, with small groups' labels made cheaper."""
        return self.evidence + label_discount(self.inside[:, NODES], self.discount)

    @property
    def share_in_small_groups(self) -> float:
        """Of the nodes. Those are the groups whose labels get much of the discount."""
        sizes = self.inside[:, NODES]
        return float(sizes[sizes < max(_SMALL_SHARE * sizes.sum(), _FEW_NODES)].sum() / sizes.sum())

    @property
    def is_real(self) -> bool:
        """Whether the evidence is for groups, and ones with more or stronger links inside."""
        inside, between = self.mean_rates
        return self.evidence > 0 and (inside > between or self.weight_slope > 0)

    @property
    def two_rate_gain(self) -> float:
        """The log likelihood ratio for more links inside than between, or stronger ones."""
        inside, between = self.mean_rates
        links = self.inside[:, LINKS].sum()
        gain = links * math.log(inside) + (self.total - links) * math.log(between)
        by_weight = self._weight_law[2] if self.weight_slope > 0 else 0.0
        return float(by_weight + (gain if inside > between else 0.0))

    @property
    def weight_slope(self) -> float:
        """What a standard deviation of strength adds to a tie's log odds of being inside."""
        return self._weight_law[1]

    @property
    def weighed(self) -> Network:
        """The network with each tie's bonus set to the log likelihood ratio of its weight."""
        network, (intercept, slope, _) = self.network, self._weight_law
        if not slope:
            return network._replace(bonus=no_rows(network.n))
        values = np.float32(intercept) + np.float32(slope) * network.bonus.value
        return network._replace(bonus=network.bonus._replace(value=values))

    @property
    def _cohesion_counts(self) -> tuple[Floats, Floats]:
        """The links inside each group that has a pair, and how many a cohesion of 1 would give."""
        used = self.inside[self.inside[:, EXPOSURE] > NO_EXPOSURE]
        return used[:, LINKS].copy(), np.sqrt(used[:, EXPOSURE] * self.total)

    @cached_property
    def _weight_law(self) -> tuple[float, float, float]:
        """The log ratio of a strength's density inside groups to that between them, as a line.

        The third value is the evidence that it adds. All are 0 if the weights tell nothing.
        """
        ties = self.network.bonus
        inside = is_inside(ties, self.labels)
        if inside.all() or not inside.any():
            return 0.0, 0.0, 0.0
        bins = ((ties.value.clip(-_STRONGEST, _STRONGEST) + _STRONGEST) * _STRENGTH_BINS).astype(
            int
        )
        trials, hits = np.bincount(bins) / 2, np.bincount(bins, inside) / 2
        strength = np.bincount(bins, ties.value) / np.maximum(2 * trials, 1)
        line, share = regress(strength, hits, trials, ridge=1.0), float(inside.mean())
        flat = hits.sum() * logit(share) + trials.sum() * math.log1p(-share)
        gain = line.objective - flat - 0.5 * math.log(1 + trials.sum())
        if gain <= 0:
            return 0.0, 0.0, 0.0
        return line.intercept - logit(share), float(line.slopes[0]), float(gain)


def label_discount(sizes: Floats | Ints, discount: float = _DISCOUNT) -> float:
    """What the labels of groups of these sizes cost less than their full price."""
    return float(
        (discount * (sizes - 1).clip(0) / (1 + sizes / (_SMALL_SHARE * sizes.sum()))).sum()
    )


def label_evidence(n: Any, k: Any, log_factorials: Any) -> Any:
    """The log probability of a partition of n nodes, if all lists of k sizes are equally likely.

    `log_factorials` is the sum of those of its sizes.
    """
    lists = gammaln(n) - gammaln(k) - gammaln(n - k + 1)
    return log_factorials - gammaln(n + 1) + gammaln(k + 1) - lists
