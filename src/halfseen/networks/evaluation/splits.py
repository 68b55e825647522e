"""Ways to set known pairs aside, each in the image of a task that users have."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.networks.evaluation.listed import read_test_pairs
from halfseen.networks.graph import history, sparse
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.graph.negative import without_negative_ties
from halfseen.networks.proximity.folds import hides_nodes, without_answers
from halfseen.networks.proximity.non_links import plausible_pairs
from halfseen.networks.proximity.sides import is_mirrored

MOST_HIDDEN_PAIRS = 2_000_000
_NON_LINKS_PER_LINK = 50
_SAMPLED_NON_LINKS = (60_000, 300_000)

Kind = Literal["pairs", "nodes", "links", "later links", "listed pairs", "listed links"]


@dataclass(frozen=True, eq=False)
class Split:
    """A graph to fit, and pairs to score. A pair of weight w stands for w like it."""

    kind: Kind
    graph: Graph
    i: Ints
    j: Ints
    is_link: Mask
    weight: Floats
    horizon: float | None = None

    @property
    def among_all(self) -> bool:
        """Whether the links have to be found among all the graph's candidates."""
        return self.kind.endswith("links")

    def describe(self) -> str:
        links, pairs = f"{self.is_link.sum():,}", f"{self.weight.sum():,.0f}"
        if self.kind == "later links":
            events = self.graph.events
            assert events is not None and self.horizon is not None
            return (
                f"Each model was fitted to the events up to "
                f"{history.time_text(events.time[-1], events)}. Among {pairs} unlinked pairs of "
                f"the nodes known by then, it had to find the {links} that linked in the next "
                f"{history.length_text(self.horizon, events)}."
            )
        return {
            "pairs": f"{pairs} observed pairs were hidden, {links} of them links, and each model "
            "was fitted from scratch without them.",
            "nodes": f"Some nodes were made untested, like those in the data. That hid {pairs} "
            f"pairs, {links} of them links, and each model was fitted from scratch without them.",
            "links": f"{links} links were removed without a trace. Each model was fitted from "
            f"scratch without them, and had to find them among {pairs} pairs.",
            "listed pairs": f"Each model scored the {pairs} test pairs, {links} of them links.",
            "listed links": f"Each model had to find the {links} test links among {pairs} pairs.",
        }[self.kind]


def usual_splits(
    graph: Graph,
    hide: float,
    seed: int,
    repeats: int = 1,
    told: bool | None = None,
    horizon: float | None = None,
) -> list[Split]:
    """Splits whose gaps are like the graph's own, unless `told` says whether they are marked."""
    if not 0 < hide < 1:
        raise InputError(f"The share to hide must lie between 0 and 1, not {hide}.")
    if graph.n_links < 2 or not graph.n_non_links + graph.n_unobserved:
        raise InputError("Hiding pairs needs at least two links and one non-link.")
    rngs = [np.random.default_rng([seed, 1, repeat]) for repeat in range(repeats)]
    if graph.events is not None and told is None:
        return _by_date(graph, hide, horizon, rngs)
    graph = replace(graph.for_learning(), events=None)
    if not graph.n_non_links:
        raise InputError("Hiding pairs needs at least two links and one non-link.")
    can_tell = hide * graph.observed.size <= MOST_HIDDEN_PAIRS
    if not (can_tell and (graph.n_unobserved > 0 if told is None else told)):
        return [_lost_links(graph, hide, rng) for rng in rngs]
    return [_hidden_nodes(graph, hide, rng) or _hidden_pairs(graph, hide, rng) for rng in rngs]


def listed_split(graph: Graph, test: Any, seed: int, horizon: float | None) -> Split:
    """The user's own test pairs: links alone, or links and non-links."""
    (i, j, is_link), graph = read_test_pairs(graph, test), graph.for_learning()
    if seen := int(graph.has_link(i, j).sum()):
        note(f"{seen:,} test pairs are links of the network too, and were taken out of it.")
    a, b = (np.append(i, j), np.append(j, i)) if is_mirrored(graph) else (i, j)
    rest = graph.hiding(a, b) if graph.n_unobserved else graph.with_unrecorded(a, b)
    rest.require_links()
    if not is_link.all():
        return Split("listed pairs", rest, i, j, is_link, np.ones(len(i)), horizon)
    split = _among_all("listed links", rest, i, j, np.random.default_rng([seed, 1]))
    return replace(split, horizon=horizon)


def _some_links(graph: Graph, hide: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """If every arc has its reverse, the two go together: one would give the other away."""
    mirrored = is_mirrored(graph)
    i, j, _ = sparse.entries(graph.links, graph.directed and not mirrored)
    if len(i) < 2:
        raise InputError("Hiding pairs needs at least two links and one non-link.")
    chosen = rng.permutation(len(i))[: int(np.clip(round(hide * len(i)), 1, len(i) - 1))]
    i, j = i[chosen], j[chosen]
    return (np.append(i, j), np.append(j, i)) if mirrored else (i, j)


def _lost_links(graph: Graph, hide: float, rng: np.random.Generator) -> Split:
    i, j = _some_links(graph, hide, rng)
    return _among_all("links", graph.with_unrecorded(i, j), i, j, rng)


def _among_all(kind: Kind, rest: Graph, i: Ints, j: Ints, rng: np.random.Generator) -> Split:
    """These links, and a sample of the other pairs that they might be taken for."""
    pairs = without_negative_ties(rest, rest.non_links if rest.open_world else rest.candidates)
    among = pairs.contains(i, j)
    others = pairs.without(rest.pair_matrix(i[among], j[among]))
    if not others.size:
        raise InputError("The test needs at least one pair that is not a link.")
    count = int(np.clip(_NON_LINKS_PER_LINK * len(i), *_SAMPLED_NON_LINKS))
    a, b, weight = plausible_pairs(rest, others, count, rng)
    is_link = np.arange(len(i) + len(a)) < len(i)
    weight = np.append(np.ones(len(i)), weight)
    return Split(kind, rest, np.append(i, a), np.append(j, b), is_link, weight)


def _hidden_pairs(graph: Graph, hide: float, rng: np.random.Generator) -> Split:
    i, j = _some_links(graph, hide, rng)
    a, b = graph.non_links.sample(hide, rng)
    if is_mirrored(graph):
        a, b = np.append(a[a < b], b[a < b]), np.append(b[a < b], a[a < b])
        a, b = (ends[graph.non_links.contains(a, b)] for ends in (a, b))
    if not len(a):
        a, b = (ends[:1] for ends in graph.non_links.members())
    i, j = np.append(i, a), np.append(j, b)
    return Split("pairs", graph.hiding(i, j), i, j, graph.has_link(i, j), np.ones(len(i)))


def _hidden_nodes(graph: Graph, hide: float, rng: np.random.Generator) -> Split | None:
    """If the gaps are mostly those of unsurveyed or untested nodes, more gaps of that kind."""
    seen, gaps = graph.observed, graph.unobserved
    untested = seen.degrees + seen.reversed.degrees == 0
    if graph.sampled is not None and hides_nodes(graph):
        able = graph.sampled
    elif (gaps.degrees[untested].sum() > 0.5 * gaps.degrees[~untested].sum()) and untested.any():
        side = seen.classes & SECOND_SIDE
        able = ~untested & np.isin(side, side[untested])
    else:
        return None
    nodes = rng.permutation(np.flatnonzero(able))[: max(1, round(hide * able.sum()))]
    chosen = np.isin(np.arange(graph.n_nodes), nodes)
    i, j = np.repeat(nodes, graph.n_nodes), np.tile(np.arange(graph.n_nodes), len(nodes))
    keys = [sparse.pair_keys(a, b, graph.n_nodes, graph.directed) for a, b in ((i, j), (j, i))]
    i, j = np.divmod(sparse.distinct(np.concatenate(keys)), graph.n_nodes)
    i, j = (ends[seen.contains(i, j)] for ends in (i, j))
    rest = without_answers(graph, chosen) if hides_nodes(graph) else graph.hiding(i, j)
    i, j = (ends[~rest.observed.contains(i, j)] for ends in (i, j))
    is_link = graph.has_link(i, j)
    if is_link.all() or not is_link.any() or not rest.n_links:
        return None
    return Split("nodes", rest, i, j, is_link, np.ones(len(i)))


def _by_date(
    graph: Graph, hide: float, horizon: float | None, rngs: list[np.random.Generator]
) -> list[Split]:
    """The latest stretch of time is the test. Each further repeat takes the one before."""
    assert graph.events is not None
    formed, splits = history.formed_links(graph), []
    first, end = formed.time[0], float(graph.events.time[-1])
    for rng in rngs:
        count = np.searchsorted(formed.time, end, "right") - max(1, round(hide * len(formed.time)))
        earlier = min(int(count), int(np.searchsorted(formed.time, end)))  # equal times stay whole
        cut = end - horizon if horizon else formed.time[max(earlier, 1) - 1]
        past = history.until(graph, formed, cut) if cut > first else None
        assert past is None or past.events is not None
        span = past.events.time[-1] - first if past and past.events else 0
        if past is None or span <= 0 or span < (horizon or 0):
            raise InputError(
                "The history is too short for this test: too little of it comes before the cut. "
                f"Give a shorter {option('horizon')}, a smaller {option('hide')} or fewer "
                f"{option('repeats')}."
            )
        length, known = min(end - cut, span), _known_nodes(past)
        i, j, _ = formed.between(cut, cut + length)
        place, both = np.cumsum(known) - 1, known[i] & known[j]
        if not both.any():
            raise InputError(
                f"No two known nodes linked after {history.time_text(cut, graph.events)}, so there "
                f"is nothing to test. Give a longer {option('horizon')} or a larger "
                f"{option('hide')}. If every link brings a new node, leave out {option('time')}."
            )
        # Even which nodes will join is not to be known at the cut.
        past = history.keeping_nodes(past, known)
        split = _among_all("later links", past, place[i[both]], place[j[both]], rng)
        splits.append(replace(split, horizon=length))
        end = cut
    return splits


def _known_nodes(past: Graph) -> Mask:
    assert past.events is not None
    return np.bincount(np.append(past.events.i, past.events.j), minlength=past.n_nodes) > 0
