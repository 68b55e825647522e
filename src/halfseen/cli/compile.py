"""`halfseen compile`: use every feature once on made-up data, so that its loops are cached."""

import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import polars as pl

import halfseen as hs
from halfseen.cli.common import Common, running
from halfseen.core.notes import status, track
from halfseen.core.parallel import thread_count
from halfseen.report.reportable import report_html

_SEARCHED_NODES = 4000  # enough for the models to search among pairs, and not list them all


def compile(
    field: Literal["all", "networks", "bandits", "forecast"] = "all", /, *, jobs: int | None = None
) -> None:
    """Compile every loop now, so that no later run waits. It suits container images and CI.

    Parameters
    ----------
    field
        Compile only the loops of one field.
    jobs
        Processes to use. Default: one for each core.
    """
    rehearsals = [
        each for name, some in _REHEARSALS.items() if field in ("all", name) for each in some
    ]
    with running(Common(jobs=jobs)):
        # numba compiles one function at a time in a process, so threads would gain nothing.
        with ProcessPoolExecutor(
            min(thread_count(), len(rehearsals)), get_context("spawn")
        ) as pool:
            for _ in track(pool.map(_quietly, rehearsals), "Compiling", len(rehearsals)):
                pass
        status("The loops are compiled.")


def _quietly(rehearsal: Callable[[], None]) -> None:
    with warnings.catch_warnings(action="ignore"):
        rehearsal()


def _planted(n: int, **options: Any) -> hs.PartialGraph:
    rates = (np.eye(3) * 24 + 2) / n
    return hs.simulate_blocks(n, rates, **options)[0]


def _with_side_data(n: int) -> hs.PartialGraph:
    """Its side data tell of the blocks, or the predictor would leave them and their loops out."""
    rng = np.random.default_rng(0)
    graph, blocks, _ = hs.simulate_blocks(n, (np.eye(20) * 60 + 0.5) / n)
    i, j = graph.links.nonzero()
    is_inside = blocks[i] == blocks[j]
    noise = rng.random((2, len(i)))
    edges = {
        "source": i,
        "target": j,
        "weight": np.where(is_inside, 2, 1) + noise[0],
        "time": blocks[i] + noise[1],
    }
    places = rng.normal(size=(20, 3))[blocks] + 0.1 * rng.normal(size=(n, 3))
    nodes = {
        "node": range(n),
        "club": blocks.astype(str),
        **dict(zip("xyz", places.T, strict=True)),
    }
    words = np.eye(20)[blocks]
    return hs.PartialGraph.from_edges(
        edges, weights="weight", time="time", nodes=nodes, features=words
    )


def _links() -> None:
    graph = hs.networks.examples.les_miserables()[0]
    report_html(hs.LinkPredictor().fit(graph))
    hs.evaluate(graph, ["lowrank", "robust"])
    hs.probe(graph, 5)
    few_tests = {"source": range(40), "target": range(1, 41), "link": [0, 1] * 20}
    hs.probe(hs.PartialGraph.from_edges(few_tests), 5)
    for network in (_planted(_SEARCHED_NODES), _with_side_data(_SEARCHED_NODES)):
        model = hs.LinkPredictor().fit(network)
        hs.find_links(model, top=10, reasons=True)
        model.top(None, per_node=2)
    hs.LinkPredictor().fit(_planted(60, directed=True)).doubtful(5)


def _groups() -> None:
    graph = hs.networks.examples.les_miserables()[0]
    for network in (graph, _planted(_SEARCHED_NODES), _planted(60, directed=True, counts=True)):
        report_html(hs.Communities().fit(network))
        report_html(hs.BlockModel().fit(network))
        hs.find_outliers(network)
    for estimator in ("variational", "saem", "restricted"):
        hs.BlockModel(k=2, estimator=estimator).fit(graph)
    hs.probe(graph, 5, goal="blocks")
    hs.find_outliers(graph, lambda1=2, lambda2=3)


def _policies() -> None:
    bandits = hs.bandits
    problems = {
        "arms": bandits.Bernoulli([0.2, 0.5]),
        "contextual": bandits.random_contexts(3, 2),
        "continuum": bandits.Continuum(lambda point: point),
        "pool": bandits.Pool(lambda covariate: covariate, size=200),
        "linear": bandits.random_linear(8, 2),
        "fair": bandits.random_biased(8, 2),
    }
    for setting, problem in problems.items():
        bandits.simulate(problem, list(bandits.POLICIES[setting]), horizon=50, runs=2)
    bandits.simulate(problems["arms"], "auto,track-and-stop,random", 50, 2, goal="best")
    bandits.simulate(bandits.Drifting([0.2, 0.5], walk=0.01), "auto,thompson", 50, 2)
    for name in bandits.POLICIES["arms"]:
        policy = bandits.make_policy(name, n_arms=2, horizon=50)
        policy.tell(policy.ask(), 1.0)


def _campaigns() -> None:
    actions = {"arm": ["a", "b", "c"], "size": [1.0, 2.0, 4.0], "side": ["x", "y", "x"]}
    kinds: list[dict[str, Any]] = [
        {"arms": ["a", "b"]},
        {"arms": ["a", "b"], "policy": "thompson"},
        {"actions": actions},
        {"actions": actions, "group": "side"},
    ]
    with TemporaryDirectory() as folder:
        for number, kind in enumerate(kinds):
            with hs.bandits.Campaign.create(Path(folder) / f"{number}.db", **kind) as campaign:
                for step in range(20):
                    campaign.tell(campaign.ask().ticket, step % 2)
                campaign.status()


def _picks() -> None:
    rng = np.random.default_rng(0)
    for rows, tried in ((200, 20), (5000, 2000)):
        table = pl.DataFrame({"x": rng.random(rows), "kind": rng.choice(["a", "b", "c"], rows)})
        is_tried = pl.int_range(rows) < tried
        for goal, outcome in (("best", pl.col("x") ** 2), ("total", pl.col("x").round())):
            sheet = table.with_columns(y=pl.when(is_tried).then(outcome))
            report_html(hs.pick(sheet, "y", 5, goal=goal))
    hs.replay_pick(table.head(300).with_columns(y=pl.col("x") ** 2), "y", 5, 20)


def _forecasts() -> None:
    loads = hs.forecast.example_load(days=70, zones=2)
    hs.Forecaster(issue_at="08:00").backtest(loads, "2023-03-06")
    hs.Forecaster(method="thesis").backtest(loads, "2023-03-06")
    experts = np.random.default_rng(0).random((20, 2))
    for rule in ("mlpoly", "boa"):
        hs.forecast.expert_weights(experts, experts.mean(axis=1), rule=rule)


_REHEARSALS: dict[str, list[Callable[[], None]]] = {
    "networks": [_links, _groups],
    "bandits": [_policies, _campaigns, _picks],
    "forecast": [_forecasts],
}
