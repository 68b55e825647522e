"""Single asks and tells a second, each one flushed to the disk, before and after a million.

python benchmarks/campaign_speed.py FOLDER
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from halfseen.bandits.campaign import Campaign

RNG = np.random.default_rng(0)
MEANS = np.r_[0.1, np.repeat([0.05, 0.02, 0.01], 3), RNG.uniform(0, 0.1, 90)]
ACTIONS = {f"x{k}": RNG.normal(size=50) for k in range(5)}
SETUPS = {
    "3 arms": {"arms": range(1, 4)},
    "10 arms": {"arms": range(1, 11)},
    "100 arms": {"arms": range(1, 101)},
    "10 arms, kl-UCB": {"arms": range(1, 11), "policy": "klucb"},
    "10 arms, any scale": {"arms": range(1, 11), "rewards": "gaussian"},
    "linear, 50 x 5": {"actions": ACTIONS},
    "fair, 50 x 5": {"actions": ACTIONS | {"group": [0, 1] * 25}},
}


def singles(live, steps=1500):
    asks, start = [], time.perf_counter()
    for _ in range(steps):
        before = time.perf_counter()
        ticket, arm = live.ask()
        asks.append(time.perf_counter() - before)
        live.tell(ticket, float(RNG.random() < MEANS[int(arm) - 1]))
    rate = steps / (time.perf_counter() - start)
    return f"{rate:,.0f} pairs a second, median ask {1e6 * np.median(asks):.0f} µs"


def commands(path):
    times = []
    for words in (["ask"], ["status"], ["status", "--report", path.with_suffix(".html")]):
        command = [sys.executable, "-m", "halfseen", "campaign", words[0], path, *words[1:]]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(f"{time.perf_counter() - start:.2f} s")
    return "commands ask, status, status with report: " + ", ".join(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with tempfile.TemporaryDirectory(dir=parser.parse_args().folder) as scratch:
        for number, (name, setup) in enumerate(SETUPS.items()):
            with Campaign.create(path := Path(scratch) / f"{number}.db", **setup) as live:
                singles(live, 50)
                print(f"{name}: {singles(live)}", flush=True)
                if name != "10 arms":
                    continue
                with Campaign(path, flush=False) as unflushed:
                    print(f"  flush=False: {singles(unflushed)}")
                print(f"  {commands(path)}")
                for _ in range(20):
                    tickets = live.ask_batch(50_000)
                    means = MEANS[tickets["arm"].cast(int).to_numpy() - 1]
                    live.tell_from(tickets.with_columns(reward=RNG.random(len(means)) < means))
                print(f"  after a million: {singles(live)}\n  {commands(path)}", flush=True)
