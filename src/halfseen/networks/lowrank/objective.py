"""Objective IV.7, and the duality gap that bounds how far a point is from its minimum."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.networks.graph import sparse
from halfseen.networks.graph.spectral import leading_eigenpairs
from halfseen.networks.lowrank.columns import Columns
from halfseen.networks.lowrank.operator import Observations, Trial
from halfseen.networks.lowrank.subspace import Subspace


class FitWarning(UserWarning):
    """A fit stopped short of its minimum, or its penalties left it with nothing to say."""


class Penalties(NamedTuple):
    lambda1: float  # on the nuclear norm of L
    lambda2: float | None = None  # on the column norms of S; None holds S at 0
    epsilon: float = 0.0  # on the squares of both


class ResidualProducts(NamedTuple):
    """The inner products of the residual R with A, with L and with itself."""

    with_links: float
    with_low_rank: float
    square: float


@dataclass(frozen=True, eq=False)
class Point:
    """A pair (L, S)."""

    trial: Trial
    columns: Columns | None
    penalties: Penalties

    def times(self, keep: float, step: float) -> Callable[[Floats], Floats]:
        """The operator keep × L + step × R, for the residual R = Ω ⊙ (A − L − S − Sᵀ)."""
        removed = self.columns.both if self.columns else None
        return lambda dense: self.trial.times(dense, keep, step, removed)

    @cached_property
    def residual_products(self) -> ResidualProducts:
        trial, data = self.trial, self.trial.data
        on_links = 2 * float(trial.listed[data.link_at].sum())
        with_links, with_low = data.links.nnz - on_links, on_links - trial.observed_square
        square = trial.misfit
        if self.columns is not None:
            i, j, stored = sparse.entries(self.columns.both, False)
            values = stored.astype(float)
            links, low = (
                2 * values @ sparse.lookup(data.links, i, j),
                2 * values @ trial.low.at(i, j),
            )
            with_links, with_low = with_links - links, with_low - low
            square += 2 * (values @ values - links + low)
        return ResidualProducts(with_links, with_low, square)

    @cached_property
    def value(self) -> float:
        lambda1, lambda2, epsilon = self.penalties
        total = self.residual_products.square / 2 + lambda1 * np.abs(self.trial.low.values).sum()
        total += epsilon / 2 * self.trial.square
        if self.columns is not None and lambda2 is not None:
            norms = self.columns.norms
            total += lambda2 * norms.sum() + epsilon / 2 * norms @ norms
        return float(total)

    def gap(self, near: Subspace) -> float:
        """The objective less the dual's value at a multiple of R. The minimum lies between them."""
        lambda1, lambda2, epsilon = self.penalties
        search = near.widened()
        values = search.above(self.times(0, 1), lambda1, 16)[0]
        near.learn_from(search, self.trial.low.rank)
        limits = [(np.abs(values), lambda1)]
        if self.columns is not None and lambda2 is not None:
            limits.append((2 * self.columns.pull, lambda2))
        with_links, _, square = self.residual_products
        scale = min(limit / max(limit, sizes.max()) for sizes, limit in limits)
        dual = scale * with_links - scale**2 * square / 2
        if epsilon > 0 and not search.full:
            over = sum(float(((sizes - limit).clip(0) ** 2).sum()) for sizes, limit in limits)
            dual = max(dual, with_links - square / 2 - over / (2 * epsilon))
        return max(0.0, float(self.value - dual))


class Solution(NamedTuple):
    point: Point
    iterations: int
    converged: bool
    certificate: float  # the duality gap or, for completion, the relative size of the last step
    rank_capped: bool


def emptying_lambda1(data: Observations, rng: np.random.Generator) -> float:
    """The spectral norm of A: from this penalty on, L is 0."""
    start = rng.standard_normal((data.n, min(8, data.n)), dtype=np.float32)
    values = leading_eigenpairs(lambda x: sparse.multiply(data.links, x), start, 1, 24, 1e-3)[0]
    return float(np.abs(values).max())


def check_settings(positive: dict[str, float | None], whole: dict[str, int | None]) -> None:
    """Each setting, by name, is None or a number of its kind."""
    for name, value in positive.items():
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1e12):
            raise InputError(f"{option(name)} must be a positive number below 1e12, not {value!r}.")
    for name, count in whole.items():
        if count is not None and not (isinstance(count, int | np.integer) and count > 0):
            raise InputError(f"{option(name)} must be a whole number of at least 1, not {count!r}.")
