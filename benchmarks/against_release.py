"""The five network commands beside an earlier release, in one run: time and accuracy.

Each job runs in a fresh process with one source tree or the other on its path. The earlier tree
can be made with `git archive COMMIT | tar -x -C FOLDER`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from shapes import SHAPES, SHAPES_FOLDER, written

JOBS = ("links", "evaluate", "blocks", "outliers", "probe")
TOP = 1000
BATCH = 200


def add_bots(links, shape):
    """One node for each 1,000, with three times the mean degree, linked at random."""
    bots = np.repeat(shape.nodes + np.arange(max(10, shape.nodes // 1000)), 3 * shape.degree)
    partners = np.random.default_rng(0).choice(links["target"].unique().sort(), len(bots))
    return pl.concat([links, pl.DataFrame({"source": bots, "target": partners})])


def as_tests(links, shape):
    """A third of the links, and 15 pairs drawn at random for each node."""
    rng, count = np.random.default_rng(0), 15 * shape.nodes
    ends = {end: rng.choice(links[end].unique().sort(), count) for end in links.columns}
    tests = pl.concat([links[::3], pl.DataFrame(ends)]).filter(pl.col("source") != pl.col("target"))
    tests = tests.filter(keys(tests, shape).is_first_distinct())
    return tests.with_columns(link=keys(tests, shape).is_in(keys(links, shape).implode()).cast(int))


def keys(pairs, shape):
    i, j = (pairs[end].cast(pl.Int64).to_numpy() for end in ("source", "target"))
    if shape.kind != "directed":
        i, j = np.minimum(i, j), np.maximum(i, j)
    return pl.Series(i * 2 * shape.nodes + j)


def input_for(job, folder, shape):
    change = {"outliers": add_bots, "probe": as_tests}.get(job)
    path = folder / (f"{job}.csv" if change else "edges.csv")
    if not path.exists():
        change(pl.read_csv(folder / "edges.csv"), shape).write_csv(path)
    return path


def accuracy(job, table, folder, shape):
    from sklearn.metrics import adjusted_rand_score

    if job == "evaluate":
        return f"AUC {table['auc'][0]:.3f}"
    if job == "blocks":
        both = table.join(pl.read_csv(folder / "groups.csv"), on="node")
        return f"Rand {adjusted_rand_score(both['group'], both['block']):.3f}"
    if job == "outliers":
        is_bot = table.filter("outlier")["node"] >= shape.nodes
        return f"{is_bot.sum()} bots + {(~is_bot).sum()}"
    files = ["lost.csv"] if job == "links" else ["lost.csv", "edges.csv"]
    truth = keys(pl.concat([pl.read_csv(folder / name) for name in files]), shape)
    return f"{keys(table, shape).is_in(truth.implode()).sum()} hits"


def call(job, path, kind):
    """Print the seconds that the Python call takes, once the imports and kernels are loaded."""
    import halfseen as hs

    calls = {
        "links": lambda graph: hs.LinkPredictor().fit(graph).top(TOP),
        "evaluate": hs.evaluate,
        "blocks": lambda graph: hs.BlockModel().fit(graph),
        "outliers": hs.find_outliers,
        "probe": lambda graph: hs.probe(graph, BATCH),
    }
    small = written("even-1k", Path(path).parents[1], seed=99)
    calls[job](hs.read_graph(input_for(job, small, SHAPES["even-1k"])))
    graph = hs.read_graph(path, directed=kind == "directed", bipartite=kind == "bipartite")
    start, cpu = time.perf_counter(), time.process_time()
    calls[job](graph)
    print(json.dumps([time.perf_counter() - start, time.process_time() - cpu]))


def run(source, arguments):
    """Seconds by the clock and of CPU, and what was printed."""
    paths = [str(source), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    line = [sys.executable, *map(str, arguments)]
    result = subprocess.run(line, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    return time.perf_counter() - start, cpu, result.stdout


def measure(source, way, job, folder, shape):
    path = input_for(job, folder, shape)
    if way == "python":
        script = f"import against_release; against_release.call{job, str(path), shape.kind}"
        script = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); {script}"
        return *json.loads(run(source, ["-c", script])[2]), ""
    with tempfile.TemporaryDirectory() as scratch:
        line = ["-m", "halfseen", job, path, "-o", Path(scratch) / "out.csv"]
        line += {"links": ["--top", TOP], "probe": ["--batch", BATCH]}.get(job, [])
        line += [f"--{shape.kind}"] if shape.kind in ("directed", "bipartite") else []
        line += ["--report", Path(scratch) / "out.html"] if way == "report" else []
        clock, cpu, _ = run(source, line)
        return clock, cpu, accuracy(job, pl.read_csv(Path(scratch) / "out.csv"), folder, shape)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, help="the src folder of the earlier release")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES)[:-2])
    parser.add_argument("--ways", nargs="+", choices=["command", "report", "python"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, default=SHAPES_FOLDER)
    asked = parser.parse_args()
    sources = [*filter(None, [asked.earlier]), Path(__file__).parents[1] / "src"]
    print("Seconds by the clock (and of CPU). A first run includes compiling, so run it twice.")
    for job in asked.jobs:
        for name in asked.shapes:
            folder = written(name, asked.folder, asked.seed)
            for way in asked.ways or ["command"]:
                timed = sources[-1:] if way == "report" else sources
                runs = [measure(source, way, job, folder, SHAPES[name]) for source in timed]
                cells = [f"{clock:.2f} ({cpu:.2f}) {score}" for clock, cpu, score in runs]
                if len(runs) > 1:
                    cells.append(f"{runs[0][0] / runs[1][0]:.1f}× ({runs[0][1] / runs[1][1]:.1f}×)")
                print("|", " | ".join([job, name, way, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
