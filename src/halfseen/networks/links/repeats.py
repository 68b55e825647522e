"""Over time: the chance that a known link has another event within the horizon."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.history import Formed, linking_events, until
from halfseen.networks.links.features.recency import Activity
from halfseen.networks.links.stack import CAUTIOUS, Cases, Stack
from halfseen.networks.links.training import joined_cases, member_leaving_out

_MOST_WINDOWS = 3
_CASES_WANTED = 60_000
_SIMPLE = ["repeated/events, middle", "repeated/events"]


class Repeats(NamedTuple):
    stack: Stack
    stretch: float  # the horizon over the length of the windows that it learned from

    @classmethod
    def train(cls, graph: Graph, formed: Formed, horizon: float, seed: int) -> "Repeats":
        events, rng = linking_events(graph), np.random.default_rng([seed, 6])
        now, first = events.time[-1], events.time[0]
        length = min(horizon, (now - first) / 2)
        parts: list[Cases] = []
        for back in range(1, _MOST_WINDOWS + 1):
            start = now - back * length
            if parts and (
                start < (first + now) / 2 or sum(len(x.target) for x in parts) >= _CASES_WANTED
            ):
                break
            past = until(graph, formed, start)
            i, j, _ = sparse.entries(past.links, graph.directed)
            some = rng.permutation(len(i))[:_CASES_WANTED]
            i, j = i[some], j[some]
            later = events.where((events.time > start) & (events.time <= start + length))
            again = sparse.lookup(graph.pair_matrix(later.i, later.j), i, j).astype(float)
            columns = Activity(past, len(events.time)).of_links(i, j)
            parts.append(Cases(columns, again, np.zeros(len(i)), member_leaving_out(i, j)))
        return cls(Stack.train(joined_cases(parts), _SIMPLE, seed, CAUTIOUS), horizon / length)

    def probabilities(self, activity: Activity, i: Ints, j: Ints) -> Floats:
        log_odds = self.stack.log_odds(activity.of_links(i, j))
        return np.asarray(-np.expm1(-self.stretch * np.logaddexp(0, log_odds)))
