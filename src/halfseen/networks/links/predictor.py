"""The default link predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.notes import track
from halfseen.networks.blocks.choice import fitted_designs
from halfseen.networks.blocks.em import tally
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links import candidates
from halfseen.networks.links.anchor import Anchor
from halfseen.networks.links.features import SIMPLE_MODELS, Features
from halfseen.networks.links.folds import NO_FOLD
from halfseen.networks.links.stack import Stack
from halfseen.networks.links.training import training_cases
from halfseen.networks.model import NetworkModel, missing_chance

_PAIRS_AT_ONCE = 2**19
_BLOCKS_FOR_THE_DESIGN = 40
_SEARCH_IS_QUICKER = 250_000


@dataclass(kw_only=True, eq=False)
class LinkPredictor(NetworkModel):
    """A stack of local, spectral and block-model features, trained by hiding observed pairs.

    sampling: the design that corrects the probabilities; "auto" lets the ICL choose.
    """

    sampling: str = "auto"

    def facts(self) -> dict[str, Any]:
        return {"sampling": self.sampling_.name, "sampling_note": self.sampling_note_}

    def _fit(self, graph: Graph, seed: int) -> None:
        self._cold = _cold_nodes(graph)
        self._features = Features(graph, NO_FOLD, seed)
        anchor = Anchor.draw(self._features, self._cold, seed)
        cases = training_cases(graph, (anchor.i, anchor.j), bool(self._cold.any()), seed)
        self._stack = Stack.train(cases.columns, cases.is_link, cases.offset, SIMPLE_MODELS, seed)
        if self._cold.any():
            is_link, offset = np.tile(cases.is_link, 2), np.tile(cases.offset, 2)
            self._cold_stack = Stack.train(
                np.hstack(tuple(cases.cold_columns)), is_link, offset, 1, seed
            )
        log_odds = self._stack.log_odds(anchor.columns)
        if graph.open_world:
            self._level = np.log(self.missing_rate / (1 - self.missing_rate))
            self._shift = anchor.shift(
                self._chance, log_odds + self._level, graph.n_links * np.exp(self._level)
            )
        else:
            as_trained = expit(self._stack.log_odds(cases.anchor_columns)) @ anchor.weight
            self._level, self._shift = 0.0, anchor.shift(self._chance, log_odds, as_trained)
        self._fit_design(graph, seed)

    def _fit_design(self, graph: Graph, seed: int) -> None:
        if self.sampling == "auto":
            # The features' own blocks show cheaply whether a search for the design is called for.
            blocks = (self._features.undirected or self._features.view).fits[1]
            simplest, *others = fitted_designs(tally(Problem.of(graph, False), blocks.tau))
            if all(design.score < simplest.score for design in others):
                self.sampling_, self.sampling_note_ = simplest, simplest.describe()
                return
        most = min(_BLOCKS_FOR_THE_DESIGN, max(2, graph.n_nodes // 2))
        model = BlockModel(k=(1, most), sampling=self.sampling, random_state=seed).fit(graph)
        self.sampling_, self.sampling_note_ = model.sampling_, model.sampling_note_

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        features, cold, log_odds = self._features, self._cold, np.empty(len(i))
        warm = np.flatnonzero(~cold[i] & ~cold[j])
        for start in track(range(0, len(warm), _PAIRS_AT_ONCE), "Scoring batches of pairs"):
            at = warm[start : start + _PAIRS_AT_ONCE]
            log_odds[at] = self._stack.log_odds(features.table(i[at], j[at]).columns) + self._shift
        for some, new, other in ((cold[i], i, j), (cold[j] & ~cold[i], j, i)):
            if some.any():
                columns = features.cold_table(new[some], other[some], new is i)
                log_odds[some] = self._cold_stack.log_odds(columns)
        log_odds += self._level + np.log(self.sampling_.odds_factors(self.graph_, i, j))
        return self._chance(log_odds)

    def _chance(self, log_odds: Floats) -> Floats:
        log_odds = np.clip(log_odds, -30, 30)
        return (
            missing_chance(np.exp(log_odds))
            if self._features.graph.open_world
            else np.asarray(expit(log_odds))
        )

    def _most_to_score(self, per_node: int | None) -> int:
        # The search finds the overall top reliably, but knows nothing of covariates.
        quick = not (per_node or self.graph_.covariates.names or self._cold.any())
        usual = super()._most_to_score(per_node)
        return min(_SEARCH_IS_QUICKER, usual) if quick else usual

    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        return candidates.search(self._features, pairs, count, per_node, self.probabilities)


def _cold_nodes(graph: Graph) -> Mask:
    """Nodes whose lack of links says nothing of them: never tested, or new with covariates."""
    if graph.open_world:
        return np.asarray((graph.degrees == 0) & bool(graph.covariates.names))
    return np.asarray(graph.observed.degrees + graph.observed.reversed.degrees == 0)
