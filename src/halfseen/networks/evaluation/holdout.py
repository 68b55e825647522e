"""How well models recover pairs that were hidden from them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError
from halfseen.core.parallel import run_tasks
from halfseen.networks.catalogue import BASELINES, make_model
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.links.non_links import plausible_non_links
from halfseen.networks.model import NetworkModel

USUAL_MODELS = ("auto", "sbm", "dcsbm")
MOST_HIDDEN_PAIRS = 2_000_000
_NON_LINKS_PER_LINK, _SAMPLED_NON_LINKS = 50, (60_000, 300_000)
_TOP_SCORED = (500, 2_000)


class Holdout(NamedTuple):
    """A graph to fit, and pairs to score. A pair of weight w stands for w like it."""

    graph: Graph
    i: Ints
    j: Ints
    is_link: Mask
    weight: Floats


@dataclass(frozen=True)
class Recovery:
    """One model's probabilities for the hidden pairs, best first."""

    model: str
    probability: Floats
    is_link: Mask
    weight: Floats
    seconds: float

    @classmethod
    def of(
        cls, model: str, probability: Floats, is_link: Mask, weight: Floats, seconds: float
    ) -> "Recovery":
        order = np.argsort(-probability, kind="stable")
        return cls(model, probability[order], is_link[order], weight[order], seconds)

    def curve(self) -> tuple[Floats, Floats]:
        """Pairs offered and links found, at each distinct probability from the top down."""
        last = np.append(np.diff(self.probability) != 0, True)
        return np.cumsum(self.weight)[last], np.cumsum(self.weight * self.is_link)[last]

    def precision_at(self, count: Any) -> Floats:
        offered, found = self.curve()
        count = np.minimum(count, offered[-1])
        return np.asarray(np.interp(count, np.append(0, offered), np.append(0, found)) / count)

    def scores(self) -> dict[str, Any]:
        offered, found = self.curve()
        missed, p = offered - found, self.probability.clip(1e-9, 1 - 1e-9)
        return {
            "model": self.model,
            "auc": float(
                np.trapezoid(np.append(0, found / found[-1]), np.append(0, missed / missed[-1]))
            ),
            "average_precision": float(np.diff(found, prepend=0) @ (found / offered) / found[-1]),
            "log_loss": float(
                -np.average(np.log(np.where(self.is_link, p, 1 - p)), weights=self.weight)
            ),
            "seconds": round(self.seconds, 3),
        }

    def calibration(self, bins: int = 8) -> tuple[Floats, Floats]:
        """Mean probability and share of links, in bins that each expect equally many links."""
        expected = np.cumsum(self.weight * self.probability)
        first_of_tie = np.searchsorted(-self.probability, -self.probability)
        group = np.unique(
            (bins * expected[first_of_tie] / (expected[-1] * 1.0001 + 1e-300)).astype(int),
            return_inverse=True,
        )[1]
        pairs = np.bincount(group, self.weight)
        return np.bincount(group, self.weight * self.probability) / pairs, np.bincount(
            group, self.weight * self.is_link
        ) / pairs


@dataclass(frozen=True)
class Evaluation:
    recoveries: list[Recovery]
    hide: float
    told: bool  # whether the models were told which pairs were hidden

    @property
    def table(self) -> pl.DataFrame:
        """`model, auc, average_precision, log_loss, seconds`."""
        return pl.DataFrame([recovery.scores() for recovery in self.recoveries])

    @property
    def hidden_links(self) -> int:
        return int(self.recoveries[0].is_link.sum())

    @property
    def hidden_pairs(self) -> int:
        return round(float(self.recoveries[0].weight.sum()))

    def expected_precision(self, graph: Graph, count: int) -> float:
        """The first model's precision in the same top share of the hidden pairs as `count` is of
        the graph's candidates; at least the top 20, below which it is mostly noise."""
        alike = count * self.hidden_pairs / max(graph.candidates.size, 1)
        return float(self.recoveries[0].precision_at(max(alike, min(20, self.hidden_links))))

    def describe(self) -> str:
        if self.told:
            return (
                f"{self.hidden_pairs:,} observed pairs were hidden, {self.hidden_links:,} of them "
                "links, and each model was fitted from scratch without them."
            )
        return (
            f"{self.hidden_links:,} links were removed without a trace. Each model was fitted from "
            f"scratch without them, and had to find them among {self.hidden_pairs:,} pairs."
        )

    def facts(self) -> dict[str, Any]:
        return {
            "hide": self.hide,
            "hidden_pairs": self.hidden_pairs,
            "hidden_links": self.hidden_links,
            "models": self.table.to_dicts(),
        }


def evaluate(
    graph: Graph,
    models: Sequence[str | NetworkModel] = USUAL_MODELS,
    hide: float = 0.1,
    random_state: int = 0,
    told: bool = True,
) -> Evaluation:
    """Hide a share of the observed pairs, fit each model to the rest and score it on them.

    Resource allocation and a constant are always included. With `told=False`, only links are
    hidden and nothing marks where: the situation of a plain edge list. The same is done where the
    hidden pairs would be too many to list.
    """
    if not 0 < hide < 1:
        raise InputError(f"The share to hide must lie between 0 and 1, not {hide}.")
    graph.require_links()
    graph = graph.for_learning()
    told = told and hide * graph.observed.size <= MOST_HIDDEN_PAIRS
    holdout = _hold_out(graph, hide, told, np.random.default_rng([random_state, 1]))
    named = dict.fromkeys([*models, *BASELINES])
    fresh = [make_model(m, random_state=random_state) if isinstance(m, str) else m for m in named]
    fresh = [replace(model, missing_rate=hide) for model in fresh]
    names = [m if isinstance(m, str) else type(m).__name__ for m in named]
    # One model needs every thread; several need one each.
    task = partial(_recover, holdout)
    pairs = list(zip(names, fresh, strict=True))
    rivals = len(pairs) - len(BASELINES)
    recoveries = [*run_tasks(task, pairs[:rivals], "Evaluating"), *map(task, pairs[rivals:])]
    return Evaluation(recoveries, hide, told)


def _hold_out(graph: Graph, hide: float, told: bool, rng: np.random.Generator) -> Holdout:
    i, j, _ = sparse.entries(graph.links, graph.directed)
    if len(i) < 2 or not graph.n_non_links:
        raise InputError("Hiding pairs needs at least two links and one non-link.")
    chosen = rng.permutation(len(i))[: int(np.clip(round(hide * len(i)), 1, len(i) - 1))]
    i, j = i[chosen], j[chosen]
    if told:
        a, b = graph.non_links.sample(hide, rng)
        a, b = (a, b) if len(a) else (ends[:1] for ends in graph.non_links.members())
        rest, weight = graph.hiding(np.append(i, a), np.append(j, b)), np.ones(len(a))
    else:
        rest = graph.with_unrecorded(i, j)
        count = int(np.clip(_NON_LINKS_PER_LINK * len(i), *_SAMPLED_NON_LINKS))
        a, b, weight = plausible_non_links(graph, rest, count, rng)
    is_link = np.arange(len(i) + len(a)) < len(i)
    return Holdout(
        rest, np.append(i, a), np.append(j, b), is_link, np.append(np.ones(len(i)), weight)
    )


def _recover(holdout: Holdout, named: tuple[str, NetworkModel]) -> Recovery:
    (name, model), (graph, i, j, is_link, weight) = named, holdout
    start = time.perf_counter()
    probability = model.fit(graph).probabilities(i, j)
    seconds = time.perf_counter() - start
    if weight.max() > 1 and name not in BASELINES and not graph.n_unobserved:
        # A sample of non-links is too thin at the very top, so there the real ranking is used.
        a, b, best = model.best_pairs(int(np.clip(is_link.sum() // 4, *_TOP_SCORED)))
        n, hidden = graph.n_nodes, sparse.pair_keys(i[is_link], j[is_link], graph.n_nodes, True)
        wrong = best[~np.isin(sparse.pair_keys(a, b, n, True), hidden)]
        keep = is_link | (probability < best[-1]) | (best[0] == best[-1])
        probability, is_link = (
            np.append(probability[keep], wrong),
            np.append(is_link[keep], 0 * wrong > 0),
        )
        weight = np.append(weight[keep], np.ones(len(wrong)))
    return Recovery.of(name, probability, is_link, weight, seconds)
