"""How well models recover pairs that were hidden from them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Mask
from halfseen.core.parallel import run_wide_tasks
from halfseen.networks.drawing.overlay import Overlay, Pairs
from halfseen.networks.evaluation.baselines import Baseline, baselines_for
from halfseen.networks.evaluation.metrics import Recovery, scores_by_node
from halfseen.networks.evaluation.report import Tested, evaluation_page
from halfseen.networks.evaluation.splits import Split
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.history import formed_links
from halfseen.networks.model import NetworkModel
from halfseen.networks.ranking import highest
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable

USUAL_TOP = 100
_TOP_SCORED = (500, 2_000)
_MOST_NODES_TESTED = 300  # a standard error of 0.03 at most; a user's own test has no limit


@dataclass(frozen=True, eq=False)
class Evaluation(Reportable):
    """How several models did on pairs that were hidden from them.

    Attributes
    ----------
    graph : PartialGraph
        The whole network.
    splits : list
        What was hidden in each repeat.
    runs : list
        For each repeat, each model's probabilities for the hidden pairs.
    hide : float
        The share that was to be hidden.
    top : int
        The k of `hits_at_k` and `precision_at_k`.
    """

    graph: Graph
    splits: Sequence[Split]
    runs: Sequence[Sequence[Recovery]]
    hide: float
    top: int

    @property
    def table(self) -> pl.DataFrame:
        """A row for each model. After several repeats it has means and their standard errors."""
        rows = []
        for recoveries in zip(*self.runs, strict=True):
            scores = pl.DataFrame([recovery.scores(self.top) for recovery in recoveries])
            row = {"model": recoveries[0].model, **scores.mean().row(0, named=True)}
            if len(recoveries) > 1:
                spread = scores.drop("seconds").std().row(0, named=True)
                row |= {f"{name}_se": x / len(recoveries) ** 0.5 for name, x in spread.items()}
            rows.append(row)
        return pl.DataFrame(rows)

    @property
    def recoveries(self) -> Sequence[Recovery]:
        """Each model's probabilities in the first repeat."""
        return self.runs[0]

    @property
    def hidden_links(self) -> int:
        """How many links the first repeat hid."""
        return int(self.splits[0].is_link.sum())

    @property
    def hidden_pairs(self) -> int:
        """Among how many pairs they had to be found."""
        return round(float(self.splits[0].weight.sum()))

    def describe(self) -> str:
        """Say what the test was.

        Returns
        -------
        str
        """
        text, repeats = self.splits[0].describe(), len(self.splits)
        if repeats == 1:
            return text
        how = "each on the stretch before" if self.splits[0].kind == "later links" else "afresh"
        return f"{text} The test was run {repeats} times, {how}, and the scores are the means."

    def facts(self) -> dict[str, Any]:
        """Give the part of the summary that is about the test, and not about the network.

        Returns
        -------
        dict
        """
        return {
            "test": self.splits[0].kind,
            "hide": self.hide,
            "repeats": len(self.splits),
            "hidden_pairs": self.hidden_pairs,
            "hidden_links": self.hidden_links,
            "models": self.table.to_dicts(),
        }

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts as a dict of plain values, as the command's summary file holds them."""
        return self.graph.facts() | self.facts()

    @property
    def tested(self) -> Tested:
        """What a report shows of it."""
        return Tested(self.describe(), self.table, self.recoveries, self.hidden_links, self.facts())

    def _page(self) -> Page:
        return evaluation_page(self.graph, self.tested)

    def _overlay(self) -> Overlay:
        split = self.splits[0]
        hidden = Pairs(split.i[split.is_link], split.j[split.is_link], np.ones(self.hidden_links))
        return Overlay(split.graph, predicted=hidden, predicted_title="hidden link")


def compare(
    graph: Graph,
    splits: Sequence[Split],
    models: Mapping[str, NetworkModel],
    hide: float,
    seed: int,
    top: int = USUAL_TOP,
    per_node: int | None = None,
) -> Evaluation:
    """Fit a fresh copy of each model, and of the baselines, on each split."""
    baselines = baselines_for(splits[0].graph, seed)
    named = {name: model for name, model in models.items() if name not in baselines}
    jobs = [
        [(split, name, _fresh(model, split, hide, repeat)) for name, model in group.items()]
        for group in (named, baselines)
        for repeat, split in enumerate(splits)
    ]
    task, count = partial(_recover, top, per_node), len(splits)
    # In each repeat one model takes most of the time, and alone it needs every thread.
    fits = [job for group in jobs[:count] for job in group]
    rivals = iter(run_wide_tasks(task, fits, "Evaluating", long_ones=count))
    runs = [[*(next(rivals) for _ in named), *map(task, simple)] for simple in jobs[count:]]
    return Evaluation(graph, splits, runs, hide, top)


def _fresh(model: NetworkModel, split: Split, hide: float, repeat: int) -> NetworkModel:
    missing_rate, parameters = hide, model.get_params()
    if split.kind in ("listed links", "later links"):
        missing_rate = 1 - split.graph.n_links / (split.graph.n_links + _links_to_find(split))
    seed = None if model.random_state is None else model.random_state + repeat
    changes: dict[str, Any] = {"missing_rate": missing_rate, "random_state": seed}
    if "horizon" in parameters:
        changes |= {"horizon": _as_given(split), "repeats": False}
    return replace(model, **changes)


def _links_to_find(split: Split) -> float:
    """How many a model is told to expect. Of the future, it hears only how many came lately."""
    events = split.graph.events
    if events is None or split.horizon is None:
        return float(split.is_link.sum())
    now = events.time[-1]
    return 0.5 + len(formed_links(split.graph).between(now - split.horizon, now).time)


def _as_given(split: Split) -> float | str | None:
    events = split.graph.events
    if split.horizon is None or events is None:
        return None
    return f"{float(split.horizon)!r}s" if events.dated else float(split.horizon)


def _recover(top: int, per_node: int | None, job: tuple[Split, str, NetworkModel]) -> Recovery:
    split, name, model = job
    start = time.perf_counter()
    probability = model.fit(split.graph).probabilities(split.i, split.j)
    seconds = time.perf_counter() - start
    by_node = _scores_by_node(model, split, probability, per_node) if per_node else {}
    is_link, weight = split.is_link, split.weight
    if weight.max() > 1 and not isinstance(model, Baseline) and _searches_as_tested(split):
        probability, is_link, weight = _with_exact_top(model, split, probability, top)
    return Recovery.of(name, probability, is_link, weight, seconds, by_node)


def _searches_as_tested(split: Split) -> bool:
    """Whether the pairs that a model offers are those among which the links are hidden."""
    return split.among_all and not (split.graph.open_world and split.graph.n_unobserved)


def _with_exact_top(
    model: NetworkModel, split: Split, probability: Floats, top: int
) -> tuple[Floats, Mask, Floats]:
    """A sample of non-links is too thin at the very top, so there the real ranking is used."""
    is_link, graph = split.is_link, split.graph
    i, j, best = model.best_pairs(max(2 * top, int(np.clip(is_link.sum() // 4, *_TOP_SCORED))))
    hidden = graph.pair_matrix(split.i[is_link], split.j[is_link])
    # Pairs that tie with the last are left to the sample: the top holds only some of them.
    wrong = best[(sparse.lookup(hidden, i, j) == 0) & (best > best[-1])]
    kept = is_link | (probability <= best[-1])
    return (
        np.append(probability[kept], wrong),
        np.append(is_link[kept], np.zeros(len(wrong), bool)),
        np.append(split.weight[kept], np.ones(len(wrong))),
    )


def _scores_by_node(
    model: NetworkModel, split: Split, probability: Floats, count: int
) -> dict[str, float]:
    """A directed or bipartite network has a list for each source; any other, for both ends."""
    graph, i, j, is_link = split.graph, split.i, split.j, split.is_link
    rng, side = np.random.default_rng(0), graph.names.second_side
    if side is not None and not graph.directed:
        i, j = np.where(side[i], j, i), np.where(side[i], i, j)
    elif not graph.directed:
        i, j = np.append(i, j), np.append(j, i)
        is_link, probability = np.tile(is_link, 2), np.tile(probability, 2)
    wanted = np.bincount(i[is_link], minlength=graph.n_nodes)
    if not _searches_as_tested(split):
        mixed = rng.permutation(len(i))  # ties are broken by chance
        order = mixed[highest(probability[mixed])]
        return scores_by_node(i[order], is_link[order], wanted, count)
    if split.kind != "listed links":
        wanted[rng.permutation(np.flatnonzero(wanted))[_MOST_NODES_TESTED:]] = 0
    node, partner, _ = model.best_partners(np.flatnonzero(wanted), count)
    found = sparse.lookup(graph.pair_matrix(i[is_link], j[is_link]), node, partner) > 0
    return scores_by_node(node, found, wanted, count)
