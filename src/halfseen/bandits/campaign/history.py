"""What the table `history` says of the tickets: when the rules changed, and what was available."""

import json
import sqlite3
from typing import NamedTuple

import numpy as np

from halfseen.bandits.campaign.arms import Arm
from halfseen.core.arrays import Ints, Mask


class History(NamedTuple):
    changes: Ints  # the last ticket before each change of arms or settings, or each import
    last_change: int  # of arms or settings
    offers: Ints  # for each ticket, its row of `offered`
    offered: Mask  # each distinct set of available arms; the first is all of them


def read_history(db: sqlite3.Connection, tickets: Ints, arms: list[Arm]) -> History:
    numbers = {arm.name: number for number, arm in enumerate(arms)}
    changes, last_change = [], 0
    offers, sets = np.zeros(len(tickets), np.int64), {tuple(numbers): 0}
    for after, what, detail in db.execute("SELECT after_ticket, what, detail FROM history"):
        if what == "available":
            offer = json.loads(detail)
            start, end = tickets.searchsorted([after + 1, after + 1 + offer["tickets"]])
            offers[start:end] = sets.setdefault(tuple(offer["arms"]), len(sets))
        elif what == "imported":
            changes += [after - json.loads(detail)["tickets"], after]
        else:
            changes.append(last_change := after)
    offered = np.zeros((len(sets), len(arms)), np.bool_)
    for names, row in sets.items():
        offered[row, [numbers[name] for name in names if name in numbers]] = True
    return History(np.unique(np.array(changes, np.int64)), last_change, offers, offered)
