from dataclasses import asdict, replace
from importlib import import_module
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import polars as pl

from halfseen.cli.common import Common, deliver_result, running
from halfseen.cli.network_output import NETWORK_DEFAULTS, NetworkCommon
from halfseen.core.notes import note
from halfseen.networks.examples import les_miserables
from halfseen.networks.io.pair_lists import locate_pairs
from halfseen.networks.links.findings import find_links
from halfseen.networks.links.predictor import LinkPredictor
from halfseen.tables import write_table

_SHOWN = 20


def demo(
    name: Literal[
        "links",
        "communities",
        "blocks",
        "evaluate",
        "outliers",
        "probe",
        "pick",
        "simulate",
        "forecast",
    ] = "links",
    /,
    *,
    common: NetworkCommon = NETWORK_DEFAULTS,
) -> None:
    """Run a command on Les Misérables with some pairs hidden, or on a made-up table.

    Parameters
    ----------
    name
        The command to show. Its report goes to halfseen-demo.html unless --report says otherwise.
    """
    common = replace(common, report=common.report or _unused_report_path())
    command = getattr(import_module(f"halfseen.cli.{name}"), name)
    if name == "links":
        _links(common)
    elif name == "simulate":
        command(means="0.1,0.05,0.02", common=Common(**asdict(common)))
    else:
        table, title, options = _input(name)
        with TemporaryDirectory() as folder:
            write_table(table, path := Path(folder) / f"{title}.csv")
            command(path, **options, common=Common(**asdict(common)) if options else common)


def _links(common: NetworkCommon) -> None:
    with running(common):
        graph, whole = les_miserables(random_state=common.seed)
        graph = replace(graph, origin="Les Misérables")
        note(f"Les Misérables, with some pairs hidden: {graph.describe()}")
        found = find_links(LinkPredictor(random_state=common.seed).fit(graph), top=_SHOWN)
        right, summary = whole.has_link(*locate_pairs(graph, found)).sum(), found.summary
        low, high = summary["expected_links_range"]
        note(
            f"{right} of the top {_SHOWN} are real links in the novel. The model expected "
            f"{summary['expected_links']:.0f}, with a range of {low} to {high}."
        )
        deliver_result(common, found, found)


def _input(name: str) -> tuple[pl.DataFrame, str, dict[str, Any]]:
    """A command's table, what to call it, and its options."""
    if name == "forecast":
        from halfseen.forecast.example import example_load

        return (
            example_load(days=70, change_day=55),
            "made-up-loads",
            {"backtest_from": "2023-02-15"},
        )
    if name == "pick":
        rng = np.random.default_rng(0)
        weight, polarity = rng.normal(350, 60, 3000).round(), rng.random(3000).round(2)
        hit = rng.random(3000) < np.where((weight > 380) & (polarity < 0.3), 0.6, 0.02)
        table = pl.DataFrame({"weight": weight, "polarity": polarity, "hit": hit})
        return (
            table,
            "made-up-compounds",
            {"outcome": "hit", "batch": 30, "budget": 300, "replay": True},
        )
    graph = les_miserables()[0]
    i, j = graph.observed.members()
    return (
        graph.names.pairs_frame(i, j).with_columns(link=graph.has_link(i, j).astype(int)),
        "les-miserables",
        {},
    )


def _unused_report_path() -> Path:
    numbered = (f"-{number}" for number in count(2))
    paths = (Path(f"halfseen-demo{ending}.html") for ending in chain([""], numbered))
    return next(path for path in paths if not path.exists())
