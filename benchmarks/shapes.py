"""Made-up networks of several shapes, as files. They are drawn without halfseen."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial import cKDTree

SHAPES_FOLDER = Path(tempfile.gettempdir()) / "shapes"
LOST = 0.05  # the share of the links that is left out of the file, for `links` to find


class Shape(NamedTuple):
    """`inside` is the share of a node's links that stay in its group."""

    nodes: int
    degree: int
    groups: int
    inside: float = 0.7
    tails: bool = False
    kind: str = "undirected"  # or directed, bipartite, geometric


SHAPES = {
    "even-1k": Shape(1000, 20, 4),
    "geometric-1k": Shape(1000, 12, 9, kind="geometric"),
    "even-3k": Shape(3000, 16, 12),
    "directed-3k": Shape(3000, 16, 8, tails=True, kind="directed"),
    "tails-10k": Shape(10_000, 16, 30, tails=True),
    "bipartite-10k": Shape(10_000, 14, 6, tails=True, kind="bipartite"),
    "geometric-30k": Shape(30_000, 12, 25, kind="geometric"),
    "even-30k": Shape(30_000, 16, 10),
    "geometric-100k": Shape(100_000, 12, 25, kind="geometric"),
    "tails-100k": Shape(100_000, 14, 50, tails=True),
    "tails-300k": Shape(300_000, 12, 20, 0.8, tails=True),
    "tails-1M": Shape(1_000_000, 20, 200, tails=True),
    "tails-5M": Shape(5_000_000, 20, 200, tails=True),
}


def draw(shape, rng):
    """Distinct links, a few more than `degree` asks for, and each node's group."""
    n, count = shape.nodes, int(shape.nodes * shape.degree / 2 / (1 - LOST))
    if shape.kind == "geometric":
        place = rng.random((n, 2))
        reach = np.sqrt(2 * count / (0.6 * np.pi)) / n
        i, j = cKDTree(place).query_pairs(reach, output_type="ndarray").T
        kept, cells = rng.random(len(i)) < 0.6, round(shape.groups**0.5)
        return i[kept], j[kept], (place * cells).astype(int) @ [1, cells]
    group = np.arange(n) * shape.groups // n
    weight = np.minimum(1 + rng.pareto(1.5, n), n**0.6) if shape.tails else np.ones(n)
    second = np.arange(n) % 3 == 0 if shape.kind == "bipartite" else np.zeros(n, bool)
    senders = np.cumsum(np.where(second, 0, weight))
    receivers = np.append(0, np.cumsum(weight * second if second.any() else weight))
    i = np.searchsorted(senders, np.sort(rng.random(count)) * senders[-1])
    edges = receivers[np.searchsorted(group, np.arange(shape.groups + 1))]
    stays = rng.random(count) < shape.inside
    low, high = np.where(stays, edges[group[i]], 0), np.where(stays, edges[group[i] + 1], edges[-1])
    j = np.searchsorted(receivers, low + rng.random(count) * (high - low)) - 1
    if shape.kind == "undirected":
        i, j = np.minimum(i, j), np.maximum(i, j)
    keys = pl.Series((i * n + j)[i != j]).unique().sort().to_numpy()
    return *np.divmod(keys, n), group


def written(name, folder: Path, seed=0):
    """The folder of one network: edges.csv, lost.csv and groups.csv. Nodes are in random order."""
    folder = folder / f"{name}-{seed}"
    if not (folder / "groups.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        shape, rng = SHAPES[name], np.random.default_rng(seed)
        (i, j, group), number = draw(shape, rng), rng.permutation(shape.nodes)
        links = pl.DataFrame({"source": number[i], "target": number[j]})
        links = links.sample(fraction=1, shuffle=True, seed=seed)
        lost = int(LOST * len(links))
        links[lost:].write_csv(folder / "edges.csv")
        links[:lost].write_csv(folder / "lost.csv")
        pl.DataFrame({"node": number, "group": group}).write_csv(folder / "groups.csv")
    return folder
