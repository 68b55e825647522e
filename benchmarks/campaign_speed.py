"""Single asks and tells a second, each one flushed to the disk, before and after a long log.

    python benchmarks/campaign_speed.py FOLDER [WORD] [--no-flush]

Each line gives pairs a second by the clock, and by the processor's time, which leaves out the disk
and other programs. A word chooses the campaigns whose names hold it.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from halfseen.bandits import Campaign

RNG = np.random.default_rng(0)
MEANS = np.r_[0.1, np.repeat([0.05, 0.02, 0.01], 3), RNG.uniform(0, 0.1, 90)]
ACTIONS = {f"x{k}": RNG.normal(size=50) for k in range(5)}
CONTEXT = [f"c{k}" for k in range(20)]
SETUPS = {
    "3 arms": {"arms": range(1, 4)},
    "10 arms": {"arms": range(1, 11)},
    "100 arms": {"arms": range(1, 101)},
    "10 arms, keys and a window": {"arms": range(1, 11), "window": "7d"},
    "10 arms, kl-UCB": {"arms": range(1, 11), "policy": "klucb"},
    "linear, 50 x 5": {"actions": ACTIONS},
    "fair, 50 x 5": {"actions": ACTIONS | {"group": [0, 1] * 25}},
    "3 arms, 20 context columns": {"arms": range(1, 4), "context": CONTEXT},
    "10 arms, 20 context columns": {"arms": range(1, 11), "context": CONTEXT},
    "linear, 50 x 5, 20 context columns": {"actions": ACTIONS, "context": CONTEXT},
}
LONG_LOGS = {"10 arms": 1_000_000, "10 arms, 20 context columns": 200_000}


def visitors(size):
    """15 numbers and 5 categories."""
    columns = [*RNG.normal(size=(15, size)), *RNG.choice(list("abcd"), (5, size))]
    return pl.DataFrame(dict(zip(CONTEXT, columns, strict=True)))


def singles(live, setup, steps=5000):
    contexts = visitors(steps).to_dicts() if "context" in setup else [None] * steps
    users = RNG.integers(2**62, size=steps).tolist() if "window" in setup else [None] * steps
    asks, start, used = [], time.perf_counter(), time.process_time()
    for user, context in zip(users, contexts, strict=True):
        before = time.process_time()
        ticket, arm = live.ask(user=user, context=context)
        asks.append(time.process_time() - before)
        live.tell(ticket, float(RNG.random() < MEANS[int(arm) - 1]))
    rates = steps / (time.perf_counter() - start), steps / (time.process_time() - used)
    return "{:,.0f} by the clock, {:,.0f} by the processor; ".format(*rates) + (
        f"median ask {1e6 * np.median(asks):.0f} µs, longest {1e3 * max(asks):.0f} ms"
    )


def commands(path):
    times = []
    for words in (["status"], ["status", "--report", path.with_suffix(".html")]):
        command = [sys.executable, "-m", "halfseen", "campaign", words[0], path, *words[1:]]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(f"{time.perf_counter() - start:.2f} s")
    return "the command status, and with a report: " + ", ".join(times)


def measure(name, setup, path, flush):
    with Campaign.create(path.with_suffix(".warm"), **setup) as live:
        singles(live, setup, 30)  # imports and compiles
    Campaign.create(path, **setup).close()
    with Campaign(path, flush=flush) as live:
        print(f"{name}: {singles(live, setup)}", flush=True)
        if name not in LONG_LOGS:
            return
        print(f"  {commands(path)}")
        for _ in range(LONG_LOGS[name] // 50_000):
            tickets = live.ask_batch(
                50_000, context=visitors(50_000) if "context" in setup else None
            )
            means = MEANS[tickets["arm"].cast(int).to_numpy() - 1]
            live.tell_from(tickets.with_columns(reward=RNG.random(len(means)) < means))
        print(
            f"  after {LONG_LOGS[name]:,}: {singles(live, setup)}\n  {commands(path)}", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--no-flush", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        for number, (name, setup) in enumerate(SETUPS.items()):
            if arguments.word in name:
                measure(name, setup, Path(scratch) / f"{number}.db", not arguments.no_flush)
