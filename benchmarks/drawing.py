"""What a drawing adds to a report, and how fast a network is exported beside networkx."""

import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
from networks_common import heavy_tails, planted, run_parts

import halfseen as hs
from halfseen.networks.drawing.overlay import Overlay, Pairs
from halfseen.networks.drawing.section import add_network
from halfseen.networks.partitions.search import quick
from halfseen.report.page import Page


def cpu_seconds(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start


def with_findings(graph):
    i, j = graph.non_links.sample(100 / graph.non_links.size, np.random.default_rng(0))
    pairs, hubs = Pairs(i, j, np.ones(len(i))), np.argsort(-graph.degrees)[:5]
    return Overlay(graph, quick(graph), predicted=pairs, outliers=hubs)


def drawn(overlay):
    add_network(page := Page("A network"), overlay)
    return page.html()


def drawings(data):
    novel = hs.networks.examples.les_miserables()[1]
    drawn(with_findings(novel))  # imports what any report does
    names = "thrones", "krogan_yeast"
    real = [hs.read_graph(data / "networks" / name / "edges.csv") for name in names]
    for graph in (novel, *real, planted(100_000, 20, weights=heavy_tails(100_000)).graph):
        html, seconds = cpu_seconds(drawn, with_findings(graph))
        print(f"| {graph.n_nodes:,} | {graph.n_links:,} | {seconds:.2f} | {len(html) // 1000} |")


def exports(_):
    """networkx only writes; our times include the layout."""
    for n in (10_000, 100_000):
        overlay = with_findings(planted(n, 20, weights=heavy_tails(n)).graph)
        graph, cells = overlay.graph, []
        converted, seconds = cpu_seconds(graph.to_networkx, overlay)
        with tempfile.TemporaryDirectory() as folder:
            for suffix, peer in (("gexf", nx.write_gexf), ("graphml", nx.write_graphml)):
                path = Path(folder) / f"network.{suffix}"
                cells.append(f"{cpu_seconds(graph.export, path, overlay)[1]:.1f}")
                cells.append(f"{cpu_seconds(peer, converted, path)[1]:.1f}" if n < 1e5 else "")
        print(f"| {n:,} | {graph.n_links:,} | {' | '.join(cells)} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, [drawings, exports])
