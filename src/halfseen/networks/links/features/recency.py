"""Features from the times of events: who has been active lately, and along which links.

Age is counted in events, not on the clock. So a weekend or a holiday makes nothing stale, and the
unit of time does not matter.
"""

from collections.abc import Sequence

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.history import linking_events
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.links.features.columns import Columns, labelled, log, quantiles
from halfseen.networks.links.features.strengths import ValuedLinks, valued_columns
from halfseen.networks.links.features.view import View

# The age at which an event counts for 1/e, as a share of all the network's events.
MEMORIES = {"moments": 0.004, "short": 0.02, "middle": 0.08, "long": 0.3}
RECENT_ACTIVITY = "recent/product of new links"


class Activity:
    """Decayed counts of events at each link, and at each node."""

    def __init__(self, graph: Graph, event_count: int) -> None:
        events, n = linking_events(graph), graph.n_nodes
        self._directed, self._n = graph.directed, n
        keys = sparse.pair_keys(events.i, events.j, n, graph.directed)
        self._keys, first, link = np.unique(keys, return_index=True, return_inverse=True)
        # Events of one time share an age, so that their order in the file changes nothing.
        age = ((1 - quantiles(events.time)) * (len(keys) / event_count)).astype(np.float32)
        latest = np.zeros(len(self._keys), np.int64)
        np.maximum.at(latest, link, np.arange(len(link)))
        self._first_age, self._last_age, self._count = age[first], age[latest], np.bincount(link)
        self._decayed = np.empty((len(first), len(MEMORIES)), np.float32)
        ends = np.divmod(self._keys, n)

        def at_nodes(values: Floats) -> Floats:
            return np.asarray(np.bincount(ends[0], values, n) + np.bincount(ends[1], values, n))

        self.nodes: dict[str, Floats] = {}
        self.new_links: dict[str, Floats] = {}
        for lane, (name, memory) in enumerate(MEMORIES.items()):
            weight = np.exp(-age / np.float32(memory))
            self._decayed[:, lane] = np.bincount(link, weight, len(first))
            self.new_links[name], active = at_nodes(weight[first]), at_nodes(self._decayed[:, lane])
            self.nodes[f"recent/new links, {name}"] = log(self.new_links[name], 0.1)
            self.nodes[f"recent/events, {name}"] = log(active, 0.1)
        oldest, newest = np.zeros(n, np.float32), np.ones(n, np.float32)
        for end in ends:
            np.maximum.at(oldest, end, self._first_age)
            np.minimum.at(newest, end, self._last_age)
        self.nodes["recent/age"] = log(oldest, 0.01)
        self.nodes["recent/time since active"] = log(newest, 0.002)

    def decayed(self, i: Ints, j: Ints) -> Floats:
        """(link, memory): the decayed number of events at each of these links."""
        return np.asarray(self._decayed[self._places(i, j)])

    def of_nodes(self, nodes: Ints) -> Columns:
        return {name: values[nodes] for name, values in self.nodes.items()}

    def of_links(self, i: Ints, j: Ints) -> Columns:
        """Features of known links, for the chance that they have another event."""
        at = self._places(i, j)
        own = zip(MEMORIES, self._decayed[at].T, strict=True)
        return {
            **{f"repeated/events, {name}": log(values, 0.01) for name, values in own},
            "repeated/events": log(self._count[at], 0),
            "repeated/age": log(self._first_age[at], 0.01),
            "repeated/time since the last": log(self._last_age[at], 0.002),
            **labelled(self.of_nodes(i), "source"),
            **labelled(self.of_nodes(j), "target"),
        }

    def _places(self, i: Ints, j: Ints) -> Ints:
        keys = sparse.pair_keys(i, j, self._n, self._directed)
        return np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)


class Recency(Activity):
    """The activity of both ends, and paths whose links count by how recently they were used."""

    def __init__(self, graph: Graph, views: Sequence[View], event_count: int) -> None:
        super().__init__(graph, event_count)
        values = np.log1p(self.decayed(*sparse.entries(graph.adjacency, True)[:2]))
        self._views = [ValuedLinks(graph, view, values) for view in views]

    def recent_links(self, graph: Graph) -> Matrix:
        """The graph's links, each valued by its recent use."""
        links = graph.adjacency.copy()
        use = self.decayed(*sparse.entries(links, True)[:2])[:, list(MEMORIES).index("middle")]
        links.data = np.log1p(use)
        return sparse.tidy(links)

    def columns(self, i: Ints, j: Ints) -> Columns:
        new_links = self.nodes["recent/new links, middle"]
        return {
            RECENT_ACTIVITY: new_links[i] + new_links[j],
            **labelled(self.of_nodes(i), "source"),
            **labelled(self.of_nodes(j), "target"),
            **valued_columns(self._views, i, j, "recent", list(MEMORIES)),
        }
