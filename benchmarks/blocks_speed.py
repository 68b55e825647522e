"""Block models on planted networks, beside graph-tool and sparsebm.

graph-tool is not on PyPI: set GRAPH_TOOL_PYTHON to a Python that has it.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from groups_common import cpu_timed
from networks_common import command, planted, real, run_parts, timed, write_edges
from scipy.sparse import csr_matrix
from sklearn.metrics import adjusted_rand_score

import halfseen as hs
from halfseen.networks.blocks.em import memberships, refine
from halfseen.networks.blocks.problem import Problem

GRAPH_TOOL = """
import sys, time, numpy as np, graph_tool.all as gi
gi.openmp_set_num_threads(1)
graph = gi.Graph(int(sys.argv[2]), directed=False)
graph.add_edge_list(np.loadtxt(sys.argv[1], int, delimiter=",", skiprows=1))
start = time.process_time()
state = gi.minimize_blockmodel_dl(
    graph, state_args={"deg_corr": False}, multilevel_mcmc_args={"B_min": 5, "B_max": 5}
)
print(time.process_time() - start, *state.get_blocks().a)
"""


def with_halfseen(graph):
    with hs.workers(1):
        return cpu_timed(lambda: hs.BlockModel(k=5).fit(graph).labels_)


def with_graph_tool(graph):
    with tempfile.TemporaryDirectory() as folder:
        path = write_edges(graph, Path(folder) / "edges.csv")
        line = [os.environ["GRAPH_TOOL_PYTHON"], "-c", GRAPH_TOOL, path, str(graph.n_nodes)]
        seconds, *labels = subprocess.check_output(line, text=True).split()
    return labels, float(seconds)


def with_sparsebm(graph):
    from sparsebm import SBM

    model = SBM(5, use_gpu=False, verbosity=0)
    seconds = cpu_timed(lambda: model.fit(csr_matrix(graph.links), symmetric=True))[1]
    return model.labels, seconds


def peers(_):
    """CPU seconds on one thread, and the Rand index. The peers take unobserved pairs as zeros."""
    with_halfseen(planted(300, 5, 0.8).graph)
    for n, observed in ((1000, 0.8), (3000, 0.8), (10_000, 1), (100_000, 1)):
        graph, truth, _ = planted(n, 5, observed)
        for tool in (with_halfseen, with_graph_tool, with_sparsebm)[: 3 if n <= 10_000 else 1]:
            labels, seconds = tool(graph)
            print(
                n,
                tool.__name__,
                f"{seconds:.3f} s, {adjusted_rand_score(truth, labels):.4f}",
                flush=True,
            )


def optima(_):
    """Ours beside EM started from the truth, over 20 planted networks of 100,000 nodes."""
    for seed in range(20):
        k, ratio = ((5, 8), (10, 12), (20, 30), (40, 60))[seed % 4]
        graph, truth, _ = planted(100_000, k, seed=seed, ratio=ratio)
        model, seconds = timed(hs.BlockModel(k=k).fit, graph)
        ideal = refine(Problem.of(graph, False), memberships(truth))
        ours, best = (adjusted_rand_score(truth, z) for z in (model.labels_, ideal.labels))
        print(f"k = {k}: {ours:.4f} against {best:.4f}, {seconds:.1f} s", flush=True)


def million(_):
    """The whole command. At a ratio of 8, twenty blocks are barely detectable."""
    for ratio in (30, 8):
        graph, truth, _ = planted(1_000_000, 20, ratio=ratio)
        with tempfile.TemporaryDirectory() as folder:
            path, out = write_edges(graph, Path(folder) / "edges.csv"), Path(folder) / "out.parquet"
            cost = command("blocks", path, "--k", 20, "-o", out)
            found = hs.tables.read_table(out)
            index = adjusted_rand_score(
                truth[found.numbers("node").astype(int)], found.numbers("block")
            )
        print(f"ratio {ratio}: (s, MB) {cost}, Rand index {index:.3f}", flush=True)


def usair(data):
    graph = real(data, "usair")
    for restarts in (0, 0, None):  # the first loads the compiled loops
        model = hs.BlockModel(k=(1, 12), restarts=restarts)
        print(
            restarts, f"{cpu_timed(lambda model=model: model.fit(graph))[1]:.2f} CPU s", model.icl_
        )


def start_up(_):
    with tempfile.TemporaryDirectory() as folder:
        demo = ("demo", "--report", Path(folder) / "demo.html")
        os.environ["NUMBA_CACHE_DIR"] = folder
        print("help", command("--help"), "first demo", command(*demo), "then", command(*demo))
        del os.environ["NUMBA_CACHE_DIR"]


if __name__ == "__main__":
    run_parts(__doc__, [peers, optima, million, usair, start_up])
