"""What the network benchmarks share: real networks, planted ones, and the standard split."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import halfseen as hs
from halfseen.networks.designs import Dyad
from halfseen.networks.graph import sparse


def run_parts(description, parts):
    """The command line of a benchmark: a data folder, and which of its parts to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds networks/NAME/edges.csv")
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(p.__name__ for p in parts)}")
    arguments = parser.parse_args()
    for part in parts:
        if not arguments.parts or part.__name__ in arguments.parts:
            print(f"## {part.__name__}", flush=True)
            part(arguments.data)


def real(data, name, **options):
    """A network with all its nodes, and none of their covariates."""
    folder = data / "networks" / name
    nodes = hs.tables.read_table(folder / "nodes.csv").frame
    kept = [nodes.columns[0], *({"side", "type"} & set(nodes.columns) if options else ())]
    return hs.read_graph(folder / "edges.csv", nodes=nodes.select(kept), **options)


def split(graph, share=0.1, seed=0):
    """The graph with a share of all pairs hidden; those pairs; and which of them are links."""
    i, j = graph.possible.members()
    hidden = np.random.RandomState(seed).random_sample(len(i)) < share
    i, j = i[hidden], j[hidden]
    return graph.hiding(i, j), i, j, graph.has_link(i, j)


def planted(n, k, observed=1.0, seed=0, ratio=8, degree=20, weights=None):
    """Equal blocks whose inside rate is `ratio` times the rate between them."""
    rates = (1 + (ratio - 1) * np.eye(k)) * degree * k / (n * (ratio + k - 1))
    sampling = Dyad(observed) if observed < 1 else None
    return hs.simulate_blocks(n, rates, weights=weights, sampling=sampling, random_state=seed)


def heavy_tails(n, seed=0):
    """Pareto weights with mean 1: degrees then follow a power law of exponent 2.5."""
    weights = np.minimum(1 + np.random.default_rng(seed).pareto(1.5, n), n**0.6)
    return weights / weights.mean()


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


# A child's ru_maxrss starts from its parent's, so the child reads its own peak (on Linux).
_MEASURED = """
import sys
from halfseen.cli.main import run
code = run(sys.argv[1:])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(code)
"""


def command(*arguments):
    """Seconds and peak MB of one whole halfseen command."""
    line = [sys.executable, "-c", _MEASURED, *map(str, arguments)]
    result, seconds = timed(lambda: subprocess.run(line, capture_output=True, text=True))
    if result.returncode:
        raise RuntimeError(result.stderr)
    return round(seconds, 2), int(result.stdout.split()[-1]) // 1024


def write_edges(graph, path):
    i, j, _ = sparse.entries(graph.links, graph.directed)
    graph.names.pairs_frame(i, j).write_csv(path)
    return path
