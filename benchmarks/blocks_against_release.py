"""Default block models beside an earlier release's, in one run: time, ICL and held-out loss.

A twentieth of each network's links is left out of the fit. The loss is minus the mean logarithm of
their probabilities, each over that of a random pair, so lower is better.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from against_release import run
from shapes import LOST, SHAPES, written

REAL = {
    "polblogs": "directed",
    "citeseer": "undirected",
    "cora": "undirected",
    "yeast": "undirected",
    "facebook": "undirected",
    "lastfm_asia": "undirected",
    "ctd_drug_disease": "bipartite",
    "string_human_ppi": "undirected",
    "github_devs": "undirected",
}
MADE_UP = ["lattice", "unobserved", *list(SHAPES)[:-2]]
SIDE = 70  # of the lattice
RANDOM_PAIRS = 300_000


def links_of(name, data):
    if name == "lattice":
        node = np.arange(SIDE**2).reshape(SIDE, SIDE)
        ends = np.append(node[1:], node[:, 1:]), np.append(node[:-1], node[:, :-1])
        return pl.DataFrame(dict(zip(("source", "target"), ends, strict=True))), "undirected"
    if name in REAL:
        return pl.read_csv(data / "networks" / name / "edges.csv")[:, :2], REAL[name]
    name = "even-3k" if name == "unobserved" else name
    folder = written(name, Path(tempfile.gettempdir()) / "shapes")
    return pl.read_csv(folder / "edges.csv"), SHAPES[name].kind


def fit_all(names, data, seeds):
    """Print a line for each network, with whichever halfseen is on the path."""
    import halfseen as hs

    for name in ["even-1k", *names]:  # the first loads the compiled loops
        (links, kind), rng = links_of(name, Path(data)), np.random.default_rng(0)
        graph = hs.PartialGraph.from_edges(
            links, directed=kind == "directed", bipartite=kind == "bipartite"
        )
        i, j = graph.links.nonzero()
        is_lost = (rng.random(len(i)) < LOST) & (graph.directed | (i < j))
        lost, pairs = (i[is_lost], j[is_lost]), rng.choice(graph.n_nodes, (2, RANDOM_PAIRS))
        graph = graph.without_links(*lost)
        if name == "unobserved":
            graph = graph.hiding(*graph.possible.sample(0.2, rng))
        rows = []
        for seed in range(seeds):
            start, cpu = time.perf_counter(), time.process_time()
            model = hs.BlockModel(random_state=seed).fit(graph)
            seconds = time.perf_counter() - start, time.process_time() - cpu
            odds = model.probabilities(*lost) / model.probabilities(*pairs).mean()
            rows.append([*seconds, model.k_, model.icl_, -np.log(odds + 1e-9).mean()])
        print(json.dumps([graph.n_nodes, *np.mean(rows, axis=0)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of real data")
    parser.add_argument("earlier", type=Path, help="the src folder of the earlier release")
    names = [*MADE_UP, *REAL]
    parser.add_argument("--networks", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", type=int, default=1)
    asked, here = parser.parse_args(), Path(__file__).parent
    script = (
        f"import sys; sys.path.append({str(here)!r}); from {Path(__file__).stem} import fit_all; "
        f"fit_all{asked.networks, asked.data, asked.seeds}"
    )
    earlier, present = (
        [json.loads(line) for line in run(source, ["-c", script])[2].splitlines()[1:]]
        for source in (asked.earlier, here.parent / "src")
    )
    print("| Network | Nodes | Seconds | CPU seconds | Times faster | k | ICL gained | Loss |")
    for name, old, new in zip(asked.networks, earlier, present, strict=True):
        cells = [name, f"{new[0]:,}", *(f"{old[at]:.2f} / {new[at]:.2f}" for at in (1, 2))]
        cells += [f"{old[1] / new[1]:.1f} ({old[2] / new[2]:.1f})", f"{old[3]:.0f} / {new[3]:.0f}"]
        cells += [f"{new[4] - old[4]:+,.0f}", f"{old[5]:.3f} / {new[5]:.3f}"]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
