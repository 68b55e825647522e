"""The default link predictor."""

from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.options import option
from halfseen.core.parallel import serial_blas
from halfseen.networks.drawing.overlay import Overlay
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.history import Horizon
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links import candidates, fitting, saving
from halfseen.networks.links.findings import Findings
from halfseen.networks.links.fitting import Fitted
from halfseen.networks.links.per_node import search as search_per_node
from halfseen.networks.model import NetworkModel, Nodes
from halfseen.report.page import Page
from halfseen.report.reportable import ResultTable

_SEARCH_IS_QUICKER = 250_000  # candidates
_LINKS_IN_REPORT = 100


@dataclass(kw_only=True, eq=False)
class LinkPredictor(NetworkModel):
    """Predict links from all that a network carries: structure, times, weights and node data.

    It trains a stack of small neural networks on the network itself, by hiding observed pairs or,
    if the links have times, on earlier windows. Nothing needs tuning.

    Parameters
    ----------
    missing_rate : float
        For a plain edge list, the share of all links taken to be missing from it. It sets the
        level of the probabilities, and doesn't change their order.
    random_state : int or None
        The same seed gives the same fit. None draws a new one each time.
    sampling : str
        How the observed pairs were chosen, as for block models. With auto, the ICL chooses.
    horizon : float, str or timedelta, optional
        For links with times, how far ahead to predict: a number in the unit of the times, or a
        length such as 30d. By default it is the time that the latest tenth of the links took.
    repeats : bool
        For links with times, also offer known links, by their chance of another event.

    Attributes
    ----------
    graph_ : PartialGraph
        The network that it was fitted to.
    horizon_ : float or None
        The horizon in the unit of the times, or in seconds if they are dates.
    sampling_ : Design
        The sampling design that corrects the probabilities.

    Examples
    --------
    >>> graph, _ = hs.networks.examples.les_miserables()
    >>> model = hs.LinkPredictor().fit(graph)
    >>> model.top(3).columns
    ['source', 'target', 'probability']
    >>> model.top(2, for_nodes=["Valjean"])["source"].to_list()
    ['Valjean', 'Valjean']
    """

    sampling: str = "auto"
    horizon: Horizon | None = None
    repeats: bool = False

    def top(
        self, n: int | None = 100, per_node: int | None = None, for_nodes: Nodes | None = None
    ) -> ResultTable:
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
            The columns are `source`, `target` and `probability`. It has a `summary`, a `plot()`
            and a `report(path)` of its own.
        """
        return Findings.likeliest(self, n, per_node, for_nodes).result()

    def doubtful(self, n: int | None = 100) -> ResultTable:
        """List the known links that are likeliest to be false, the most doubtful first.

        Parameters
        ----------
        n : int or None
            How many links to give. None gives them all.

        Returns
        -------
        polars.DataFrame
            The columns are `source`, `target` and `probability`, which is the chance of a link
            at that pair as judged without the link itself.
        """
        self._require_fitted()
        return Findings.doubtful(self, n).result()

    def save(self, path: str | Path) -> None:
        """Write the model and its network to one file, to be asked again without refitting.

        Parameters
        ----------
        path : str or Path
            The file to write, by convention ending in .npz.
        """
        self._require_fitted()
        parameters = self.get_params() | {"horizon": self._horizon_text()}
        saving.save(path, parameters, self.graph_.marked or self.graph_, self.fitted_)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a saved model.

        Parameters
        ----------
        path : str or Path
            A file that `save` wrote.

        Returns
        -------
        LinkPredictor
        """
        with saving.opened(path) as saved, serial_blas():
            model = cls(**saved.parameters)
            graph = model._as_learned(saved.graph)
            model._adopt(saved.fitted(graph))
            model.graph_ = graph
            i, j, _ = sparse.entries(graph.links, graph.directed)
            model.fitted_.ranker.log_odds(i[:1], j[:1])  # its parts must work together
        return model

    def facts(self) -> dict[str, Any]:
        """Give the part of the summary that is about the fit, and not about the network.

        Returns
        -------
        dict
        """
        verdicts = self.fitted_.ranker.features.side.verdicts
        facts = {
            "sampling": self.sampling_.name,
            "sampling_note": self.sampling_note_,
            "side_data_used": [name for name, used in verdicts.items() if used],
            "side_data_left_out": [name for name, used in verdicts.items() if not used],
        }
        return facts if self.horizon_ is None else facts | {"horizon": self.horizon_}

    def _page(self) -> Page:
        return Findings.likeliest(self, _LINKS_IN_REPORT)._page()

    def _overlay(self) -> Overlay:
        return Findings.likeliest(self, _LINKS_IN_REPORT)._overlay()

    def _horizon_text(self) -> float | str | None:
        if isinstance(self.horizon, timedelta | np.timedelta64):
            return f"{np.timedelta64(self.horizon) / np.timedelta64(1, 's')}s"
        return self.horizon

    def _as_learned(self, graph: Graph) -> Graph:
        graph = super()._as_learned(graph)
        if graph.events is not None and graph.n_unobserved:
            # The past is learned as a plain list of events. The offers stay among the unobserved.
            return replace(graph, observed=graph.possible, open_world=True, marked=graph)
        if not graph.n_unobserved:  # a missing link can then only hide among the non-links
            return graph if graph.open_world else replace(graph, open_world=True)
        return graph

    def _fit(self, graph: Graph, seed: int) -> None:
        self._check_repeats(graph)
        self._adopt(fitting.fit(graph, self.missing_rate, self.sampling, self.horizon, seed))

    def _check_repeats(self, graph: Graph) -> None:
        if self.repeats and graph.events is None:
            raise InputError(
                f"{option('repeats')} needs the time of each link. Name its column with "
                f"{option('time')}."
            )

    def _adopt(self, fitted: Fitted) -> None:
        self.fitted_, self.horizon_ = fitted, fitted.horizon
        self.sampling_, self.sampling_note_ = fitted.design, fitted.design_note

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        return self.fitted_.probabilities(i, j)

    def _candidates(self) -> PairSet:
        pairs = super()._candidates()
        self._check_repeats(self.graph_)
        if not self.repeats:
            return pairs
        return replace(pairs, exceptions=sparse.tidy(pairs.exceptions + self.graph_.adjacency))

    def _most_to_score(self, per_node: int | None) -> int:
        # The search finds the overall top reliably, but knows little of single covariates.
        covariates = self.fitted_.ranker.features.side.covariates
        quick = not (per_node or covariates.names or self.fitted_.ranker.new.any())
        usual = super()._most_to_score(per_node)
        return min(_SEARCH_IS_QUICKER, usual) if quick else usual

    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        if per_node:
            return self._search_for(pairs, np.arange(pairs.n), per_node)
        return candidates.search(self.fitted_.ranker.features, pairs, count, self.probabilities)

    def _search_for(self, pairs: PairSet, nodes: Ints, count: int) -> tuple[Ints, Ints, Floats]:
        return search_per_node(
            self.fitted_.ranker.features, pairs, nodes, count, self.probabilities
        )
