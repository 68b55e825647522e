"""Rewards as users report them, checked against the log before any is written."""

import math
import re
import sqlite3
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.campaign.arms import name_key
from halfseen.bandits.campaign.learner import Learner
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.store import now
from halfseen.bandits.pool.outcomes import read_outcomes
from halfseen.core.errors import InputError, listing
from halfseen.tables import Table, as_table

_SPREADSHEET_PRECISION = 1e-14
# A spreadsheet rewrites names such as 007, SEPT2, true or =a into numbers, dates and errors.
_REWRITABLE = re.compile(r"(?i)\d|^[=+\-@']|^(true|false|na|n/a|nan|null|none)$")
_REWRITTEN = re.compile(r"(?i)[\W\d]|\w{3,5}\.?[-/ ]\d+$|(true|false|wahr|falsch|vrai|faux|na)$")


class Told(NamedTuple):
    """`arm`, if given, must be the ticket's. `reward` is None while there is none yet."""

    ticket: int
    reward: float | None
    arm: str | None = None


def one_reward(ticket: Any, reward: Any) -> Told:
    if isinstance(reward, str):
        try:
            read = read_outcomes(as_table({"reward": [reward]}), "reward", False).values[0]
        except InputError:
            read = math.nan
        if math.isnan(read):
            raise InputError(f"A reward must be a number, or yes or no, not {listing([reward])}.")
        reward = read
    number = checks.number(
        "A reward", float(reward) if isinstance(reward, bool | np.bool_ | Decimal) else reward
    )
    if isinstance(ticket, str) and re.fullmatch(r"\s*\d{1,15}\s*", ticket):
        ticket = int(ticket)
    return Told(checks.whole("A ticket", ticket), number)


def table_of_rewards(table: Table) -> list[Told]:
    """The columns `ticket` and `reward`, and `arm` if present. A blank reward is not in yet."""
    tickets, column = table.numbers("ticket"), table.require("reward")
    if not len(table):
        return []
    if (bad := ~((tickets >= 1) & (tickets <= checks.MAX_HORIZON) & (tickets % 1 == 0))).any():
        raise InputError(
            f"{table.where(int(bad.argmax()))}: the ticket must be the number that `ask` gave."
        )
    if (failed := table.text(column).str.to_lowercase() == "nan").any():
        raise InputError(
            f"{table.where(failed.arg_max() or 0)}: the reward is NaN. Correct it, or leave the "
            "cell blank if there is no reward yet."
        )
    rewards = read_outcomes(table, column, False).values.tolist()
    arms = table.text("arm").to_list() if table.find("arm") else [None] * len(table)
    return [
        Told(int(ticket), None if math.isnan(reward) else reward, arm)
        for ticket, reward, arm in zip(tickets.tolist(), rewards, arms, strict=True)
    ]


def apply_rewards(
    db: sqlite3.Connection, learner: Learner, reports: Iterable[Told], where: Callable[[int], str]
) -> dict[int, tuple[int, float]]:
    """Log and learn the rewards that are new, and return their arms and values by ticket."""
    new: dict[int, tuple[int, float]] = {}
    for row, told in enumerate(reports):
        query = "SELECT arm, reward FROM decisions WHERE ticket = ?"
        logged = new.get(told.ticket) or db.execute(query, [told.ticket]).fetchone()
        if objection := _objection(learner, told, logged):
            raise InputError(f"{where(row)}: {objection} Nothing was recorded.")
        if logged[1] is None and told.reward is not None:
            new[told.ticket] = logged[0], told.reward
    if new:
        time = now()
        db.executemany(
            "UPDATE decisions SET reward = ?, told_at = ? WHERE ticket = ?",
            [(reward, time, ticket) for ticket, (_, reward) in new.items()],
        )
        learner.learn(list(new.values()))
        learner.save(db)
    return new


def range_objection(settings: Settings, reward: float) -> str | None:
    low, high = settings.reward_range
    if low <= reward <= high:
        return None
    allowed = "from 0 to 1" if high == 1 else "positive" if low else "0 or more"
    return f"{settings.rewards} rewards are {allowed}, and {reward:g} is not."


def _may_mean(written: str, arm: int, learner: Learner) -> bool:
    """Whether this can be the arm's name, back from a spreadsheet. If not, it is the wrong file."""
    if (key := name_key(written)) in learner.numbers:
        return learner.numbers[key] == arm
    name = learner.arms[arm].name
    if _REWRITABLE.search(name) and _REWRITTEN.match(written):
        return True
    # It may also open our UTF-8 as Windows-1252, or save in that what doesn't fit as "?".
    garbled = name.encode().decode("cp1252", "replace")
    return written in (garbled, name.encode("cp1252", "replace").decode("cp1252"))


def _objection(learner: Learner, told: Told, logged: tuple[int, float | None] | None) -> str | None:
    if logged is None:
        return f"ticket {told.ticket} was never issued."
    name, before = learner.arms[logged[0]].name, logged[1]
    if told.arm and not _may_mean(told.arm, logged[0], learner):
        return f"ticket {told.ticket} was for arm {name!r}, not {listing([told.arm])}."
    if told.reward is None:
        return None
    if before is not None and not math.isclose(before, told.reward, rel_tol=_SPREADSHEET_PRECISION):
        return f"ticket {told.ticket} already has the reward {before!r}, not {told.reward!r}."
    if objection := range_objection(learner.settings, told.reward):
        return f"{objection} To allow any number: `halfseen campaign set FILE --rewards gaussian`."
    return None
