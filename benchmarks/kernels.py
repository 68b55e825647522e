"""The loops in which the network commands spend most time, each beside a peer on the same work.

CPU seconds on one thread, the best of three. Set GRAPH_TOOL_PYTHON to a Python with graph-tool.
"""

import os
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
from networks_common import heavy_tails, planted, write_edges
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import halfseen as hs
from halfseen.learning.mlp import Network, Shape
from halfseen.networks.blocks.em import memberships, refine
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.graph import sparse
from halfseen.networks.proximity import local
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods

GRAPH_TOOL = """
import sys, time, numpy as np, graph_tool.all as gi
gi.openmp_set_num_threads(1)
labels = np.load(sys.argv[2])
graph = gi.Graph(len(labels), directed=False)
graph.add_edge_list(np.loadtxt(sys.argv[1], int, delimiter=",", skiprows=1))
state = gi.BlockState(graph, b=graph.new_vp("int", vals=labels), deg_corr=False)
start = time.process_time()
getattr(state, sys.argv[3])(niter=10)
print(time.process_time() - start)
"""


def best_of_three(function):
    times = []
    for _ in range(3):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return result, min(times)


def show(work, ours, peer, theirs):
    print(f"{work}: {ours:.3f} s; {peer} {theirs:.3f} s; {theirs / ours:.1f}×", flush=True)


def block_sweeps(k):
    graph, labels, _ = planted(20_000, k, ratio=8 * k)
    problem = Problem.of(graph, False)
    ours = best_of_three(lambda: refine(problem, memberships(labels), 10, tolerance=0))[1]
    with tempfile.TemporaryDirectory() as folder:
        edges, start = write_edges(graph, Path(folder) / "edges.csv"), Path(folder) / "start.npy"
        np.save(start, labels)
        line = [os.environ["GRAPH_TOOL_PYTHON"], "-Wignore", "-c", GRAPH_TOOL, edges, start]
        # Gibbs weighs a node's blocks, as we do; Metropolis tries one, mostly its own.
        for kind in ("gibbs_sweep", "mcmc_sweep"):
            theirs = min(float(subprocess.check_output([*line, kind])) for _ in range(3))
            show(f"ten sweeps of 20,000 nodes, k = {k}", ours, f"graph-tool's {kind}", theirs)


def training():
    rng, batch, epochs, shape = np.random.default_rng(0), 256, 5, Shape(60, 64, 16)
    rows = 200 * batch
    x = rng.standard_normal((2 * rows, shape.inputs), np.float32)
    x[:, -1] = 1
    y = (rng.logistic(size=2 * rows) < 2 * x[:, 0] * x[:, 1] + x[:, 2]).astype(np.float32)
    batches = np.concatenate([rng.permutation(rows) for _ in range(epochs)]).reshape(-1, batch)
    rates = np.linspace(0.011, 0, len(batches))

    def ours():
        return Network.initial(shape, rng, 0.3).trained(x, y, batches, rates, 0.15, "logistic")

    peer = MLPClassifier(
        shape[1:], batch_size=batch, learning_rate_init=0.003, max_iter=epochs, random_state=0
    )
    network, seconds = best_of_three(ours)
    with warnings.catch_warnings(action="ignore"):  # that five epochs are too few
        theirs = best_of_three(lambda: peer.fit(x[:rows], y[:rows]))[1]
    chances = 1 / (1 + np.exp(-network.predict(x[rows:]))), peer.predict_proba(x[rows:])
    losses = " against ".join(f"{log_loss(y[rows:], p):.3f}" for p in chances)
    show(f"1,000 training steps (log loss {losses})", seconds, "scikit-learn", theirs)


def pair_features():
    graph = planted(5000, 5, weights=heavy_tails(5000)).graph
    i, j = graph.non_links.sample(0.016, np.random.default_rng(0))
    i, j = np.where(graph.degrees[i] >= graph.degrees[j], (i, j), (j, i))
    near, whole = Neighbourhoods(graph), nx.from_scipy_sparse_array(graph.links)
    found, ours = best_of_three(lambda: near.read(i, j))
    pairs = list(zip(i.tolist(), j.tolist(), strict=True))
    index, theirs = best_of_three(lambda: list(nx.resource_allocation_index(whole, pairs)))
    np.testing.assert_allclose(found[local.ALLOCATION], [row[2] for row in index], atol=1e-4)
    show(f"{local.WIDTH} sums for {len(i):,} pairs", ours, "networkx, for one of them", theirs)


def sparse_product():
    links = planted(200_000, 5).graph.links
    dense = np.random.default_rng(0).standard_normal((200_000, 48), np.float32)
    found, ours = best_of_three(lambda: sparse.multiply(links, dense))
    expected, theirs = best_of_three(lambda: links @ dense)
    np.testing.assert_allclose(found, expected, atol=1e-3)
    show("2M links times 48 columns", ours, "SciPy", theirs)


if __name__ == "__main__":
    with hs.workers(1), threadpool_limits(1):
        block_sweeps(5)
        block_sweeps(100)
        training()
        pair_features()
        sparse_product()
