"""Kill the writers of one campaign at random moments, and check that nothing was lost.

    python benchmarks/campaign_kills.py FOLDER

Four forked workers ask and tell, and write down each call that has returned. Their parent holds the
campaign open as it forks, and closes it now and then. Each worker uses both the campaign that it
inherited and one of its own. Exits 1 on any fault.
"""

import argparse
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing
from pathlib import Path

from halfseen.bandits.campaign import Campaign


def reward_of(ticket):
    return ticket % 7 / 8


def work(path, inherited, receipts):
    with Campaign(path) as live:
        while True:
            decisions = [live.ask(), inherited.ask()]
            os.write(receipts, "".join(f"asked {t} {arm}\n" for t, arm in decisions).encode())
            for ticket, _ in reversed(decisions):
                live.tell(ticket, reward_of(ticket))
                os.write(receipts, f"told {ticket} -\n".encode())


def start_worker(path, held, receipts):
    if process := os.fork():
        return process
    try:
        work(path, held, receipts)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def kill(process):
    """True if the worker had stopped by itself, which it does only on an error."""
    os.kill(process, signal.SIGKILL)
    return not os.WIFSIGNALED(os.waitpid(process, 0)[1])


def run(folder, kills):
    path = folder / "killed.db"
    with Campaign.create(path, "a,b,c") as live:  # compiles before the workers are forked
        ticket = live.ask().ticket
        live.tell(ticket, reward_of(ticket))
    receipts = os.open(folder / "receipts", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    held = Campaign(path)
    held.status()
    workers = [start_worker(path, held, receipts) for _ in range(4)]
    crashes, chance = 0, random.Random(0)
    try:
        for _ in range(kills):
            time.sleep(chance.uniform(0, 0.03))
            crashes += kill(workers.pop(chance.randrange(4)))
            if chance.random() < 0.3:
                held.close()
                held = Campaign(path)
            workers.append(start_worker(path, held, receipts))
    finally:
        crashes += sum(map(kill, workers))
        os.close(receipts)
        held.close()

    lines = [line.split() for line in (folder / "receipts").read_text().splitlines()]
    asked = [(int(ticket), arm) for what, ticket, arm in lines if what == "asked"]
    told = [int(ticket) for what, ticket, _ in lines if what == "told"]
    with Campaign(path) as live, closing(sqlite3.connect(path)) as db:
        log = {row[0]: row[1:] for row in live.export()["ticket", "arm", "reward"].iter_rows()}
        # The chances from the snapshot must equal those from reading the whole log again.
        live.ask_batch(3000)
        db.execute("DELETE FROM snapshot")
        db.commit()
        live.ask_batch(3000)
        chances = live.export()[-6000:].group_by("arm").agg("probability")["probability"]
        faults = {
            "crashes": crashes,
            "rewards lost": sum(log.get(t, (None, None))[1] != reward_of(t) for t in told),
            "tickets lost": sum(log.get(t, (None, None))[0] != arm for t, arm in asked),
            "tickets issued twice": sum(n > 1 for n in Counter(t for t, _ in asked).values()),
            "policy differs from log": sum(each.max() - each.min() > 1e-9 for each in chances),
            "file damaged": int(db.execute("PRAGMA integrity_check").fetchone() != ("ok",)),
        }
    print(f"kills: {kills}, acknowledged tickets: {len(asked)}, acknowledged rewards: {len(told)}")
    print(faults)
    return int(any(faults.values()) or not told)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kills", type=int, default=200)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        sys.exit(run(Path(scratch), arguments.kills))
