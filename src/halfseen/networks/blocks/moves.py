"""Proposals for the search: spectral starts and splits."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from halfseen.core.arrays import Floats, Ints, renumbered
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.parallel import over_ranges, run_threads
from halfseen.networks.blocks.em import Fit, memberships
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.graph import sparse, spectral
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix, Rows

SPLITS = ("inside", "partners", "degree")
_POINTS_FOR_CENTRES = 10_000  # a sample of this size places k-means centres as well as all do
_POINTS_FOR_SEEDS = 1000  # and one of this size, where they start
_POINTS_PER_CENTRE = 25  # with many centres, both samples grow to this
_LLOYD_STEPS = 10  # at most; EM does the rest
_ENTRIES = 0  # the first row of `_Copy.by_row` and `by_column`
_FEW_CHANGES = 0.005  # of the points, in a step after which the centres stay put
_NUMBERS_AT_ONCE = 2**18  # distances from points to centres, which then stay in cache
_ENTRIES_PER_TASK = 200_000  # of the blocks that one thread cuts at a time
_POWER_STEPS = 16  # enough for a rough cut, which EM then mends
_UNEVEN = 0.08  # relative spread in the nodes' tested shares, above what sampling at random gives


def coordinates(graph: Graph, k: int, rng: np.random.Generator) -> Floats:
    """Points in which nodes of one block lie close together."""
    if graph.directed:
        return matrix_coordinates(graph.adjacency, True, k, rng)
    share = graph.observed.degrees / np.maximum(graph.possible.degrees, 1)
    # Where some nodes were tested far more than others, that is all the plain matrix would show.
    uneven = share.std() > _UNEVEN * share.mean()
    expected = (
        (lambda dense: np.float32(graph.density) * (graph.observed @ dense)) if uneven else None
    )
    values, vectors = spectral.embedding(graph.adjacency, k, rng, less=expected)
    return np.asarray(vectors * np.abs(values, dtype=np.float32))


def matrix_coordinates(matrix: Matrix, directed: bool, k: int, rng: np.random.Generator) -> Floats:
    """The same from any matrix of pairs, such as the links' strengths."""
    if directed:
        values, vectors = spectral.embedding(spectral.double_cover(matrix), 2 * k, rng)
        return np.hstack(np.split(vectors * np.abs(values, dtype=np.float32), 2))
    values, vectors = spectral.embedding(matrix, k, rng)
    return np.asarray(vectors * np.abs(values, dtype=np.float32))


def clustered(
    points: Floats,
    side: Ints,
    k: int,
    by_angle: bool,
    rng: np.random.Generator,
    on_first_side: int | None = None,
) -> Ints:
    """k-means labels, with no block on both sides."""
    if not side.any():
        return _k_means(points, k, by_angle, rng)
    labels = np.empty(len(points), int)
    first = on_first_side or int(np.clip(k // 2, k - side.sum(), len(side) - side.sum()))
    labels[side == 0] = _k_means(points[side == 0], first, by_angle, rng)
    labels[side == 1] = first + _k_means(points[side == 1], k - first, by_angle, rng)
    return labels


def _k_means(points: Floats, k: int, by_angle: bool, rng: np.random.Generator) -> Ints:
    """Lloyd's method. Importing scikit-learn's, or SciPy's, takes longer than running this."""

    def placed(some: Floats) -> Floats:
        if not by_angle:
            return some
        return np.asarray(some / (np.sqrt(np.einsum("ij,ij->i", some, some)) + 1e-12)[:, None])

    n, least = len(points), _POINTS_PER_CENTRE * k
    some = placed(points[rng.choice(n, min(n, max(_POINTS_FOR_CENTRES, least)), replace=False)])
    centres = some[_spread_out(some[: max(_POINTS_FOR_SEEDS, least)], k, rng)]
    labels = np.full(len(some), -1)
    for _ in range(_LLOYD_STEPS):
        before, labels = labels, _nearest(some, centres)
        if np.count_nonzero(labels != before) <= _FEW_CHANGES * len(some):
            break
        totals = memberships(labels, k).T @ some + 1e-3 * centres
        centres = (totals / (np.bincount(labels, minlength=k) + 1e-3)[:, None]).astype(some.dtype)
    at_once = max(1, _NUMBERS_AT_ONCE // k)
    labels = np.concatenate(
        over_ranges(lambda lo, hi: _nearest(placed(points[lo:hi]), centres), n, at_once)
    )
    for empty in np.flatnonzero(np.bincount(labels, minlength=k) == 0):
        labels[rng.choice(np.flatnonzero(labels == np.bincount(labels).argmax()))] = empty
    return labels


def _nearest(points: Floats, centres: Floats) -> Ints:
    closeness = points @ centres.T
    closeness -= 0.5 * np.einsum("ij,ij->i", centres, centres)
    return np.asarray(closeness.argmax(axis=1))


def _spread_out(points: Floats, k: int, rng: np.random.Generator) -> list[int]:
    """Greedy k-means++: each centre is the best of a few draws. SciPy's takes the first."""
    lengths, ones = np.einsum("ij,ij->i", points, points), np.ones(len(points), points.dtype)
    # Their product is the squared distance.
    left, right = (
        np.column_stack([points, lengths, ones]),
        np.vstack([-2 * points.T, ones, lengths]),
    )
    nearest, centres = ones * (4 * lengths.max() + 1e-9), []
    for draws in rng.random((k, 5)):
        reach = nearest.cumsum(dtype=float)
        tried = reach.searchsorted(draws * reach[-1])
        gaps = np.minimum(left[tried] @ right, nearest)
        best = (gaps @ ones).argmin()
        nearest = np.maximum(gaps[best], 1e-20)
        centres.append(int(tried[best]))
    return centres


def splits_for(problem: Problem) -> tuple[str, ...]:
    return SPLITS if problem.strengths is None else (*SPLITS, "strength")


def split(fit: Fit, kind: str, rng: np.random.Generator) -> Ints:
    """Every block cut in two: by its inside links, by its partners, by degree or by strength."""
    graph, labels = fit.problem.graph, fit.labels
    score: Floats
    if kind == "degree":
        score = np.log1p(graph.degrees) + rng.normal(0, 1e-3, len(labels))
    elif kind == "strength":
        score = _strength_contrast(fit, rng)
    else:
        rows = sparse.rows_of(graph.neighbours)
        if graph.directed and kind == "partners":
            links, first = fit.problem.layout.links, int(rng.integers(2)) * graph.n_nodes
            rows = links._replace(start=links.start[first : first + graph.n_nodes + 1])
        steps = _POWER_STEPS // 2 if graph.n_links > 2e6 else _POWER_STEPS
        score = _link_contrast(rows, labels, kind == "inside" and not graph.bipartite, steps, rng)
    centre = np.bincount(labels, score) / np.maximum(np.bincount(labels), 1)
    halves = 2 * labels + (score > centre[labels])
    return renumbered(halves)


def _strength_contrast(fit: Fit, rng: np.random.Generator) -> Floats:
    """Power iteration for the main way in which each block's nodes differ in their strengths."""
    graph, labels = fit.problem.graph, fit.labels
    i, j, values = sparse.entries(fit.problem.strengths, True)
    residuals = values - (fit.strengths / (fit.links + 1))[labels[i], labels[j]]
    if graph.directed and rng.random() < 0.5:
        i, j = j, i
    # Each block has its own copy of every partner, so that the blocks don't mix.
    partner = np.unique(labels[i] * graph.n_nodes + j, return_inverse=True)[1]
    matrix = csr_array((residuals, (i, partner)), shape=(graph.n_nodes, partner.max() + 1))
    score, damping = rng.standard_normal(len(labels)), graph.degrees + graph.degrees.mean()
    for _ in range(_POWER_STEPS):
        score = matrix @ (matrix.T @ score) / damping
        score /= np.sqrt(np.bincount(labels, score**2))[labels] + 1e-30
    return score


class _Copy(NamedTuple):
    """One block's rows with their partners renumbered, so that they stay in cache."""

    row: Ints  # of each entry
    column: Ints
    slot: Ints  # each node's column plus 1; or 0
    partner: Ints  # each column's node
    by_row: Floats  # three rows: how many entries each has, and two of working space
    by_column: Floats


def _link_contrast(
    rows: Rows, labels: Ints, inside: bool, steps: int, rng: np.random.Generator
) -> Floats:
    """Power iteration, block by block, for the main way in which its nodes' rows differ."""
    n, small = len(labels), labels.astype(np.int16)
    order, sizes = np.argsort(small, kind="stable"), np.bincount(labels)
    bounds = np.append(0, np.cumsum(sizes))
    entries = np.bincount(labels, np.diff(rows.start)).astype(int) + sizes
    score = rng.standard_normal(n)

    def cut(blocks: Ints) -> None:
        most = entries[blocks].max() + 1
        row, column = np.empty((2, most), np.uint32)
        by_row, by_column = np.empty((2, 3, n + 1), np.float32)
        slot, partner = np.zeros((2, n + 1), np.uint32)
        copy = _Copy(row, column, slot, partner, by_row, by_column)
        some = bounds[blocks[0] : blocks[-1] + 2]
        _iterate(rows, small, order, some, inside, steps, score, copy)

    task = np.cumsum(entries) // max(_ENTRIES_PER_TASK, n)
    run_threads(cut, np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(task)) + 1))
    return score


@routine
def _copy_rows(rows: Rows, labels: Ints, nodes: Ints, inside: bool, copy: _Copy) -> tuple[int, int]:
    """Returns the numbers of entries and of columns."""
    used = width = 0
    for at in range(len(nodes)):
        i, before = nodes[at], used
        stop = rows.start[i + 1]
        for entry in range(rows.start[i], stop + 1 if inside else stop):
            j = np.uint32(rows.other[entry] if entry < stop else i)  # i itself comes last
            copy.row[used], copy.column[used] = at, j
            used += 1 if labels[j] == labels[i] or not inside else 0
        copy.by_row[_ENTRIES, at] = used - before
    for entry in range(used):  # without a branch, which would be mispredicted
        j = copy.column[entry]
        is_new, copy.partner[width], copy.by_column[_ENTRIES, width] = copy.slot[j] == 0, j, 0
        width += 1 if is_new else 0
        copy.slot[j] = width if is_new else copy.slot[j]
        copy.column[entry] = copy.slot[j] - 1
        copy.by_column[_ENTRIES, copy.column[entry]] += 1
    for at in range(width):
        copy.slot[copy.partner[at]] = 0
    return used, width


@kernel(fastmath=True, **NO_HEAP)
def _iterate(
    rows: Rows, labels: Ints, order: Ints, bounds: Ints, inside: bool, steps: int, score: Floats,
    copy: _Copy,
) -> None:  # fmt: skip
    degree, own, summed = copy.by_row[_ENTRIES], copy.by_row[1], copy.by_row[2]
    popularity, echo = copy.by_column[_ENTRIES], copy.by_column[1]
    for block in range(len(bounds) - 1):
        nodes = order[bounds[block] : bounds[block + 1]]
        used, width = _copy_rows(rows, labels, nodes, inside, copy)
        for at in range(len(nodes)):
            own[at] = score[nodes[at]]
        for _ in range(steps if used else 0):
            mean = size = np.float32(0)
            for at in range(len(nodes)):
                mean, size = mean + own[at] * degree[at], size + own[at] * own[at]
            mean, scale = np.float32(mean / used), np.float32(1 / (math.sqrt(size) + 1e-15))
            for at in range(len(nodes)):
                own[at], summed[at] = (own[at] - mean) * scale, 0
            for at in range(width):
                echo[at] = 0
            for entry in range(used):
                echo[copy.column[entry]] += own[copy.row[entry]]
            for at in range(width):
                echo[at] /= popularity[at] + np.float32(used / width)
            # A running sum, kept at the end of each row, has no loop over the row to mispredict.
            total = 0.0
            for entry in range(used):
                total += echo[copy.column[entry]]
                summed[copy.row[entry]] = total
            before = np.float32(0)
            for at in range(len(nodes)):
                after = summed[at] if degree[at] else before
                own[at], before = (
                    (after - before) / (degree[at] + np.float32(used / len(nodes))),
                    after,
                )
        for at in range(len(nodes)):
            score[nodes[at]] = own[at]
