"""How alike two nodes are, whatever their links: by words, an embedding or a given similarity."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array, eye_array, hstack

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import kernel
from halfseen.core.parallel import run_threads
from halfseen.networks.graph import side_data, sparse, spectral
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.links.features.columns import Memo
from halfseen.networks.proximity.overlap import overlaps
from halfseen.networks.proximity.partners import best_in_product, same_side
from halfseen.networks.ranking import replace_least

NEAREST = 24  # nodes kept for each; some of them are hidden in training, or have no say on a pair
_CELLS_OF_POINTS = 2.5e7  # nodes × dimensions, for each of the smoothed copies
_DIMENSIONS = (24, 256)
_WORD_WORK = 3e8  # steps for finding the nearest by words, or 3,000 a node if that is more
_ALL_PAIRS_BELOW = 20_000  # nodes; more are split into cells, and compared within them
_CELL_SIZE = 1000
_SPLITS = 4
_POWER_STEPS = 2
_RIDGE = 0.7  # the variance of a link that likeness leaves unexplained, over that which it explains
_PAIRS_FOR_THE_SCALE = 20_000


class Nearest(NamedTuple):
    """Each node's most alike, best first, in rows that end in -1 where there are too few."""

    node: Ints
    likeness: Floats  # in standard deviations above that of a random pair

    def pairs(self, most: int = NEAREST) -> tuple[Ints, Ints]:
        i, place = np.nonzero(self.node[:, :most] >= 0)
        return i, self.node[i, place]


class Likeness(ABC):
    """`known` marks the nodes that it describes, and `has_say` those whose links are evidence."""

    def __init__(self, name: str, known: Mask, graph: Graph, has_say: Mask, memo: Memo) -> None:
        self.name, self.known, self._memo = name, known, memo
        self._possible, self._has_say, self._bipartite = graph.possible, has_say, graph.bipartite
        self._width = int(np.clip(_CELLS_OF_POINTS / graph.n_nodes, *_DIMENSIONS))

    def between(self, i: Ints, j: Ints) -> Floats:
        """In standard deviations above the likeness of a random pair; 0 if it is unknown."""
        mean, spread = self._scale
        return np.where(self.known[i] & self.known[j], (self._raw(i, j) - mean) / spread, 0)

    @cached_property
    def points(self) -> Floats:
        """Unit vectors whose products follow the likeness, and 0 for a node it doesn't know."""

        def compute() -> list[Floats]:
            points = self._points()
            side = self._possible.classes & SECOND_SIDE
            for each in np.unique(side[self.known]):
                points[side == each] -= points[self.known & (side == each)].mean(axis=0)
            points[~self.known] = 0
            return [unit_rows(points)]

        return self._memo.recall([f"{self.name} points"], compute)[0]

    @cached_property
    def ridge(self) -> tuple[Floats, Floats]:
        """A ridge regression, on the points, of whether the nodes of one side link to a given node.

        Returns the centred points and their weights. A node's prediction, less the mean, is its
        weights times the summed points of those that do link. It leaves the node's own answer out.
        """
        points, weights = np.zeros_like(self.points), np.zeros_like(self.points)
        side = self._possible.classes & SECOND_SIDE
        for each in np.unique(side[self.known & self._has_say]):
            own = self.known & (side == each)
            points[own] = self.points[own] - self.points[own & self._has_say].mean(axis=0)
            fitted = points[own & self._has_say]
            inverse = np.linalg.inv(fitted.T @ fitted + _RIDGE * np.eye(points.shape[1]))
            weights[own] = points[own] @ inverse.astype(np.float32)
        leverage = np.where(self._has_say, np.einsum("ij,ij->i", points, weights), 0)
        weights /= (1 - leverage[:, None]).astype(np.float32)
        return points, weights

    @cached_property
    def voters(self) -> Nearest:
        """The nearest of each node's own side whose links are evidence."""
        return self._nearest("voters", same_side(self._possible, self._has_say))

    @cached_property
    def partners(self) -> Nearest:
        """The nearest that each node could be linked to."""
        if not self._bipartite and self._has_say.all():
            return self.voters
        return self._nearest("partners", self._possible)

    def _nearest(self, role: str, pairs: PairSet) -> Nearest:
        def compute() -> Nearest:
            i, j = self._near_pairs(pairs)
            i, j = (ends[self.known[i] & self.known[j]] for ends in (i, j))
            likeness = self.between(i, j)
            order = np.lexsort((-likeness, i))
            place = np.arange(len(i)) - np.searchsorted(i[order], i[order])
            kept, shape = order[place < NEAREST], (pairs.n, NEAREST)
            found = Nearest(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))
            found.node[i[kept], place[place < NEAREST]] = j[kept]
            found.likeness[i[kept], place[place < NEAREST]] = likeness[kept]
            return found

        names = [f"{self.name} {role}", f"{self.name} {role}' likeness"]
        return Nearest(*self._memo.recall(names, compute))

    @cached_property
    def _scale(self) -> tuple[float, float]:
        nodes = np.flatnonzero(self.known)
        i, j = np.random.default_rng(0).choice(nodes, (2, _PAIRS_FOR_THE_SCALE))
        values = self._raw(i[i != j], j[i != j])
        # Likeness is at most 1. The floor serves one that is 0 for nearly every pair.
        return float(values.mean()), max(float(values.std()), 0.01)

    @abstractmethod
    def _raw(self, i: Ints, j: Ints) -> Floats: ...

    @abstractmethod
    def _points(self) -> Floats: ...

    @abstractmethod
    def _near_pairs(self, pairs: PairSet) -> tuple[Ints, Ints]:
        """Pairs of the set among which are each node's nearest."""

    def _leading(self, apply: Callable[[Floats], Floats]) -> Floats:
        """Points whose products are those of a symmetric operator, as far as their width allows."""
        n = len(self.known)
        width = min(self._width, int(self.known.sum()))
        vectors: Floats = np.random.default_rng(0).standard_normal((n, width), dtype=np.float32)
        # One power at a time: the spectrum falls so steeply that a filter would lose its tail.
        for _ in range(_POWER_STEPS):
            values, vectors = spectral.leading_eigenpairs(apply, apply(vectors), width, 1, 0)
        return np.asarray(vectors * np.sqrt(values.clip(0), dtype=np.float32))


class Words(Likeness):
    """The cosine of sparse features, each weighted by its rarity (TF-IDF)."""

    def __init__(self, words: side_data.Features, graph: Graph, has_say: Mask, memo: Memo) -> None:
        counts = sparse.tidy(words.values.copy())
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        # A feature of one node makes no two alike.
        rarity = np.where(holders > 1, np.log((1 + graph.n_nodes) / (1 + holders)) + 1, 0)
        damped = np.copysign(np.log1p(np.abs(counts.data)), counts.data)
        counts.data = damped * rarity[counts.indices].astype(np.float32)
        lengths = np.sqrt(counts.power(2).sum(axis=1))
        self.vectors = sparse.tidy(diags_array(1 / np.maximum(lengths, 1e-20)) @ counts)
        self.words, self._holders = words.names, holders
        super().__init__("words", lengths > 0, graph, has_say, memo)

    @cached_property
    def _by_word(self) -> Matrix:
        return sparse.tidy(self.vectors.T)

    def _raw(self, i: Ints, j: Ints) -> Floats:
        return overlaps(self.vectors, self.vectors, np.ones(self.vectors.shape[1]), i, j)

    def _points(self) -> Floats:
        return self._leading(
            lambda x: sparse.multiply(self.vectors, sparse.multiply(self._by_word, x))
        )

    def _near_pairs(self, pairs: PairSet) -> tuple[Ints, Ints]:
        sizes = np.sort(self._holders).astype(float)
        affordable = np.cumsum(sizes**2) <= max(_WORD_WORK, 3000 * pairs.n)
        if affordable.mean() < 0.5:  # hardly any feature is rare: they are as good as dense
            return _nearest_points(self.points, self.known, pairs)
        each, longest = np.full(pairs.n, NEAREST), int(sizes[affordable].max())
        return best_in_product(self.vectors, self._by_word, pairs, each, longest=longest)[:2]


class Embedding(Likeness):
    """Nearness in several numeric covariates at once."""

    def __init__(self, graph: Graph, has_say: Mask, memo: Memo) -> None:
        table = np.array(list(graph.covariates.standardised().values()), np.float32).T
        # On a sphere this far off, angles tell distances; among few columns, plain angles don't.
        height = np.full((len(table), 1), np.sqrt(2 * table.shape[1]), np.float32)
        self._vectors = unit_rows(np.hstack([table, height]))
        blank = np.logical_and.reduce([np.isnan(x) for x in graph.covariates.numbers.values()])
        super().__init__("embedding", ~blank, graph, has_say, memo)

    def _raw(self, i: Ints, j: Ints) -> Floats:
        return sparse.row_products(self._vectors, self._vectors, i, j)

    def _points(self) -> Floats:
        vectors = self._vectors
        if vectors.shape[1] <= self._width:
            return vectors.copy()
        return self._leading(lambda x: vectors @ (vectors.T @ x))

    def _near_pairs(self, pairs: PairSet) -> tuple[Ints, Ints]:
        return _nearest_points(self._vectors, self.known, pairs)


class Similarity(Likeness):
    """Values that the user gave for pairs of nodes, on any scale on which higher is more alike."""

    _parts: tuple["Similarity", ...] = ()

    def __init__(self, name: str, values: Matrix, graph: Graph, has_say: Mask, memo: Memo) -> None:
        one_way = sparse.pattern(values) + sparse.pattern(values).T
        both_ways = (values + values.T).multiply(one_way.power(-1))  # the mean of those given
        self.values = sparse.tidy(both_ways / np.abs(values.data).max(initial=1e-30))
        super().__init__(name, np.diff(self.values.indptr) > 0, graph, has_say, memo)

    def joined(
        self, other: "Similarity", name: str, graph: Graph, has_say: Mask, memo: Memo
    ) -> "Similarity":
        """One similarity out of two that describe different nodes. Each keeps its own scale."""
        both = Similarity(name, self.values + other.values, graph, has_say, memo)
        both._parts = (self, other)
        return both

    def between(self, i: Ints, j: Ints) -> Floats:
        if not self._parts:
            return super().between(i, j)
        return self._parts[0].between(i, j) + self._parts[1].between(i, j)

    def _raw(self, i: Ints, j: Ints) -> Floats:
        return sparse.lookup(self.values, i, j)

    def _points(self) -> Floats:
        itself = self.known[:, None].astype(np.float32)
        return self._leading(lambda x: sparse.multiply(self.values, x) + itself * x)

    def _near_pairs(self, pairs: PairSet) -> tuple[Ints, Ints]:
        positive = self.values.copy()
        positive.data += 2  # values lie in [-1, 1]
        identity = sparse.tidy(eye_array(pairs.n))
        return best_in_product(identity, positive, pairs, np.full(pairs.n, NEAREST))[:2]


def all_words(graph: Graph) -> side_data.Features | None:
    """The graph's features and the words of its text, side by side."""
    parts = [] if graph.features is None else [graph.features]
    if graph.text is not None:
        parts.append(_count_words(graph.text))
    if not parts:
        return None
    names = pl.concat([part.names.cast(pl.String) for part in parts])
    return side_data.Features(sparse.tidy(hstack([part.values for part in parts])), names)


def _count_words(text: pl.Series) -> side_data.Features:
    # Chinese and Japanese put no spaces between words, so each of their characters is one.
    pattern = r"\p{Han}|[\w--\p{Han}]{2,}"
    words = text.cast(pl.String).fill_null("").str.to_lowercase().str.extract_all(pattern)
    lengths = words.list.len().to_numpy()
    found = words.filter(lengths > 0).explode()
    names = found.unique().sort()
    rows, columns = np.repeat(np.arange(len(text)), lengths), found.rank("dense").to_numpy() - 1
    counts = csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(text), len(names)))
    return side_data.Features(sparse.tidy(counts), names)


def unit_rows(points: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    return np.asarray(points / (lengths[:, None] + np.float32(1e-12)), np.float32)


def _nearest_points(points: Floats, known: Mask, pairs: PairSet) -> tuple[Ints, Ints]:
    """By products of dense vectors: exactly for few nodes, and within random cells for many."""
    nodes, rng = np.flatnonzero(known).astype(np.int32), np.random.default_rng(0)
    best = np.full((pairs.n, NEAREST), -1, np.int32)
    scores = np.full((pairs.n, NEAREST), -np.inf)

    def compare(task: tuple[Ints, Ints]) -> None:
        rows, columns = task
        products = points[rows] @ points[columns].T
        _offer(products, rows, columns, pairs.classes, pairs.base, best, scores)

    for _ in range(1 if len(nodes) <= _ALL_PAIRS_BELOW else _SPLITS):
        cells = [nodes] if len(nodes) <= _ALL_PAIRS_BELOW else _cells(points, nodes, rng)
        run_threads(
            compare,
            [(cell[at : at + 256], cell) for cell in cells for at in range(0, len(cell), 256)],
        )
    return Nearest(best, scores).pairs()


def _cells(points: Floats, nodes: Ints, rng: np.random.Generator) -> list[Ints]:
    """Nodes grouped around random ones. A crowded cell, as of equal points, is cut up."""
    centres = points[rng.choice(nodes, len(nodes) // _CELL_SIZE, replace=False)]
    batches = np.array_split(nodes, 1 + len(nodes) // 4096)
    cell = np.concatenate(run_threads(lambda x: (points[x] @ centres.T).argmax(axis=1), batches))
    order = np.lexsort((rng.random(len(nodes)), cell))
    cells = np.split(nodes[order], np.flatnonzero(np.diff(cell[order])) + 1)
    return [part for cell in cells for part in np.array_split(cell, 1 + len(cell) // 4000)]


@kernel
def _offer(
    products: Floats, rows: Ints, columns: Ints, classes: Ints, allowed: Floats, best: Ints,
    scores: Floats,
) -> None:  # fmt: skip
    for row, i in enumerate(rows):
        heap, items = scores[i], best[i]
        for column, j in enumerate(columns):
            value = products[row, column]
            if value > heap[0] and i != j and allowed[classes[i], classes[j]] and j not in items:
                replace_least(heap, items, value, j)
