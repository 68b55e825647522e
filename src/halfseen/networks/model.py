"""What every network model does once fitted: give probabilities, and rank the missing links."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.estimator import Estimator
from halfseen.core.notes import note_once
from halfseen.core.parallel import serial_blas
from halfseen.networks import ranking
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.io.pair_lists import locate_pairs

MAX_RESULT_ROWS = 50_000_000
SCORE_ALL_BELOW = 1_000_000


def capped(rate: Floats) -> Floats:
    """A rate as a probability: unchanged while small, below 1 always, and in the same order."""
    rate = np.clip(rate, 0, 1e3)
    return np.asarray(rate / (1 + rate**4) ** 0.25)


def missing_chance(odds: Floats) -> Floats:
    """From a pair's odds of being in a plain edge list, times a link's odds of being left out.

    That product is its chance of being a missing link. It rests on an assumed rate, so it is
    never given as certain.
    """
    return 0.99 * capped(odds)


@dataclass(kw_only=True, eq=False)
class NetworkModel(Estimator, ABC):
    """missing_rate: for a plain edge list, the share of all links taken to be missing from it."""

    missing_rate: float = 0.1
    random_state: int | None = 0

    def fit(self, graph: Graph) -> Self:
        if not isinstance(graph, Graph):
            raise InputError(
                f"fit takes a PartialGraph, not {type(graph).__name__}. See read_graph."
            )
        if not 0 < self.missing_rate < 1:
            raise InputError(f"The missing rate must lie between 0 and 1, not {self.missing_rate}.")
        graph.require_links()
        graph = self._as_learned(graph)
        seed = (
            np.random.default_rng().integers(2**32)
            if self.random_state is None
            else self.random_state
        )
        with serial_blas():
            self._fit(graph, int(seed))
        self.graph_ = graph
        return self

    def predict_proba(self, pairs: Any) -> Floats:
        """The probability of a link at each pair: an (m, 2) array of names, a frame or a file."""
        self._require_fitted()
        return self.probabilities(*locate_pairs(self.graph_, pairs))

    def probabilities(self, i: Ints, j: Ints) -> Floats:
        """The same for node positions. A node with itself, or with its own side, gets 0."""
        graph = self.graph_
        if not graph.directed:
            i, j = np.minimum(i, j), np.maximum(i, j)
        found, possible = np.zeros(len(i)), graph.possible.contains(i, j)
        if possible.any():
            with serial_blas():
                found[possible] = self._probabilities(i[possible], j[possible])
        return found

    def top(self, n: int | None = 100, per_node: int | None = None) -> pl.DataFrame:
        """The n likeliest missing links: `source, target, probability`, best first.

        With `per_node`, only pairs that are among that many best of one of their ends (of their
        source, if directed); pass n=None for all of those.
        """
        i, j, probability = self.best_pairs(n, per_node)
        return self.graph_.oriented_frame(i, j).with_columns(probability=probability)

    def facts(self) -> dict[str, Any]:
        """What the summary says of the fit."""
        return {}

    def best_pairs(self, n: int | None, per_node: int | None = None) -> tuple[Ints, Ints, Floats]:
        """`top`, as node positions and probabilities."""
        self._require_fitted()
        graph, pairs = self.graph_, self.graph_.candidates
        if any(value is not None and value < 1 for value in (n, per_node)):
            raise InputError("The number of links to return must be at least 1.")
        wanted = min(pairs.size, per_node * graph.n_nodes if per_node else n or pairs.size)
        if wanted > MAX_RESULT_ROWS:
            raise InputError(f"That asks for {wanted:,} pairs; the limit is {MAX_RESULT_ROWS:,}.")
        if pairs.size <= max(self._most_to_score(per_node), 4 * wanted) or not pairs.base.any():
            i, j = pairs.members()
            probability = self.probabilities(i, j)
        else:
            with serial_blas():
                i, j, probability = self._search(pairs, wanted, per_node)
        if per_node:
            order = ranking.best_for_each(i, j, probability, per_node, not graph.directed)[:n]
        else:
            order = np.argsort(-probability, kind="stable")[:n]
        return i[order], j[order], probability[order]

    def _most_to_score(self, per_node: int | None) -> int:
        """Up to how many candidates are all scored, instead of searched."""
        return SCORE_ALL_BELOW

    def _as_learned(self, graph: Graph) -> Graph:
        if getattr(self, "sampling", "auto") != "auto":
            return graph  # the user has said how the pairs were chosen
        if (learned := graph.for_learning()) is not graph:
            note_once(
                "Most listed pairs are links and most pairs are unlisted, so this is taken as a "
                "list of known links, not a sample of pairs. If it is one, say --sampling dyad "
                "to links or blocks."
            )
        return learned

    @abstractmethod
    def _fit(self, graph: Graph, seed: int) -> None: ...

    @abstractmethod
    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        """For possible pairs, with i < j unless directed."""

    @abstractmethod
    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        """Distinct members of a set too large to list, the best among them, and their scores."""

    def _search_factors(
        self, factors: ranking.Factors, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        """`_search` for a model whose probabilities rise with a product of factors."""
        i, j = ranking.best_members(factors, pairs, count, per_node)
        return i, j, self.probabilities(i, j)

    def _unrecorded(self, recorded: Floats) -> Floats:
        """From the chance that a link is in a plain edge list, that of one which is not in it."""
        odds = recorded / np.maximum(1 - recorded, 1e-9)
        return missing_chance(odds * self.missing_rate / (1 - self.missing_rate))
