from pathlib import Path
from typing import Literal

import polars as pl

from halfseen.cli.blocks import parse_k
from halfseen.cli.common import DEFAULTS, Common, deliver, running
from halfseen.cli.network import AS_IS, Reading
from halfseen.core.errors import InputError
from halfseen.core.notes import note
from halfseen.networks.catalogue import make_model
from halfseen.networks.io.pair_lists import locate_pairs
from halfseen.networks.links.findings import Findings

_DEFAULT_TOP = 100


def links(
    network: Path,
    /,
    *,
    top: int | None = None,
    per_node: int | None = None,
    pairs: Path | None = None,
    model: Literal["auto", "sbm", "dcsbm", "lowrank", "robust"] = "auto",
    reasons: bool = False,
    missing_rate: float = 0.1,
    sampling: str | None = None,
    k: str | None = None,
    reading: Reading = AS_IS,
    common: Common = DEFAULTS,
) -> None:
    """Rank the likeliest missing links.

    Parameters
    ----------
    network
        An edge list, a matrix, or a GML, GraphML, GEXF, Pajek or Matrix Market file.
    top
        How many links to give. Default: 100, or no limit with --per-node.
    per_node
        Give each node's best N links.
    pairs
        Score the pairs in this file, in its order, instead of searching.
    model
        auto is a stack trained on your network, and the most accurate.
    reasons
        Add each link's shared neighbours, blocks and reason to the table.
    missing_rate
        For a plain edge list, the share of links taken to be missing. It doesn't change the order.
    sampling
        How the observed pairs were chosen, as in `blocks`. Default: auto.
    k
        For sbm and dcsbm, the number of blocks or a range such as 1:12.
    """
    with running(common, [*reading.files(network), pairs]):
        if pairs and (top is not None or per_node is not None):
            raise InputError("--pairs scores the pairs given, so it takes no --top or --per-node.")
        if any(count is not None and count < 1 for count in (top, per_node)):
            raise InputError("--top and --per-node must be at least 1.")
        predictor = make_model(
            model,
            random_state=common.seed,
            missing_rate=missing_rate,
            sampling=sampling,
            k=parse_k(k),
        )
        graph = reading.read(network)
        asked = locate_pairs(graph, pairs) if pairs else None
        predictor.fit(graph)
        if asked is None:
            table = predictor.top(top or (None if per_node else _DEFAULT_TOP), per_node)
        else:
            table = graph.names.pairs_frame(*asked).with_columns(
                probability=predictor.probabilities(*asked)
            )
            if known := int(graph.has_link(*asked).sum()):
                note(f"{known:,} of these pairs are known links; they get the model's probability.")
        deliver_links(common, Findings(predictor, model, table), network.name, reasons)


def deliver_links(common: Common, findings: Findings, name: str, reasons: bool) -> None:
    def report() -> str:
        from halfseen.networks.links.report import links_report

        return links_report(findings, name)

    if caveat := findings.basis():
        note(caveat)
    table: pl.DataFrame = findings.explained() if reasons else findings.table
    deliver(common, table, findings.facts(checked=bool(common.report)), report)
