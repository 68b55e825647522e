"""Which of a network's side data the predictor uses.

Each kind must first pass a test against chance. A few dozen inputs of pure noise would cost a small
network some accuracy, and one that fails the test costs none.
"""

from dataclasses import dataclass, field

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.graph.covariates import Covariates
from halfseen.networks.graph.history import formed_links
from halfseen.networks.graph.negative import negative_ties
from halfseen.networks.links.features.columns import Memo, quantiles
from halfseen.networks.links.features.likeness import (
    Embedding,
    Likeness,
    Similarity,
    Words,
    all_words,
)
from halfseen.networks.links.features.resemblance import has_say
from halfseen.networks.links.features.strengths import WeightScale, link_weights
from halfseen.networks.proximity.overlap import overlaps
from halfseen.networks.proximity.sides import two_sided

_BEYOND_CHANCE = 3.0  # standard errors; noise passes one test in about 500
_AMONG_MANY = 4.5  # the same, for each of up to thousands of columns
_MOST_COVARIATES = 12  # of each kind; among more, only those that bear on the links are kept
_MOST_TESTED = 50_000  # links or nodes
_TESTED_NEAREST = 4


@dataclass(frozen=True, eq=False)
class SideData:
    """All that the features take from the whole network, and not from a part left in training."""

    degrees: Ints  # they set the effort
    sided_degrees: Ints
    covariates: Covariates = field(default_factory=Covariates)
    likenesses: tuple[Likeness, ...] = ()
    weights: WeightScale | None = None
    has_negative_ties: bool = False
    event_count: int = 0  # 0 if times are not used
    verdicts: dict[str, bool] = field(default_factory=dict)  # whether each kind is used

    @classmethod
    def of(
        cls,
        graph: Graph,
        memo: Memo,
        verdicts: dict[str, bool] | None = None,
        covariates: Covariates | None = None,
    ) -> "SideData":
        """`verdicts` and `covariates` are those of an earlier call, and get no new test."""
        verdicts, rng = dict(verdicts or {}), np.random.default_rng(0)
        likenesses = []
        for likeness in _likenesses(graph, memo):
            if likeness.name not in verdicts:
                verdicts[likeness.name] = _likeness_tells(likeness, graph, rng)
            if verdicts[likeness.name]:
                likenesses.append(likeness)
        i, j, _ = sparse.entries(graph.links, graph.directed)
        values, weights = sparse.lookup(link_weights(graph), i, j), None
        if values.min() < values.max():
            if "weights" not in verdicts:
                support, other = _link_values_tell(graph, i, j, values, rng)
                verdicts["weights"] = max(abs(support), other) > _BEYOND_CHANCE
                if support > _BEYOND_CHANCE:
                    verdicts["weights as doubt"] = True
            if verdicts["weights"]:
                weights = WeightScale.of(values, verdicts.get("weights as doubt", False))
        if negative_ties(graph).nnz:
            verdicts["negative ties"] = True
        if graph.events is not None and "times" not in verdicts:
            verdicts["times"] = _times_tell(graph, rng)
        return cls(
            graph.degrees,
            two_sided(graph).degrees,
            covariates or _chosen_covariates(graph, i, j),
            tuple(_joined_by_side(likenesses, graph, memo)),
            weights,
            verdicts.get("negative ties", False),
            len(graph.events.time) if graph.events is not None and verdicts["times"] else 0,
            verdicts,
        )

    @property
    def describes_nodes(self) -> bool:
        """Whether anything is known of a node that has no link."""
        return bool(self.likenesses or self.covariates.names)


def _likenesses(graph: Graph, memo: Memo) -> list[Likeness]:
    voting = has_say(graph)
    found: list[Likeness] = []
    if (words := all_words(graph)) is not None:
        found.append(Words(words, graph, voting, memo))
    if len(graph.covariates.numbers) > 1:
        found.append(Embedding(graph, voting, memo))
    for number, values in enumerate(graph.similarities, start=1):
        found.append(Similarity(f"similarity {number}", values, graph, voting, memo))
    return found


def _joined_by_side(likenesses: list[Likeness], graph: Graph, memo: Memo) -> list[Likeness]:
    """Similarities of different nodes, such as of drugs and of their targets, become one."""
    joined: list[Likeness] = []
    for likeness in likenesses:
        for at, earlier in enumerate(joined):
            if (
                isinstance(likeness, Similarity)
                and isinstance(earlier, Similarity)
                and not (likeness.known & earlier.known).any()
            ):
                name = f"{earlier.name} and {likeness.name}"
                joined[at] = earlier.joined(likeness, name, graph, has_say(graph), memo)
                break
        else:
            joined.append(likeness)
    return joined


def _likeness_tells(likeness: Likeness, graph: Graph, rng: np.random.Generator) -> bool:
    """Whether linked nodes are alike, or like nodes have like links, beyond chance."""
    usable = likeness.known & (graph.degrees > 0)
    if usable.sum() < 4:
        return False
    i, j, _ = sparse.entries(graph.neighbours, False)
    i, j = _some(i[usable[i] & usable[j]], j[usable[i] & usable[j]], rng)
    # The ends of other links: then a few unusual hubs don't pass for evidence.
    linked = _excess(likeness.between(i, j), likeness.between(i, rng.permutation(j)))
    i, j = likeness.voters.pairs(_TESTED_NEAREST)
    keys = sparse.distinct(sparse.pair_keys(i, j, graph.n_nodes, False)[usable[i] & usable[j]])
    i, j = _some(*np.divmod(keys, graph.n_nodes), rng)
    side, other = graph.observed.classes[j] & SECOND_SIDE, j.copy()
    for each in (0, 1):
        other[side == each] = rng.permutation(j[side == each])
    other = np.where(other == i, j, other)
    size = np.log(np.maximum(graph.degrees, 1))
    shared = _excess(_cosines(graph, i, j), _cosines(graph, i, other))
    equal_size = _excess(-np.abs(size[i] - size[j]), -np.abs(size[i] - size[other]))
    return max(abs(linked), shared, equal_size) > _BEYOND_CHANCE


def _link_values_tell(
    graph: Graph, i: Ints, j: Ints, values: Floats, rng: np.random.Generator
) -> tuple[float, float]:
    """In standard errors: how values on links go with their support, and with anything else."""
    rank = quantiles(values.astype(float)) - 0.5
    n, degrees = graph.n_nodes, graph.degrees
    totals = np.bincount(i, rank, n) + np.bincount(j, rank, n)
    if graph.directed:  # the reverse arc has a value too
        degrees = np.bincount(np.append(i, j), minlength=n)
    at = rng.permutation(len(i))[:_MOST_TESTED]
    i, j, rank = i[at], j[at], rank[at]
    others = (totals[i] - rank) / np.sqrt(degrees[i]) + (totals[j] - rank) / np.sqrt(degrees[j])
    by_size = _correlation(rank, np.log(degrees[i].astype(float) * degrees[j]))
    support = by_size if graph.bipartite else _correlation(rank, _cosines(graph, i, j))
    # Each two links of a node enter `others` twice, which doubles its variance.
    return support, max(abs(by_size), _correlation(rank, others) / np.sqrt(2))


def _times_tell(graph: Graph, rng: np.random.Generator) -> bool:
    """Whether links that formed at about the same time have anything in common."""
    support, other = _link_values_tell(graph, *formed_links(graph), rng)
    return max(abs(support), other) > _BEYOND_CHANCE


def _chosen_covariates(graph: Graph, i: Ints, j: Ints) -> Covariates:
    """All of them if they are few; otherwise those that bear most on the links, if at all."""
    given, rng = graph.covariates, np.random.default_rng(0)
    numbers, categories = given.numbers, given.categories
    i, j = _some(i, j, rng)
    shuffled = rng.permutation(j)
    linked: Mask = graph.degrees > 0

    def number_tells(name: str) -> float:
        rank = quantiles(numbers[name])
        near = _excess(np.abs(rank[i] - rank[j]), np.abs(rank[i] - rank[shuffled]))
        return max(abs(near), abs(_correlation(rank[linked], np.log(graph.degrees[linked]))))

    def category_tells(name: str) -> float:
        codes = categories[name]
        return abs(_excess(codes[i] == codes[j], codes[i] == codes[shuffled]))

    def best(scores: dict[str, float], most: int) -> list[str]:
        ranked = sorted(scores, key=lambda name: -scores[name])[:most]
        return [name for name in ranked if scores[name] > _AMONG_MANY]

    if len(numbers) > _MOST_COVARIATES:  # they also serve together, as an embedding
        kept = best({name: number_tells(name) for name in numbers}, _MOST_COVARIATES // 3)
        numbers = {name: numbers[name] for name in kept}
    if len(categories) > _MOST_COVARIATES:
        kept = best({name: category_tells(name) for name in categories}, _MOST_COVARIATES)
        categories = {name: categories[name] for name in kept}
    return Covariates(numbers, categories, given.levels)


def _some(i: Ints, j: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    at = rng.permutation(len(i))[:_MOST_TESTED]
    return i[at], j[at]


def _cosines(graph: Graph, i: Ints, j: Ints) -> Floats:
    """The root of the cosine of the two nodes' sets of neighbours."""
    shared = overlaps(graph.neighbours, graph.neighbours, np.ones(graph.n_nodes), i, j)
    return np.asarray(np.sqrt(shared / np.sqrt(graph.degrees[i].astype(float) * graph.degrees[j])))


def _excess(real: Floats | Mask, placebo: Floats | Mask) -> float:
    """The mean of the differences, in standard errors."""
    difference = np.asarray(real, float) - placebo
    if len(difference) < 2:
        return 0.0
    return float(difference.mean() * np.sqrt(len(difference)) / (difference.std() + 1e-12))


def _correlation(first: Floats, second: Floats) -> float:
    """In standard errors."""
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.sqrt(len(first)) * first.std() * second.std() + 1e-9))
