"""Why a pair was predicted, in words: the evidence that raised its probability most."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.drawing.overlay import display_names
from halfseen.networks.graph import history, sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.links.features.likeness import Likeness, Words
from halfseen.networks.links.features.strengths import link_weights
from halfseen.networks.links.ranker import Ranker
from halfseen.networks.proximity.overlap import overlaps

_NAMED = 3  # nodes or words in one phrase
_MOST_PHRASES = 3
_WORTH_SAYING = 0.15  # of the largest contribution
_NOTABLE_RATIO = 2.0  # of the groups' rate of links to the network's
_ALIKE = 1.0  # standard deviations above a random pair
_MOST_COMPARED = 500  # of a hub's neighbours
_LATELY = 0.1  # the latest share of the events
# For a model that can't say what raised a pair: the evidence that usually matters, in order.
_USUAL = ("reverse", "shared", "alike", "position", "degrees")


def shared_neighbours(graph: Graph, i: Ints, j: Ints) -> Ints:
    return overlaps(graph.neighbours, graph.neighbours, np.ones(graph.n_nodes), i, j).astype(int)


def reasons_for(
    graph: Graph, i: Ints, j: Ints, ranker: Ranker | None, group_rates: Floats
) -> list[str]:
    """`group_rates` has the share of linked pairs between the groups of each pair's ends."""
    teller = _Teller(graph, ranker)
    if ranker is None:
        raised = {name: np.full(len(i), 1 - place / 10) for place, name in enumerate(_USUAL)}
    else:
        raised = ranker.contributions(i, j)
    names, shares = list(raised), np.array(list(raised.values())).T
    reasons = []
    for row, (a, b) in enumerate(zip(i.tolist(), j.tolist(), strict=True)):
        least = max(_WORTH_SAYING * shares[row].max(), 0)
        ranked = [names[at] for at in np.argsort(-shares[row]) if shares[row, at] > least]
        reasons.append(teller.reason(a, b, ranked, float(group_rates[row])))
    return reasons


def doubts_about(graph: Graph, i: Ints, j: Ints) -> list[str]:
    """How little of the network stands behind each of these links."""
    teller = _Teller(graph, None)
    return [teller.doubt(a, b) for a, b in zip(i.tolist(), j.tolist(), strict=True)]


class _Teller:
    """Each phrase states a fact that speaks for the pair, or is None if there is no such fact."""

    def __init__(self, graph: Graph, ranker: Ranker | None) -> None:
        self._graph, self._names = graph, display_names(graph)
        self._incoming = sparse.tidy(graph.adjacency.T) if graph.directed else graph.adjacency
        self._features = ranker.features if ranker else None
        self._ones, self._usual_degree = np.ones(graph.n_nodes, np.float32), graph.degrees.mean()
        likenesses = self._features.side.likenesses if self._features else ()
        self._likenesses = {likeness.name: likeness for likeness in likenesses}
        self._usual_weight = float(np.median(link_weights(graph).data))
        if graph.events is not None:
            self._events = events = history.linking_events(graph)
            self._since = float(np.quantile(events.time, 1 - _LATELY, method="lower"))
            late = events.where(events.time >= self._since)
            self._lately = np.bincount(np.append(late.i, late.j), minlength=graph.n_nodes)
            keys = sparse.pair_keys(events.i, events.j, graph.n_nodes, graph.directed)
            self._by_pair = np.argsort(keys, kind="stable")
            self._event_keys = keys[self._by_pair]

    def reason(self, a: int, b: int, evidence: Sequence[str], group_rate: float) -> str:
        graph = self._graph
        if graph.events is not None and b in _row(graph.links, a):
            return self._repeated(a, b)
        if graph.bipartite and "alike" not in evidence[:_MOST_PHRASES]:
            evidence = [*evidence[:1], "alike", *evidence[1:]]  # what its users look for first
        elif not graph.bipartite and "shared" not in evidence:
            evidence = [*evidence, "shared"]  # other evidence can stand in for it, but says less
        phrases: dict[str, str] = {}
        for name in evidence:
            if len(phrases) < _MOST_PHRASES and (said := self._phrase(name, a, b, group_rate)):
                phrases[name] = said
        if "position" in phrases:  # it names no node, so it goes last
            phrases["position"] = phrases.pop("position")
        if phrases:
            return "; ".join(dict.fromkeys(phrases.values()))
        return self._shared(a, b) or self._alike(a, b) or "nothing in particular speaks for it"

    def doubt(self, a: int, b: int) -> str:
        graph = self._graph
        support = self._alike(a, b) if graph.bipartite else self._shared(a, b)
        none = "no like node has such a link" if graph.bipartite else "no shared neighbour"
        others = f"they have {graph.degrees[a] - 1} and {graph.degrees[b] - 1} other neighbours"
        parts = [f"only {support}" if support else none, others]
        if graph.weights is not None or graph.counts:
            weight = link_weights(graph)[a, b]
            parts.append(f"its weight is {weight:.3g}, and the median {self._usual_weight:.3g}")
        return "; ".join(parts)

    def _phrase(self, evidence: str, a: int, b: int, group_rate: float) -> str | None:
        kind, _, name = evidence.partition("/")
        if evidence in self._likenesses:
            return self._resembles(self._likenesses[evidence], a, b)
        phrases: dict[str, Callable[[], str | None]] = {
            "reverse": lambda: self._reverse(a, b),
            "shared": lambda: self._shared(a, b),
            "alike": lambda: self._alike(a, b),
            "position": lambda: self._groups(group_rate),
            "degrees": lambda: self._degrees(a, b),
            "weights": lambda: self._strong(a, b),
            "recent": lambda: self._active(a, b),
            "number": lambda: self._close(name, a, b),
            "category": lambda: self._same(name, a, b),
        }
        return phrases[kind]() if kind in phrases else None

    def _list(self, nodes: Iterable[int]) -> str:
        return ", ".join(self._names[int(node)] for node in nodes)

    def _common(self, a: int, b: int) -> Ints:
        neighbours = self._graph.neighbours
        return np.intersect1d(_row(neighbours, a), _row(neighbours, b), assume_unique=True)

    def _reverse(self, a: int, b: int) -> str | None:
        exists = self._graph.directed and a in _row(self._graph.links, b)
        return "the reverse link exists" if exists else None

    def _shared(self, a: int, b: int) -> str | None:
        if not len(common := self._common(a, b)):
            return None
        telling = common[np.argsort(self._graph.degrees[common], kind="stable")]  # the least busy
        some = self._list(telling[:_NAMED]) + (", ..." if len(common) > _NAMED else "")
        return f"{len(common)} shared {'neighbours' if len(common) > 1 else 'neighbour'} ({some})"

    def _alike(self, a: int, b: int) -> str | None:
        """The nodes that link to one end, and whose links are most like those of the other."""
        outgoing, found = self._graph.adjacency, []
        for node, other, own, theirs in (
            (a, b, outgoing, self._incoming),
            (b, a, self._incoming, outgoing),
        ):
            linked = _row(theirs, other)[:_MOST_COMPARED]
            linked = linked[linked != node]
            shared = overlaps(own, own, self._ones, np.full(len(linked), node), linked)
            if other in _row(own, node):
                shared -= 1  # the link in question is no evidence
            sizes = (own.indptr[linked + 1] - own.indptr[linked]) * float(len(_row(own, node)))
            cosine = shared / np.sqrt(np.maximum(sizes, 1))
            best = np.argsort(-cosine, kind="stable")[:_NAMED]
            found.append((float(cosine[best].sum()), node, other, linked[best[cosine[best] > 0]]))
        _, node, other, alike = max(found, key=lambda way: way[0])
        if not len(alike):
            return None
        return f"{self._names[node]} has links like those of {self._who_link(alike, other)}"

    def _who_link(self, nodes: Ints, other: int) -> str:
        verb = "are" if len(nodes) > 1 else "is"
        return f"{self._list(nodes)}, which {verb} linked with {self._names[other]}"

    def _groups(self, rate: float) -> str | None:
        if (ratio := rate / self._graph.density) < _NOTABLE_RATIO:
            return None
        return f"their groups are linked {ratio:,.0f} times as often as the average pair"

    def _degrees(self, a: int, b: int) -> str | None:
        degrees = self._graph.degrees
        busy = [node for node in (a, b) if degrees[node] > 1.5 * self._usual_degree]
        if len(busy) == 2:
            return f"both are well connected ({degrees[a]} and {degrees[b]} neighbours)"
        if busy:
            return f"{self._names[busy[0]]} is well connected ({degrees[busy[0]]} neighbours)"
        return None

    def _strong(self, a: int, b: int) -> str | None:
        if not len(common := self._common(a, b)):
            return None
        weights = link_weights(self._graph)

        def weight(node: int) -> Floats:
            ends = np.full(len(common), node), common
            return np.maximum(sparse.lookup(weights, *ends), sparse.lookup(weights, *ends[::-1]))

        first, second = weight(a), weight(b)
        best = int(np.minimum(first, second).argmax())
        if min(first[best], second[best]) < self._usual_weight:
            return None
        both = f"weights {first[best]:.3g} and {second[best]:.3g}"
        return f"both have strong links with {self._names[int(common[best])]} ({both})"

    def _active(self, a: int, b: int) -> str | None:
        since, counts = history.time_text(self._since, self._events), self._lately
        if counts[a] and counts[b]:
            return f"both are active ({counts[a]} and {counts[b]} events since {since})"
        busier = a if counts[a] else b
        if counts[busier] < 2:
            return None
        return f"{self._names[busier]} is active ({counts[busier]} events since {since})"

    def _repeated(self, a: int, b: int) -> str:
        key = sparse.pair_keys(np.array([a]), np.array([b]), len(self._ones), self._graph.directed)
        first, stop = np.searchsorted(self._event_keys, [key[0], key[0] + 1])
        last = history.time_text(self._events.time[self._by_pair[stop - 1]], self._events)
        count = "one event" if stop - first == 1 else f"{stop - first:,} events, the latest"
        return f"a known link with {count} at {last}"

    def _close(self, name: str, a: int, b: int) -> str | None:
        assert self._features is not None
        ranks, values = (
            self._features.attributes.numbers[name],
            self._graph.covariates.numbers[name],
        )
        if abs(ranks[a] - ranks[b]) > 0.15 or np.isnan(values[[a, b]]).any():
            return None
        if values[a] == values[b]:
            return f"the same {name} ({values[a]:g})"
        return f"close in {name} ({values[a]:g} and {values[b]:g})"

    def _same(self, name: str, a: int, b: int) -> str | None:
        assert self._features is not None
        covariates, category = self._graph.covariates, self._features.attributes.categories[name]
        codes = covariates.categories[name][[a, b]]
        if codes.min() < 0:
            return None
        levels = covariates.levels.get(name)
        first, second = (levels[code] if levels else str(code) for code in codes)
        if category.of_pair(np.array([a]), np.array([b]))["affinity"][0] < 0:
            return None
        if codes[0] == codes[1]:
            return f"the same {name} ({first})"
        return f"{name} {first} often links with {second}"

    def _resembles(self, likeness: Likeness, a: int, b: int) -> str | None:
        how = {"words": "in its words", "embedding": "in its covariates"}.get(likeness.name, "")
        phrases = []
        if likeness.between(np.array([a]), np.array([b]))[0] > _ALIKE:
            phrases.append(self._alike_directly(likeness, a, b))
        ways = []
        for node, other, theirs in ((a, b, self._incoming), (b, a, self._graph.adjacency)):
            voters = likeness.voters.node[node]
            linked = np.isin(voters, _row(theirs, other)) & (likeness.voters.likeness[node] > 0)
            # The end with fewer links is the one that users ask about.
            weight = (0.85 ** np.flatnonzero(linked)).sum() / (1 + self._graph.degrees[node])
            ways.append((float(weight), node, other, voters[linked][:_NAMED]))
        _, node, other, alike = max(ways, key=lambda way: way[0])
        if len(alike):
            subject = f"{self._names[node]} resembles"
            subject = f"{how}, {subject}" if how else subject
            phrases.append(f"{subject} {self._who_link(alike, other)}")
        return "; ".join(phrases) or None

    def _alike_directly(self, likeness: Likeness, a: int, b: int) -> str:
        said = f"{self._names[a]} resembles {self._names[b]}"
        if not isinstance(likeness, Words):
            return said
        both = sparse.tidy(likeness.vectors[[a]].multiply(likeness.vectors[[b]]))
        best = both.indices[np.argsort(-both.data, kind="stable")[:_NAMED]]
        return f"{said} (both have {', '.join(likeness.words.gather(best))})"


def _row(matrix: Matrix, node: int) -> Ints:
    return np.asarray(matrix.indices[matrix.indptr[node] : matrix.indptr[node + 1]])
