"""`links` beside PyTorch Geometric's graph autoencoder and implicit's ALS: accuracy and time.

It prints the table of docs/benchmarks/link-rivals.md. The peers' results are kept in a folder, so
a second run measures halfseen alone. Empty that folder to measure the peers again.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import links_peers
import numpy as np
from links_data import citeseer_graph
from links_peers import PER_NODE, timed
from networks_common import heavy_tails, planted, real
from sklearn.metrics import average_precision_score

import halfseen as hs
from halfseen.networks.evaluation.listed import read_test_pairs
from halfseen.networks.graph import sparse

HIDDEN = 0.1
SMALL = 20_000  # links; a first run loads the compiled loops, which would show in so short a time
METHODS = {"halfseen": "halfseen", "gae": "GAE", "als": "ALS"}
NETWORKS = {
    "polblogs_lcc": lambda data: hide(real(data, "polblogs_lcc")),
    "yeast": lambda data: hide(real(data, "yeast")),
    "citeseer": lambda data: hide(citeseer_graph(data)),
    "kato1990": lambda data: hide(real(data, "kato1990", bipartite=True)),
    "ctd_drug_disease": lambda data: hide(real(data, "ctd_drug_disease", bipartite=True)),
    "planted": lambda _: hide(planted(3000, 12, degree=16, weights=heavy_tails(3000)).graph),
    "gowalla": lambda data: gowalla(data / "networks" / "gowalla"),
}
TOO_LARGE = {("ctd_drug_disease", "gae"), ("gowalla", "gae")}  # its choice would take minutes


class Test:
    """A plain edge list, and hidden pairs of which it doesn't tell."""

    def __init__(self, graph, i, j, is_link):
        self.graph, self.is_link, n = graph, is_link, graph.n_nodes
        self.second = graph.names.second_side
        sides = [np.ones(n, bool)] * 2 if self.second is None else [~self.second, self.second]
        self.rows, self.columns = map(np.flatnonzero, sides)
        self.i, self.j = self.row_first(i, j)

    def row_first(self, i, j):
        swap = False if self.second is None else self.second[i]
        return np.where(swap, j, i), np.where(swap, i, j)

    def cells(self, i, j):
        """Pairs of nodes as the peers' rows and columns."""
        return np.array([np.searchsorted(self.rows, i), np.searchsorted(self.columns, j)])

    def for_peers(self):
        features = self.graph.features
        return {
            "links": self.cells(*self.row_first(*sparse.entries(self.graph.links, False)[:2])),
            "pairs": self.cells(self.i, self.j),
            "shape": np.array([len(self.rows), len(self.columns)]),
            "bipartite": np.array(self.second is not None),
            "words": np.array(features.values.nonzero() if features else []),
        }

    def precision(self, scores):
        return None if self.is_link.all() else average_precision_score(self.is_link, scores)

    def recall(self, nodes, offers):
        """The mean share of a node's hidden links in its own list, over nodes that have any."""
        hidden = self.graph.pair_matrix(self.i[self.is_link], self.j[self.is_link])
        found = np.bincount(nodes, sparse.lookup(hidden, nodes, offers), self.graph.n_nodes)
        wanted = np.diff(hidden.indptr)
        tested = self.rows[wanted[self.rows] > 0]
        return np.mean(found[tested] / wanted[tested])


def hide(whole):
    whole = replace(whole, weights=None)
    i, j = whole.possible.sample(HIDDEN, np.random.default_rng(0))
    is_link = whole.has_link(i, j)
    return Test(whole.with_unrecorded(i[is_link], j[is_link]), i, j, is_link)


def gowalla(folder):
    graph = hs.read_graph(folder / "train.csv.gz", bipartite=True)
    return Test(graph, *read_test_pairs(graph, folder / "test.csv.gz"))


def ours(test):
    with hs.workers(jobs=1):
        model, fitting = timed(hs.LinkPredictor().fit, test.graph)
        (nodes, offers, _), listing = timed(model.best_partners, test.rows, PER_NODE)
    precision = test.precision(model.probabilities(test.i, test.j))
    return precision, test.recall(nodes, offers), [None, fitting, listing], ""


def theirs(peer, test, python, cache, refit):
    task = test.for_peers()
    key = hashlib.sha256(b"".join(array.tobytes() for array in task.values())).hexdigest()[:16]
    path = cache / f"{peer}-{key}.npz"
    if refit or not path.exists():
        np.savez(cache / "task.npz", **task)
        subprocess.run([python, links_peers.__file__, peer, cache / "task.npz", path], check=True)
    found = np.load(path)
    recall = test.recall(np.repeat(test.rows, PER_NODE), test.columns[found["lists"].ravel()])
    settings = (f"{name} {value}" for name, value in json.loads(str(found["settings"])).items())
    return test.precision(found["scores"]), recall, found["seconds"], ", ".join(settings)


def shown(value, places):
    return "" if value is None else f"{value:.{places}f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds networks/NAME/edges.csv")
    add("networks", nargs="*", help=f"any of: {', '.join(NETWORKS)}")
    add("--methods", nargs="+", choices=METHODS, default=METHODS)
    add("--python", default=sys.executable, help="a Python that has the peers")
    add("--cache", type=Path, default=Path(tempfile.gettempdir()) / "link-peers")
    add("--refit", action="store_true", help="time the peers again, with the settings they chose")
    asked = parser.parse_args()
    asked.cache.mkdir(exist_ok=True)
    print("| Network | Method | AP | Recall at 20 | Choose | Fit | List | Chosen settings |")
    print("|---" * 8 + "|")
    for name in asked.networks or NETWORKS:
        test = NETWORKS[name](asked.data)
        print(test.graph.describe(), f"{test.is_link.sum():,} hidden links", file=sys.stderr)
        for method in asked.methods:
            if (name, method) in TOO_LARGE:
                continue
            if method == "halfseen":
                if test.graph.n_links < SMALL:
                    ours(test)
                precision, recall, seconds, settings = ours(test)
            else:
                precision, recall, seconds, settings = theirs(
                    method, test, asked.python, asked.cache, asked.refit
                )
            cells = [shown(precision, 3), shown(recall, 3), *(shown(each, 2) for each in seconds)]
            print("|", " | ".join([name, METHODS[method], *cells, settings]), "|", flush=True)


if __name__ == "__main__":
    main()
