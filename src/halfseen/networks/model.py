"""What every network model does once fitted: give probabilities, and rank the missing links."""

import json
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.estimator import Estimator
from halfseen.core.notes import note_once
from halfseen.core.options import option
from halfseen.core.parallel import serial_blas
from halfseen.core.storage import to_json
from halfseen.networks import ranking
from halfseen.networks.drawing.overlay import Overlay, Pairs
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.negative import without_negative_ties
from halfseen.networks.graph.nodes import names_from
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.io.pair_lists import locate_pairs
from halfseen.networks.io.partial_graph import PartialGraph
from halfseen.networks.model_report import likeliest_links_page
from halfseen.networks.partitions.search import quick
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable

MAX_RESULT_ROWS = 50_000_000
SCORE_ALL_BELOW = 1_000_000  # candidates; more are searched
_SCORED_AT_ONCE = 2_000_000
_SEARCH_ALL_ABOVE = 20_000_000  # pairs of the nodes asked for; past it, searching all is quicker
_LINKS_IN_REPORT = 100

Nodes = Any  # one node's name, or several


def capped(rate: Floats) -> Floats:
    """A rate as a probability: unchanged while small, below 1 always, and in the same order."""
    rate = np.clip(rate, 0, 1e3)
    return np.asarray(rate / np.sqrt(np.sqrt(1 + (rate * rate) ** 2)))


def missing_chance(odds: Floats) -> Floats:
    """From a pair's odds of being in a plain edge list, times a link's odds of being left out.

    That product is its chance of being a missing link. It rests on an assumed rate, so it is
    never given as certain.
    """
    return 0.99 * capped(odds)


@dataclass(kw_only=True, eq=False)
class NetworkModel(Estimator, Reportable):
    """The base of every network model. A subclass writes `_fit` and `_probabilities`.

    For large networks it also gives `_ranking_factors`, or writes its own `_search`.
    It may also add to the summary in `facts`, and lay out a report of its own in `_page`.

    Parameters
    ----------
    missing_rate : float
        For a plain edge list, the share of all links taken to be missing from it. It sets the
        level of the probabilities, and doesn't change their order.
    random_state : int or None
        The same seed gives the same fit. None draws a new one each time.
    """

    missing_rate: float = 0.1
    random_state: int | None = 0

    def fit(self, graph: Any, y: Any = None) -> Self:
        """Fit the model to a network.

        Parameters
        ----------
        graph : PartialGraph or array of shape (m, 2)
            The network. With `y`, it is the tested pairs of an undirected network, by name.
        y : array of shape (m,), optional
            1 for each of those pairs that is a link, and 0 for the others. This is the form that
            scikit-learn's `cross_val_score` and `GridSearchCV` use.

        Returns
        -------
        self
        """
        if not isinstance(graph, Graph):
            if y is None:
                raise InputError(
                    f"fit takes a PartialGraph, not {type(graph).__name__}. See read_graph."
                )
            graph = PartialGraph.from_edges(_tested_pairs(graph, y), unlisted="unobserved")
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
        self.graph_: Graph = graph
        return self

    def predict_proba(self, pairs: Any) -> Floats:
        """Give the probability of a link at each pair.

        Parameters
        ----------
        pairs : array of shape (m, 2), data frame or path
            Pairs of node names.

        Returns
        -------
        numpy.ndarray of shape (m,)
        """
        self._require_fitted()
        return self.probabilities(*locate_pairs(self.graph_, pairs))

    def score(self, pairs: Any, y: Any) -> float:
        """Measure the average precision on tested pairs, as scikit-learn's searches ask for.

        Parameters
        ----------
        pairs : array of shape (m, 2) or data frame
            Pairs of node names. A pair with a node that the model never saw gets its density.
        y : array of shape (m,)
            1 for each pair that is a link, and 0 for the others.

        Returns
        -------
        float
        """
        from sklearn.metrics import average_precision_score

        self._require_fitted()
        tested, names = _tested_pairs(pairs, y), self.graph_.names
        i, j = names.find(tested["source"]), names.find(tested["target"], as_target=True)
        known = (i >= 0) & (j >= 0)
        probability = np.full(len(i), self.graph_.density)
        probability[known] = self.probabilities(i[known], j[known])
        return float(average_precision_score(tested["link"], probability))

    def probabilities(self, i: Ints, j: Ints) -> Floats:
        """Give the probability of a link at pairs of node positions.

        Parameters
        ----------
        i, j : arrays of int
            Positions in `graph_.nodes`. A node with itself, or with its own side, gets 0.

        Returns
        -------
        numpy.ndarray
        """
        graph = self.graph_
        if not graph.directed:
            i, j = np.minimum(i, j), np.maximum(i, j)
        found, possible = np.zeros(len(i)), graph.possible.contains(i, j)
        if possible.any():
            with serial_blas():
                found[possible] = self._probabilities(i[possible], j[possible])
        return found

    def top(
        self, n: int | None = 100, per_node: int | None = None, for_nodes: Nodes | None = None
    ) -> pl.DataFrame:
        """List the likeliest missing links, best first.

        Parameters
        ----------
        n : int or None
            How many links to give. None sets no limit.
        per_node : int, optional
            Keep only pairs that are among this many best of one of their ends, or of their source
            if the network is directed.
        for_nodes : name or list of names, optional
            Give only the links of these nodes, without searching the rest.

        Returns
        -------
        polars.DataFrame
            The columns are `source`, `target` and `probability`.
        """
        i, j, probability = self.best_pairs(n, per_node, for_nodes)
        return self.graph_.oriented_frame(i, j).with_columns(probability=probability)

    def facts(self) -> dict[str, Any]:
        """Give the part of the summary that is about the fit, and not about the network.

        Returns
        -------
        dict
        """
        return {}

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts of the network and of the fit, as a dict of plain values."""
        self._require_fitted()
        plain: dict[str, Any] = json.loads(to_json(self.graph_.facts() | self.facts()))
        return plain

    def _page(self) -> Page:
        self._require_fitted()
        return likeliest_links_page(NetworkModel._overlay(self), type(self).__name__)

    def _overlay(self) -> Overlay:
        return replace(self._bare_overlay(), predicted=Pairs(*self.best_pairs(_LINKS_IN_REPORT)))

    def _bare_overlay(self) -> Overlay:
        """The network in groups, for findings to be drawn on."""
        groups = quick(self.graph_, self.random_state or 0)
        return Overlay(self.graph_, groups, "community")

    def best_pairs(
        self, n: int | None, per_node: int | None = None, for_nodes: Nodes | None = None
    ) -> tuple[Ints, Ints, Floats]:
        """Give the rows of `top` as node positions.

        Parameters
        ----------
        n, per_node, for_nodes
            As for `top`.

        Returns
        -------
        i, j, probability : numpy.ndarray
        """
        self._require_fitted()
        graph, pairs = self.graph_, self._candidates()
        if any(value is not None and value < 1 for value in (n, per_node)):
            raise InputError("The number of links to return must be at least 1.")
        if for_nodes is not None:
            nodes = locate_nodes(graph, for_nodes)
            i, j, probability = self.best_partners(nodes, per_node or n or graph.n_nodes)
            keys = sparse.pair_keys(i, j, graph.n_nodes, graph.directed)
            once = np.sort(np.unique(keys, return_index=True)[1])[:n]
            return i[once], j[once], probability[once]
        wanted = min(pairs.size, per_node * graph.n_nodes if per_node else n or pairs.size)
        _check_size(wanted)
        if pairs.size <= max(self._most_to_score(per_node), 4 * wanted) or not pairs.base.any():
            i, j = pairs.members()
            probability = self.probabilities(i, j)
        else:
            with serial_blas():
                i, j, probability = self._search(pairs, wanted, per_node)
        if per_node:
            order = ranking.best_for_each(i, j, probability, per_node, not graph.directed)[:n]
        else:
            order = ranking.highest(probability, n)
        return i[order], j[order], probability[order]

    def best_partners(self, nodes: Ints, count: int) -> tuple[Ints, Ints, Floats]:
        """Give the best missing links of some nodes, as node positions.

        Parameters
        ----------
        nodes : array of int
            Distinct positions in `graph_.nodes`.
        count : int
            How many links to give for each.

        Returns
        -------
        i, j, probability : numpy.ndarray
            Best first, with one of `nodes` as each i. A pair of two of them may come both ways.
        """
        self._require_fitted()
        pairs, count = self._candidates(), min(count, self.graph_.n_nodes)
        wanted = int(np.minimum(pairs.degrees[nodes], count).sum())
        _check_size(wanted)
        few = pairs.degrees[nodes].sum() <= max(self._most_to_score(None), 4 * wanted)
        with serial_blas():
            if (factors := self._ranking_factors()) is not None and pairs.base.any():
                i, j, probability = self._search_factors_for(factors, pairs, nodes, count)
            elif few or not pairs.base.any():
                i, j, probability = self._score_all_for(pairs, nodes, count)
            else:
                i, j, probability = self._search_for(pairs, nodes, count)
        if not pairs.directed:
            keys = np.append(*(sparse.pair_keys(a, b, pairs.n, True) for a, b in ((i, j), (j, i))))
            keys, first = np.unique(keys, return_index=True)
            (i, j), probability = np.divmod(keys, pairs.n), np.tile(probability, 2)[first]
        own = np.flatnonzero(np.isin(i, nodes))
        order = own[ranking.best_for_each(i[own], j[own], probability[own], count, False)]
        return i[order], j[order], probability[order]

    def _candidates(self) -> PairSet:
        """The pairs that may be offered."""
        return without_negative_ties(self.graph_, self.graph_.candidates)

    def _search_for(self, pairs: PairSet, nodes: Ints, count: int) -> tuple[Ints, Ints, Floats]:
        """Distinct members of the set that include each of these nodes' `count` best."""
        if pairs.degrees[nodes].sum() > _SEARCH_ALL_ABOVE:
            return self._search(pairs, count * pairs.n, count)
        return self._score_all_for(pairs, nodes, count)

    def _search_factors_for(
        self, factors: ranking.Factors, pairs: PairSet, nodes: Ints, count: int
    ) -> tuple[Ints, Ints, Floats]:
        each = np.bincount(nodes, minlength=pairs.n) * count
        i, j = ranking.FactorSearch(factors, pairs).partners(each)
        # The search gives only positive products, so it may leave a node short.
        short = nodes[np.bincount(i, minlength=pairs.n)[nodes] < count]
        found = [(i, j), pairs.added()]
        if len(short) and pairs.degrees[short].sum() <= _SEARCH_ALL_ABOVE:
            found.append(self._score_all_for(pairs, short, count)[:2])
        i, j = (np.concatenate(ends) for ends in zip(*found, strict=True))
        return i, j, self.probabilities(i, j)

    def _score_all_for(self, pairs: PairSet, nodes: Ints, count: int) -> tuple[Ints, Ints, Floats]:
        found, rng = [], np.random.default_rng(0)
        batches = min(len(nodes), int(pairs.degrees[nodes].sum()) // _SCORED_AT_ONCE)
        for some in np.array_split(nodes, max(1, batches)):
            i, j = _members_of(pairs, some)
            probability = self.probabilities(i, j)
            mixed = rng.permutation(len(i))  # so that ties don't go to the first nodes of the file
            best = ranking.best_for_each(i[mixed], j[mixed], probability[mixed], count, False)
            found.append(tuple(values[mixed[best]] for values in (i, j, probability)))
        i, j, probability = (np.concatenate(part) for part in zip(*found, strict=True))
        return i, j, probability

    def _most_to_score(self, per_node: int | None) -> int:
        """Up to how many candidates are all scored, instead of searched."""
        return SCORE_ALL_BELOW

    def _as_learned(self, graph: Graph) -> Graph:
        if getattr(self, "sampling", "auto") != "auto":
            return graph  # the user has said how the pairs were chosen
        if (learned := graph.for_learning()) is not graph:
            note_once(
                "Most listed pairs are links and most pairs are unlisted, so this is taken as a "
                "list of known links, not a sample of pairs. If it is one, say "
                f"{option('sampling', 'dyad')}."
            )
        return learned

    @abstractmethod
    def _fit(self, graph: Graph, seed: int) -> None: ...

    @abstractmethod
    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        """For possible pairs, with i < j unless directed."""

    def _ranking_factors(self) -> ranking.Factors | None:
        """Factors with whose product the probabilities rise. Without them, write `_search`."""
        return None

    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        """Distinct members of a set too large to list, the best among them, and their scores."""
        if (factors := self._ranking_factors()) is None:
            raise NotImplementedError("A model needs either _ranking_factors or _search.")
        return self._search_factors(factors, pairs, count, per_node)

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


def _tested_pairs(pairs: Any, is_link: Any) -> pl.DataFrame:
    """scikit-learn's X and y as a table of `source, target, link`."""
    ends, link = np.asarray(pairs, object), np.asarray(is_link)
    if ends.shape != (len(link), 2) or not np.isin(link, (0, 1)).all():
        raise InputError("Give the pairs as two columns of names, and a 1 or a 0 for each in y.")
    names = names_from(ends.T.ravel())
    return pl.DataFrame(
        {"source": names[: len(link)], "target": names[len(link) :], "link": link.astype(int)}
    )


def locate_nodes(graph: Graph, names: Nodes) -> Ints:
    """Distinct positions. A name that both sides of a bipartite network use is the first side's."""
    given = [names] if isinstance(names, str) or not np.iterable(names) else list(names)
    if not given:
        raise InputError(f"{option('for_nodes')} names no node.")
    found = graph.names.find(names_from(given))
    if (found < 0).any():
        unknown = listing(name for name, at in zip(given, found, strict=True) if at < 0)
        raise InputError(
            f"The network has no node {unknown}. Correct the name, or add the node with "
            f"{option('nodes')}."
        )
    return sparse.distinct(found)


def _members_of(pairs: PairSet, nodes: Ints) -> tuple[Ints, Ints]:
    """The set's pairs that start at these nodes."""
    listed = sparse.entries(sparse.tidy(pairs.exceptions[nodes] > 0), True)
    found = [(nodes[listed[0]], listed[1])]
    for first, second in np.argwhere(pairs.base):
        left, right = nodes[pairs.classes[nodes] == first], np.flatnonzero(pairs.classes == second)
        i, j = np.repeat(left, len(right)), np.tile(right, len(left))
        kept = pairs.contains(i, j)
        found.append((i[kept], j[kept]))
    i, j = (np.concatenate(ends) for ends in zip(*found, strict=True))
    return i, j


def _check_size(wanted: int) -> None:
    if wanted > MAX_RESULT_ROWS:
        raise InputError(f"That asks for {wanted:,} pairs; the limit is {MAX_RESULT_ROWS:,}.")
