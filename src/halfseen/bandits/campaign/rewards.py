"""Rewards as users report them, checked against the log before any is written."""

import math
import re
import sqlite3
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.campaign.arms import name_key
from halfseen.bandits.campaign.choosers.base import Reward
from halfseen.bandits.campaign.clock import spoken, stamps
from halfseen.bandits.campaign.forks import read_safely
from halfseen.bandits.campaign.learner import Learner
from halfseen.bandits.campaign.log import closed_before
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.users import hashed, table_keys, user_key
from halfseen.bandits.pool.outcomes import read_outcomes
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables import Table, TableOptions, as_table
from halfseen.tables.cells import NO, YES

_WORDS = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
_TIME_TITLES = ("told_at", "at", "time", "timestamp")
_SPREADSHEET_PRECISION = 1e-14
# A spreadsheet rewrites names such as 007, SEPT2, true or =a into numbers, dates and errors.
_REWRITABLE = re.compile(r"(?i)\d|^[=+\-@']|^(true|false|na|n/a|nan|null|none)$")
_REWRITTEN = re.compile(r"(?i)[\W\d]|\w{3,5}\.?[-/ ]\d+$|(true|false|wahr|falsch|vrai|faux|na)$")


class Told(NamedTuple):
    """`arm`, if given, must be the ticket's. `reward` is None while there is none yet."""

    ticket: int | str  # or a user's key
    reward: float | None
    arm: str | None = None
    time: str | None = None


class Reports(NamedTuple):
    """Rewards, and where they stand in their source. One told by itself has no row."""

    told: list[Told]
    source: str
    rows: Sequence[int] | None = None

    def where(self, index: int) -> str:
        return self.source if self.rows is None else f"{self.source}, row {self.rows[index]}"


def one_reward(ticket: Any, user: Any, reward: Any) -> Told:
    if (ticket is None) == (user is None):
        raise InputError(f"Give either {option('ticket')} or {option('user')} with the reward.")
    if isinstance(reward, str):
        reward = _typed_reward(reward)
    number = checks.number(
        "A reward", float(reward) if isinstance(reward, bool | np.bool_ | Decimal) else reward
    )
    if user is not None:
        return Told(user_key(user), number)
    if isinstance(ticket, str) and re.fullmatch(r"\s*\d{1,15}\s*", ticket):
        ticket = int(ticket)
    return Told(checks.whole("A ticket", ticket), number)


def read_reports(source: Any, has_window: bool, reading: TableOptions) -> Reports:
    """The columns `ticket` or `user`, and `reward`; `arm` and `told_at` if they are present."""
    told = None if reading else _typed_columns(source)
    if told is None:
        return read_safely(_read_table, source, has_window, reading)
    return Reports(told, "the table", range(1, len(told) + 1))


def reward_column(table: Table, column: str) -> Floats:
    """NaN where the cell is blank."""
    if (failed := table.text(column).str.to_lowercase() == "nan").any():
        raise InputError(
            f"{table.where(failed.arg_max() or 0)}: the reward is NaN. Correct it, or leave the "
            "cell blank if there is no reward yet."
        )
    return read_outcomes(table, column, False).values


def apply_rewards(
    db: sqlite3.Connection, learner: Learner, reports: Reports, now: str
) -> tuple[list[Reward], list[int]]:
    """Log and learn the rewards that are new. Returns them, and the tickets that came too late."""
    settings, late = learner.settings, []
    new: dict[int, tuple[Reward, str]] = {}
    expected: set[int] = set()
    cutoffs: dict[str, str] = {}
    for index, told in enumerate(reports.told):
        try:
            ticket, arm, probability, before, asked_at = _logged(db, settings, told, now)
            _check(learner, told, ticket, arm, new[ticket][0].value if ticket in new else before)
        except InputError as error:
            raise InputError(f"{reports.where(index)}: {error} Nothing was recorded.") from None
        if told.reward is None or before is not None or ticket in new:
            continue
        if (time := told.time or now) not in cutoffs:
            cutoffs[time] = closed_before(settings, time)
        if asked_at >= cutoffs[time]:
            new[ticket] = Reward(ticket, arm, probability, told.reward), time
        elif told.reward:
            late.append(ticket)
        else:  # no news while the window stands, but kept in case it is taken away
            new[ticket] = Reward(ticket, arm, probability, 0.0), time
            expected.add(ticket)
    rewards = [reward for reward, _ in new.values()]
    if rewards:
        db.executemany(
            "UPDATE decisions SET reward = ?, told_at = ? WHERE ticket = ?",
            [(reward.value, time, reward.ticket) for reward, time in new.values()],
        )
        learner.chooser.learn(db, rewards)
    return [reward for reward in rewards if reward.ticket not in expected], late


def too_late(settings: Settings, tickets: list[int]) -> str:
    which = f"ticket {tickets[0]}"
    if len(tickets) > 1:
        which += f" and {len(tickets) - 1:,} more"
    return (
        f"The window of {spoken(settings.window or 0)} had closed for {which}, so the reward "
        f"stays 0. If it came in time, say when with {option('at')}, or in a column told_at."
    )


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


def _logged(db: sqlite3.Connection, settings: Settings, told: Told, now: str) -> Any:
    query = "SELECT ticket, arm, probability, reward, asked_at FROM decisions WHERE"
    if not isinstance(told.ticket, str):
        if (row := db.execute(f"{query} ticket = ?", [told.ticket]).fetchone()) is None:
            raise InputError(f"ticket {told.ticket} was never issued.")
        return row
    user = hashed(told.ticket, settings.salt)
    if not (rows := db.execute(f"{query} user = ? ORDER BY ticket", [user]).fetchall()):
        raise InputError("this user was never given an arm.")
    # A user who was moved to another arm must not bring an old reward along.
    repeats = [row for row in rows if row[3] is not None and row[3] == told.reward]
    if repeats and told.time is None:
        return repeats[-1]
    return next((row for row in reversed(rows) if row[4] <= (told.time or now)), rows[0])


def _check(learner: Learner, told: Told, ticket: int, arm: int, before: float | None) -> None:
    name = learner.arms[arm].name
    if told.arm and told.arm != name and not _may_mean(told.arm, arm, learner):
        raise InputError(f"ticket {ticket} was for arm {name!r}, not {listing([told.arm])}.")
    if told.reward is None:
        return
    if before is not None and not math.isclose(before, told.reward, rel_tol=_SPREADSHEET_PRECISION):
        raise InputError(f"ticket {ticket} already has the reward {before!r}, not {told.reward!r}.")
    if objection := range_objection(learner.settings, told.reward):
        raise InputError(f"{objection} To allow any number, set {option('rewards', 'gaussian')}.")


def _typed_reward(text: str) -> float:
    word = text.strip().lower()
    if word in _WORDS:
        return _WORDS[word]
    if re.fullmatch(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?", word):
        return float(word)
    return read_safely(_read_cell, text)


def _read_cell(text: str) -> float:
    """Rarer spellings, such as 45% or "hit", are read as in a table."""
    try:
        reward = read_outcomes(as_table({"reward": [text]}), "reward", False).values[0]
    except InputError:
        reward = math.nan
    if math.isnan(reward):
        raise InputError(f"A reward must be a number, or yes or no, not {listing([text])}.")
    return float(reward)


def _typed_columns(source: Any) -> list[Told] | None:
    """A frame or mapping that holds whole tickets and finite rewards needs no reading."""
    is_frame = isinstance(source, pl.DataFrame)
    titles = set(source.columns if is_frame else source if isinstance(source, Mapping) else ())
    if not {"ticket", "reward"} <= titles <= {"ticket", "reward", "arm"}:
        return None
    columns = {title: source[title] for title in titles}
    if not all(isinstance(values, pl.Series | np.ndarray | list) for values in columns.values()):
        return None
    try:
        tickets, rewards, arms = (
            np.asarray(columns.get(title, [""] * len(columns["ticket"])))
            for title in ("ticket", "reward", "arm")
        )
    except ValueError:
        return None
    if not (
        tickets.dtype.kind == "i"
        and rewards.dtype.kind in "biuf"
        and tickets.shape == rewards.shape == arms.shape == (len(tickets),)
        and np.all(np.abs(rewards.astype(np.float64)) <= checks.MAX_MAGNITUDE)
        and all(isinstance(arm, str) for arm in arms)
    ):
        return None
    return list(map(Told, tickets.tolist(), rewards.astype(np.float64).tolist(), arms.tolist()))


def _read_table(source: Any, has_window: bool, reading: TableOptions) -> Reports:
    table = as_table(source, **reading)
    by_user = not table.find("ticket") and table.find("user")
    tickets = table_keys(table, "user") if by_user else _tickets(table)
    column = table.require("reward")
    if not len(table):
        return Reports([], table.name)
    rewards = reward_column(table, column)
    arms = table.text("arm").to_list() if table.find("arm") else [None] * len(table)
    times: list[str | None] = [None] * len(table)
    # Where the times change nothing, a column that may not be ours is left alone.
    titles = _TIME_TITLES if has_window else _TIME_TITLES[:1] if by_user else ()
    if when := next(filter(None, map(table.find, titles)), None):
        rows = np.flatnonzero(table.text(when).is_not_null().to_numpy())
        for row, time in zip(
            rows, stamps(table.take(rows), when) if len(rows) else [], strict=True
        ):
            times[row] = time
    values = [None if math.isnan(reward) else reward for reward in rewards.tolist()]
    return Reports(list(map(Told, tickets, values, arms, times)), table.name, table.rows.tolist())


def _tickets(table: Table) -> list[int]:
    tickets = table.numbers("ticket")
    if (bad := ~((tickets >= 1) & (tickets <= checks.MAX_HORIZON) & (tickets % 1 == 0))).any():
        raise InputError(
            f"{table.where(int(bad.argmax()))}: the ticket must be the number that `ask` gave."
        )
    return [int(ticket) for ticket in tickets.tolist()]
