"""The default solver: proximal gradient steps on L, with S minimised out exactly."""

from collections.abc import Iterator

import numpy as np

from halfseen.core.notes import track
from halfseen.networks.lowrank.columns import best_columns
from halfseen.networks.lowrank.objective import Penalties, Point, Solution
from halfseen.networks.lowrank.operator import Factored, Observations, Trial
from halfseen.networks.lowrank.subspace import Subspace

_MEMORY = 4  # a step may be worse than the last, but not than the worst of this many


def complete(
    data: Observations,
    penalty: float,
    start: Factored,
    space: Subspace,
    tolerance: float,
    most: int,
) -> Solution:
    """softImpute: stops when a step changes L by less than `tolerance`, as a share of it."""
    steps = _descend(data, Penalties(penalty), start, space)
    for iteration in track(range(1, most + 1), "Completing the matrix, step"):
        point, change, _ = next(steps)
        if change < tolerance and iteration > 1:
            break
    return Solution(point, iteration, change < tolerance, change, space.full)


def solve(
    data: Observations, penalties: Penalties, space: Subspace, tolerance: float, most: int
) -> Solution:
    """Stops when the duality gap is below `tolerance`, as a share of the objective."""
    steps, due = _descend(data, penalties, Factored.zero(data.n), space), 0
    for iteration in track(range(1, most + 1), "Fitting the robust model, step"):
        point, _, gain = next(steps)
        if iteration == most or (iteration >= due and abs(gain) < tolerance * point.value):
            gap, due = point.gap(space), iteration + 1 + iteration // 4
            if gap <= tolerance * point.value or space.full:
                break
    return Solution(point, iteration, gap <= tolerance * point.value, gap, space.full)


def _descend(
    data: Observations, penalties: Penalties, start: Factored, space: Subspace
) -> Iterator[tuple[Point, float, float]]:
    """Successive points, each with the relative change in L and the fall in the objective.

    A step of 1 always descends, but crawls when few pairs are observed. Barzilai and Borwein's
    step, the inverse of the curvature along the last move, adapts to that.
    """
    lambda1, lambda2, epsilon = penalties
    gains = np.zeros(data.n)
    products = 3 if lambda2 is None else 6  # a duality gap needs sharper eigenvectors

    def point_at(low: Factored) -> Point:
        trial = Trial(data, low)
        columns = None if lambda2 is None else best_columns(trial, lambda2, epsilon, gains)
        return Point(trial, columns, penalties)

    point, step = point_at(start), 1 / data.share
    recent = [point.value]
    while True:
        values, vectors = space.above(point.times(1, step), step * lambda1, products)
        sizes = (np.abs(values[: space.most]) - step * lambda1) / (1 + step * epsilon)
        rank = int((sizes > 0).sum())
        low = Factored(vectors[:, :rank].copy(), np.copysign(sizes, values[: space.most])[:rank])
        following = point_at(low)
        if step > 1 and following.value > max(recent[-_MEMORY:]) * (1 + 1e-7):
            step = max(1.0, step / 3)
            continue
        old, new = point.trial, following.trial
        everywhere, observed = data.products(old, new)
        moved = max(old.square + new.square - 2 * everywhere, 0)
        seen = old.observed_square + new.observed_square - 2 * observed
        change = (moved / max(old.square, new.square, 1e-30)) ** 0.5 / min(1, step * data.share)
        yield following, change, point.value - following.value
        step = float(np.clip(moved / max(seen, 1e-30), 1, 4 / data.share))
        point = following
        recent.append(point.value)
