"""Proposals for the search: spectral starts and splits."""

import math

import numpy as np
from scipy.sparse import csr_array

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.networks.blocks.em import Fit, memberships
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.graph import sparse, spectral
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix, Rows

SPLITS = ("inside", "partners", "degree")
_POINTS_FOR_CENTRES = 10_000  # a sample of this size places k-means centres as well as all do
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
    if by_angle:
        points = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
    if not side.any():
        return _k_means(points, k, rng)
    labels = np.empty(len(points), int)
    first = on_first_side or int(np.clip(k // 2, k - side.sum(), len(side) - side.sum()))
    labels[side == 0] = _k_means(points[side == 0], first, rng)
    labels[side == 1] = first + _k_means(points[side == 1], k - first, rng)
    return labels


def _k_means(points: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Lloyd's method. Importing scikit-learn's, or SciPy's, takes longer than running this."""
    chosen = rng.permutation(len(points))[: max(_POINTS_FOR_CENTRES, 20 * k)]
    some = points[chosen]
    centres = some[_spread_out(some, k, rng)]
    for _ in range(10):
        member = memberships(_nearest(some, centres), k)
        centres = (
            (member.T @ some + 1e-3 * centres) / (member.sum(axis=0) + 1e-3)[:, None]
        ).astype(some.dtype)
    labels = _nearest(points, centres)
    for empty in np.setdiff1d(np.arange(k), labels):
        labels[rng.choice(np.flatnonzero(labels == np.bincount(labels).argmax()))] = empty
    return labels


def _nearest(points: Floats, centres: Floats) -> Ints:
    closeness = points @ centres.T
    closeness -= 0.5 * np.einsum("ij,ij->i", centres, centres)
    return np.asarray(closeness.argmax(axis=1))


def _spread_out(points: Floats, k: int, rng: np.random.Generator) -> list[int]:
    """Greedy k-means++: each centre is the best of a few draws. SciPy's takes the first."""
    lengths = np.einsum("ij,ij->i", points, points)
    nearest, centres = np.full(len(points), 4 * lengths.max() + 1e-9), []
    for _ in range(k):
        reach = np.cumsum(nearest, dtype=float)
        tried = np.searchsorted(reach, rng.random(5) * reach[-1])
        gaps = (lengths[tried, None] + lengths - 2 * points[tried] @ points.T).clip(1e-20, nearest)
        best = gaps.sum(axis=1).argmin()
        nearest = gaps[best]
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
        matrix = graph.neighbours
        if graph.directed and kind == "partners":
            matrix = graph.adjacency if rng.random() < 0.5 else sparse.tidy(graph.adjacency.T)
        order = np.argsort(labels, kind="stable")
        bounds = np.append(0, np.cumsum(np.bincount(labels)))
        score = rng.standard_normal(len(labels))
        inside = kind == "inside" and not graph.bipartite
        steps = _POWER_STEPS // 2 if graph.n_links > 2e6 else _POWER_STEPS
        _leading_contrast(sparse.rows_of(matrix), labels, order, bounds, inside, steps, score)
    centre = np.bincount(labels, score) / np.maximum(np.bincount(labels), 1)
    halves = 2 * labels + (score > centre[labels])
    return np.asarray((np.cumsum(np.bincount(halves) > 0) - 1)[halves])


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


@kernel(fastmath=True)
def _leading_contrast(
    rows: Rows, labels: Ints, order: Ints, bounds: Ints, inside: bool, steps: int, score: Floats
) -> None:
    """Power iteration, block by block, for the main way in which its nodes' rows differ."""
    n = len(labels)
    slot = np.full(n, -1, np.int32)
    for block in range(len(bounds) - 1):
        nodes = order[bounds[block] : bounds[block + 1]]
        # The block's rows are copied with their partners renumbered, so that they stay in cache.
        room = 0
        for i in nodes:
            room += rows.start[i + 1] - rows.start[i]
        start, other = np.zeros(len(nodes) + 1, np.int64), np.empty(room, np.int32)
        partners, popularity = np.empty(room, np.int32), np.zeros(room, np.float32)
        used, width = 0, 0
        for at, i in enumerate(nodes):
            stop = rows.start[i + 1] + 1 if inside else rows.start[i + 1]
            for entry in range(rows.start[i], stop):
                j = rows.other[entry] if entry < rows.start[i + 1] else i  # i itself comes last
                if used < room and (labels[j] == block or not inside):
                    if slot[j] < 0:
                        slot[j], partners[width] = width, j
                        width += 1
                    other[used] = slot[j]
                    popularity[slot[j]] += 1
                    used += 1
            start[at + 1] = used
        for at in range(width):
            slot[partners[at]] = -1
        if used == 0:
            continue
        echo = np.empty(width, np.float32)
        for _ in range(steps):
            mean = size = 0.0
            for at, i in enumerate(nodes):
                mean += score[i] * (start[at + 1] - start[at]) / used
                size += score[i] ** 2
            echo[:] = 0
            for at, i in enumerate(nodes):
                score[i] = (score[i] - mean) / (math.sqrt(size) + 1e-30)
                for entry in range(start[at], start[at + 1]):
                    echo[other[entry]] += score[i]
            for at in range(width):
                echo[at] /= popularity[at] + used / width
            for at, i in enumerate(nodes):
                total = 0.0
                for entry in range(start[at], start[at + 1]):
                    total += echo[other[entry]]
                score[i] = total / (start[at + 1] - start[at] + used / len(nodes))
