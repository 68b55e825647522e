"""Another system's log of decisions: reading it, and adding it to a campaign."""

import hashlib
import json
import math
import sqlite3
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from halfseen.bandits.campaign.arms import Names, clean_names, find_arms, name_key
from halfseen.bandits.campaign.asking import latest_decision
from halfseen.bandits.campaign.clock import stamps
from halfseen.bandits.campaign.learner import Learner
from halfseen.bandits.campaign.rewards import range_objection, reward_column
from halfseen.bandits.campaign.store import last_ticket, record
from halfseen.bandits.campaign.users import hashed, stored_context, table_contexts, table_keys
from halfseen.bandits.contextual.basis import Context
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.tables import Table, TableOptions, as_table

Column = str | int | None

# The titles that logging systems use. The first of each is our own, and wins over the others.
_TITLES = {
    "arm": ("arm", "action", "variant", "variation", "treatment", "item_id"),
    "reward": ("reward", "click", "clicked", "conversion", "converted", "outcome"),
    "probability": ("probability", "propensity", "propensity_score", "pscore", "prob"),
    "time": ("asked_at", "timestamp", "time", "date"),
    "user": ("user", "user_id"),
}


class ForeignLog(NamedTuple):
    """Plain values, an entry for each decision, in order of time."""

    name: str
    rows: Ints  # as the user sees them in the file
    names: list[str]  # of the arms
    arms: Ints
    rewards: Floats  # NaN where there is none yet
    probabilities: Floats  # NaN throughout if the log has none
    times: list[str] | None
    users: list[str] | None
    context: list[str]
    contexts: list[Context]
    choices: list[str] | None  # what another policy would have chosen


def read_foreign(
    source: Any, given: dict[str, Column], context: Names, reading: TableOptions
) -> ForeignLog:
    """`given` has the columns that the user named: for the roles in `_TITLES`, and "choice"."""
    table = as_table(source, "the log", **reading)
    features = table.named(context)
    columns = {role: _column(table, role, given.get(role), features) for role in _TITLES}
    columns["choice"] = None if given.get("choice") is None else table.require(given["choice"] or 0)
    for role in ("arm", "reward"):
        if columns[role] is None:
            raise table.lacks(f"no column {role!r}. Name it with {option(role)}.")
    if not len(table):
        raise InputError(f"{table.name} has a header and no rows.")
    if chosen := [
        f"{role} {title!r}" for role, title in columns.items() if title not in (None, role)
    ]:
        note(f"Columns of the log: {', '.join(chosen)}.")
    if unused := [c for c in table.variables if c not in {*columns.values(), *features}]:
        note(f"Not used, unless you name them in {option('context')}: {listing(unused, 6)}")
    times = stamps(table, columns["time"]) if columns["time"] else None
    names, arms = _arms(table, columns["arm"] or "")
    order = _order(times, arms)
    table, arms = table.take(order), arms[order]
    choices = _arms(table, columns["choice"]) if columns["choice"] else None
    return ForeignLog(
        table.name,
        table.rows,
        names,
        arms,
        reward_column(table, columns["reward"] or ""),
        _probabilities(table, columns["probability"]),
        sorted(times) if times else None,
        table_keys(table, columns["user"]) if columns["user"] else None,
        features,
        table_contexts(table, features),
        [choices[0][number] for number in choices[1]] if choices else None,
    )


def _column(table: Table, role: str, given: Column, features: list[str]) -> str | None:
    if given is not None:
        return None if given == "none" and not table.find("none") else table.require(given)
    found = [c for title in _TITLES[role] if (c := table.find(title)) and c not in features]
    if len(found) > 1 and not table.find(_TITLES[role][0]):
        raise InputError(f"{table.name}: the {role} may be {listing(found)}. Give {option(role)}.")
    return found[0] if found else None


def _arms(table: Table, column: str) -> tuple[list[str], Ints]:
    cells = table.text(column)
    if cells.has_nulls():
        raise InputError(f"{table.where(cells.is_null().arg_max() or 0)}: {column!r} is blank.")
    spellings = cells.unique(maintain_order=True).to_list()
    first: dict[str, str] = {}
    for name in clean_names(spellings):
        first.setdefault(name_key(name), name)
    keys = sorted(first, key=lambda key: (len(key), key) if key.isdigit() else (math.inf, key))
    places = {key: place for place, key in enumerate(keys)}
    numbers = {spelling: places[name_key(spelling)] for spelling in spellings}
    return [first[key] for key in keys], np.array([numbers[cell] for cell in cells.to_list()])


def _order(times: list[str] | None, arms: Ints) -> Ints:
    """By time. Rows of one time that are grouped by arm are mixed, or no period would hold two."""
    moments = np.unique(times, return_inverse=True)[1] if times else np.zeros(len(arms), np.int64)
    order = np.argsort(moments, kind="stable")
    mixed = np.lexsort((np.random.default_rng(0).random(len(arms)), moments))
    switches, by_chance = (np.count_nonzero(np.diff(arms[rows])) for rows in (order, mixed))
    if switches < by_chance / 4:
        note("The log is grouped by arm, so rows of the same time were put in a random order.")
        return mixed
    return order


def _probabilities(table: Table, column: str | None) -> Floats:
    if column is None:
        return np.full(len(table), np.nan)
    values = table.numbers(column)
    if (bad := ~((values > 0) & (values <= 1))).any() and not np.isnan(values).all():
        raise InputError(
            f"{table.where(int(bad.argmax()))}: {column!r} must be the probability that the arm "
            f"had, above 0 and at most 1. To do without, give {option('probability', 'none')}."
        )
    return values


def _digest(log: ForeignLog, arms: Ints, size: int) -> str:
    """Of the first rows. Where times tell them apart, their rewards may have come in since."""
    marks = log.times[:size] if log.times else log.rewards[:size].tolist()
    keys = arms[:size].tolist(), marks, log.contexts[:size], log.users is None
    return hashlib.sha256(repr(keys).encode()).hexdigest()


def _refuse_overlap(
    db: sqlite3.Connection, log: ForeignLog, arms: Ints, users: list[str] | None
) -> None:
    """Rows that stood twice would make every interval too narrow."""
    way_out = "Nothing was added. Import only the rows that are new."
    if users:
        for row, user in zip(log.rows, users, strict=True):
            if latest_decision(db, user):
                raise InputError(
                    f"{log.name}, row {row}: this user has a ticket already. {way_out}"
                )
        return
    for (detail,) in db.execute("SELECT detail FROM history WHERE what = 'imported'").fetchall():
        earlier = json.loads(detail)
        if earlier["digest"] == _digest(log, arms, size := earlier["tickets"]):
            raise InputError(
                f"The first {size:,} rows of {log.name} were imported before. {way_out}"
            )


def add_log(db: sqlite3.Connection, learner: Learner, log: ForeignLog, now: str) -> None:
    """Give each decision a ticket. The chooser must then be rebuilt."""
    settings = learner.settings
    users = [hashed(key, settings.salt) for key in log.users] if log.users else None
    numbers = np.array(find_arms(log.names, learner.numbers, learner.arms))[log.arms]
    told = ~np.isnan(log.rewards)
    for row in (np.nanargmin(log.rewards), np.nanargmax(log.rewards)) if told.any() else ():
        if objection := range_objection(settings, log.rewards[row]):
            raise InputError(f"{log.name}, row {log.rows[row]}: {objection} Nothing was imported.")
    if users and len(set(users)) < len(users):
        raise InputError(
            f"{log.name} has {len(users):,} rows for {len(set(users)):,} users, and a campaign "
            "gives each user one ticket. Keep one row for each user or, if each row is a trial of "
            f"its own, give {option('user', 'none')}."
        )
    _refuse_overlap(db, log, numbers, users)
    first, size = last_ticket(db) + 1, len(numbers)
    times = log.times or [now] * size
    db.executemany(
        "INSERT INTO decisions "
        "(ticket, arm, probability, asked_at, reward, told_at, user, context) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",  # SQLite stores a NaN as NULL
        zip(
            range(first, first + size),
            numbers.tolist(),
            log.probabilities.tolist(),
            times,
            log.rewards.tolist(),
            [time if is_told else None for time, is_told in zip(times, told, strict=True)],
            users if users else repeat(None, size),
            map(stored_context, log.contexts),
            strict=True,
        ),
    )
    record(db, "imported", {"tickets": size, "digest": _digest(log, numbers, size)})
    note(f"Imported {size:,} decisions and {told.sum():,} rewards, as tickets from {first} on.")
    if np.isnan(log.probabilities).all():
        note("The log has no probabilities, so its arms are taken to have been given at random.")
