"""Choose T of N items, each once, from their covariates: UCBF and d-UCBF (thesis, chapter II)."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.arms.base import ArmPolicy
from halfseen.bandits.arms.ucb import KLUCB, UCB
from halfseen.bandits.policy import Policy, constant
from halfseen.bandits.pool.ucbf_steps import PoolState
from halfseen.bandits.streams import new_stream
from halfseen.core.arrays import Floats, Ints, renumbered
from halfseen.core.errors import InputError

MAX_ITEMS = 20_000_000


@dataclass(eq=False)
class PoolPolicy(Policy):
    """The arms are the rows of `covariates`. `ask` never repeats one, nor gives one already told.

    `horizon` is the budget T, and `n_bins` the number of bins along each covariate. A covariate
    that strays outside [0, 1] is replaced by its ranks. Rewards are from 0 to 1.
    """

    covariates: Any = field(repr=False)
    _: KW_ONLY
    horizon: int
    n_bins: int | None = None
    _smallest_bin: ClassVar[int] = 1

    def tell(self, arm: int, reward: float) -> None:
        super().tell(self.check_arm(arm), reward)

    def check_arm(self, arm: Any) -> int:
        item = super().check_arm(arm)
        if self.state.told[item]:
            raise InputError(f"Item {item} already has a reward, and each is tried only once.")
        return item

    def reseed(self, seed: int | None) -> None:
        super().reseed(seed)
        self.state.bins.stream[:] = ~self.state.stream

    def _arms(self, arms: ArrayLike) -> Ints:
        items = super()._arms(arms)
        rewards_each = np.bincount(items, minlength=self.arm_count) + self.state.told
        if rewards_each.max() > 1:
            raise InputError(f"Item {rewards_each.argmax()} would get more than one reward.")
        return items

    def _start(self) -> PoolState:
        covariates = checks.action_matrix(checks.array("covariates", self.covariates, 2), MAX_ITEMS)
        n, dimension = covariates.shape
        checks.whole("The budget (horizon)", self.horizon, 1, n)
        per_axis = self._default_bins(n, dimension) if self.n_bins is None else self.n_bins
        bin_of = _occupied_bins(covariates, checks.whole("n_bins", per_axis, 1, checks.MAX_ARMS))
        sizes = np.bincount(bin_of)
        if len(sizes) > checks.MAX_ARMS:
            raise InputError(
                f"The items fall into {len(sizes):,} bins, and the limit is {checks.MAX_ARMS:,}. "
                "Use fewer covariates or fewer bins."
            )
        inner = self._inner(len(sizes), n, dimension)
        self.arm_count, self.reward_range = n, inner.reward_range
        order = np.argsort(bin_of.astype(np.min_scalar_type(len(sizes))), kind="stable")
        place = np.empty(n, np.int64)
        place[order] = np.arange(n)
        return PoolState(
            stream=new_stream(),
            bins=inner.state,
            bin_of=constant(bin_of),
            starts=constant(np.concatenate([[0], np.cumsum(sizes)])),
            order=order,
            place=place,
            left=sizes,
            offered=np.zeros_like(sizes),
            alive=np.zeros(len(sizes), np.bool_),
            told=np.zeros(n, np.bool_),
            smallest=self._smallest_bin,
        )

    def _default_bins(self, n: int, dimension: int) -> int:
        raise NotImplementedError

    def _inner(self, n_bins: int, n: int, dimension: int) -> ArmPolicy:
        raise NotImplementedError


@dataclass(eq=False, kw_only=True)
class UCBF(PoolPolicy):
    """The bin with the highest mean + sqrt(log(T/δ) / 2n), then one of its items at random.

    Items alone in their bin, which the paper never pulls, are pulled last.

    Parameters
    ----------
    covariates : array
        A number or a row of numbers for each item. A covariate that strays outside [0, 1] is
        replaced by its ranks.
    horizon : int
        The budget T: how many of the N items will be tried.
    n_bins : int, optional
        The bins along each covariate. By default they follow the budget with one covariate, as in
        Corollary II.1 of the thesis, and are those of Theorem II.3 (d-UCBF) with several.
    delta : float, optional
        The confidence level δ. By default it is that of the thesis.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.UCBF([0.1, 0.4, 0.6, 0.9], horizon=4, random_state=0)
    >>> policy.tell(2, 1.0)
    >>> sorted(policy.ask() for _ in range(3))
    [0, 1, 3]
    """

    delta: float | None = None
    _smallest_bin: ClassVar[int] = 2

    def _default_bins(self, n: int, dimension: int) -> int:
        bins = math.pow(n / max(math.log(n), 1) ** 2, 1 / (dimension + 2))
        if dimension > 1:
            return math.ceil(bins)
        # Corollary II.1 writes T as N^α / 2. Its K is Theorem II.1's, with N in terms of T and α;
        # its condition α > 2/3 + ε says that the budget can empty a bin. If it can't, the problem
        # is a continuum-armed bandit, with that problem's K.
        if self.horizon <= n / bins:
            bins = math.sqrt(self.horizon) / max(math.log(self.horizon), 1)
        return max(1, math.floor(bins))

    def _inner(self, n_bins: int, n: int, dimension: int) -> ArmPolicy:
        published = n ** -((2 * dimension + 2) / (dimension + 2))
        delta = published if self.delta is None else checks.positive("delta", self.delta, 1)
        inner = UCB(n_bins, exploration=0.5)
        inner.state = inner.state._replace(limit=float(self.horizon / delta))
        return inner


class PoolKLUCB(PoolPolicy):
    """kl-UCB at level log⁺(T / (K n)) on bins of the items: the default for a pool.

    Parameters
    ----------
    covariates : array
        A number or a row of numbers for each item. A covariate that strays outside [0, 1] is
        replaced by its ranks.
    horizon : int
        The budget T: how many of the N items will be tried.
    n_bins : int, optional
        The bins along each of the d covariates. By default there are (N/3)^(1 / (d + 2)).
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.PoolKLUCB([0.1, 0.4, 0.6, 0.9], horizon=4, random_state=0)
    >>> policy.tell(2, 1.0)
    >>> sorted(policy.ask() for _ in range(3))
    [0, 1, 3]
    """

    def _default_bins(self, n: int, dimension: int) -> int:
        return max(2, round(math.pow(n / 3, 1 / (dimension + 2))))

    def _inner(self, n_bins: int, n: int, dimension: int) -> ArmPolicy:
        return KLUCB(n_bins, level="log-plus", horizon=self.horizon)


def _occupied_bins(covariates: Floats, per_axis: int) -> Ints:
    """Each item's bin. Only bins that hold an item get a number, so K^d may be huge."""
    bin_of = np.zeros(len(covariates), np.int64)
    for column in covariates.T:
        if column.min() < 0 or column.max() > 1:
            _, value_of, repeats = np.unique(column, return_inverse=True, return_counts=True)
            column = ((np.cumsum(repeats) - repeats / 2) / len(column))[value_of]
        bin_of = bin_of * per_axis + np.minimum(column * per_axis, per_axis - 1).astype(np.int64)
        if bin_of.max() < 4 * len(bin_of):  # a table is quicker than sorting
            bin_of = np.asarray(renumbered(bin_of))
        else:
            bin_of = np.unique(bin_of, return_inverse=True)[1]
    return bin_of
