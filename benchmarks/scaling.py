"""The commands and public calls, each at a small size and at 10 and 100 times that.

It prints the tables of docs/benchmarks/commands.md, and then the jobs that are worth profiling.
Run `halfseen compile` first, or some times will include compiling.
"""

import argparse
import math
import sys
import tempfile
import warnings
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path

import scaling_bandits
import scaling_forecast
import scaling_networks
from scaling_job import cost_of_call, cost_of_command

import halfseen as hs

FIELDS = {
    "networks": scaling_networks.JOBS,
    "bandits": scaling_bandits.JOBS,
    "forecast": scaling_forecast.JOBS,
}
WAYS = ("command", "python")
REAL_LINES = ("links", "communities", "blocks", "evaluate", "outliers", "probe --batch 50")
REAL_NETWORKS = ("usair", "polblogs", "yeast", "cora")
STEEP = 1.2  # time that grows as a higher power of the input than this is pointed out
NOTICEABLE = 0.5  # CPU seconds; less is lost in the noise of a process's start


def measure(jobs, scales, ways, with_report):
    """For each job's name and each way, its cost at each scale."""
    costs = {job.name: {way: [] for way in ways if job.line or way == "python"} for job in jobs}
    outputs = ["-o", "out.csv", *(["--report", "out.html"] if with_report else [])]
    for scale in scales:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            written = {}
            for job in jobs:
                if job.inputs not in written:
                    written[job.inputs] = job.inputs(scale)
                inputs, found = written[job.inputs], costs[job.name]
                if "python" in found:
                    if scale == scales[0]:  # load the modules and the compiled loops
                        job.reset()
                        job.call(inputs)
                    job.reset()
                    found["python"].append(cost_of_call(job.call, inputs))
                if "command" in found:
                    job.reset()
                    line = job.line.format(inputs).split()
                    found["command"].append(cost_of_command(*line, *outputs))
                latest = (f"{way} {seconds(each[-1])}" for way, each in found.items())
                print(f"× {scale}, {job.name}:", *latest, file=sys.stderr, flush=True)
    return costs


def seconds(cost):
    places = 2 if cost.clock < 1 else 1
    return f"{cost.clock:.{places}f} ({cost.cpu:.{places}f})"


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def table(titles, rows):
    return [row(*titles), "|---" * len(titles) + "|", *rows, ""] if rows else []


def job_table(jobs, costs, scales, ways):
    titles, rows = ["Job", "Input at × 1"], []
    for way in ways:
        titles += [f"{way.title()} × {scales[0]}", *(f"× {scale}" for scale in scales[1:]), "MB"]
    for job in jobs:
        cells = [f"`{job.name}`", job.inputs.__doc__]
        for each in (costs[job.name][way] for way in ways):
            cells += [*map(seconds, each), each[-1].megabytes]
        rows.append(row(*cells))
    return table(titles, rows)


def real_table(data):
    """Each network command on some real networks: seconds without and with its report."""
    rows = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in REAL_NETWORKS:
            graph = hs.read_graph(path := data / "networks" / name / "edges.csv")
            cells = [name, f"{graph.n_nodes:,}", f"{graph.n_links:,}"]
            for line in REAL_LINES:
                plain = *line.split(), path, "-o", "out.csv"
                both = cost_of_command(*plain), cost_of_command(*plain, "--report", "out.html")
                cells.append(" / ".join(f"{cost.clock:.1f}" for cost in both))
            rows.append(row(*cells))
    commands = (f"`{line.split()[0]}`" for line in REAL_LINES)
    return table(["Network", "Nodes", "Links", *commands], rows)


def worth_profiling(costs, scales):
    """Time that grows faster than the input, and commands that grow by more than their calls."""
    for name, found in costs.items():
        call, whole = ([cost.cpu for cost in found.get(way, ())] for way in ("python", "command"))
        if call and call[-1] > NOTICEABLE:
            power = math.log(call[-1] / call[-2], scales[-1] / scales[-2])
            if power > STEEP:
                yield f"{name}: CPU time grows as the input to the power {power:.2f}"
        if call and whole:
            gap = (whole[-1] - call[-1]) - (whole[0] - call[0])
            if gap > max(NOTICEABLE, call[-1] / 3):
                yield f"{name}: the command adds {gap:.1f} CPU s more at the largest size"


def refresh(page, heading, lines):
    """Replace the tables under a heading of the page. They must end their section."""
    before, title, rest = page.read_text(encoding="utf-8").partition(f"\n## {heading}\n")
    if not title:
        raise SystemExit(f"{page} has no heading {heading!r}")
    section, next_title, after = rest.partition("\n## ")
    prose, tables = section.partition("\n|")[0].rstrip(), "\n".join(lines)
    page.write_text(f"{before}{title}{prose}\n\n{tables}{next_title}{after}", encoding="utf-8")


def is_named(field, job, names):
    words = (field, job.name, job.name.split()[0])
    return any(fnmatch(word, name) for word in words for name in names)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="fields, commands, or jobs such as 'links --time' or '*.load'")
    add("--skip", nargs="+", default=[], help="names to leave out")
    add("--scales", nargs="+", type=int, default=[1, 10, 100])
    add("--ways", nargs="+", choices=WAYS, default=WAYS)
    add("--no-report", action="store_true", help="run the commands without --report")
    add("--data", type=Path, help="time the real networks in this folder, and only named jobs")
    add("--page", type=Path, help="also put the new tables in this page")
    asked = parser.parse_args()
    if asked.page and (asked.skip or set(asked.names) - set(FIELDS)):
        parser.error("--page takes whole fields")
    warnings.simplefilter("ignore", hs.InputWarning)
    names, sections, costs = asked.names or ([] if asked.data else ["*"]), {}, {}
    for field, every in FIELDS.items():
        jobs = [job for job in every if is_named(field, job, names)]
        jobs = [job for job in jobs if not is_named(field, job, asked.skip)]
        jobs = [job for job in jobs if job.line or "python" in asked.ways]
        if jobs:
            costs |= measure(jobs, asked.scales, asked.ways, not asked.no_report)
            sections[field.title()] = [
                *job_table([job for job in jobs if job.line], costs, asked.scales, asked.ways),
                *job_table([job for job in jobs if not job.line], costs, asked.scales, ["python"]),
            ]
    if asked.data:
        sections["Real networks"] = real_table(asked.data.resolve())
    if not sections:
        parser.error("no job has that name")
    for heading, lines in sections.items():
        print(f"## {heading}\n", *lines, sep="\n")
        if asked.page:
            refresh(asked.page, heading, lines)
    if len(asked.scales) > 1:
        print(*worth_profiling(costs, asked.scales), sep="\n")


if __name__ == "__main__":
    main()
