"""Issuing tickets. A user who comes back gets the ticket and the arm that they had."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.campaign.arms import Names
from halfseen.bandits.campaign.forks import read_safely
from halfseen.bandits.campaign.learner import Learner
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.store import last_ticket, record
from halfseen.bandits.campaign.users import (
    hashed,
    is_one_context,
    many_contexts,
    one_context,
    read_users,
    stored_context,
    user_key,
)
from halfseen.bandits.contextual.basis import Context
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables import TableOptions

MAX_BATCH = 1_000_000


class Request(NamedTuple):
    """Users who are to be given arms. The keys are not hashed yet."""

    contexts: Sequence[Context]
    keys: Sequence[str] | None
    available: Names | None
    time: str


def issue(db: sqlite3.Connection, learner: Learner, request: Request) -> list[tuple[int, str]]:
    """Each user's ticket and arm."""
    offered, contexts = learner.offered(request.available), request.contexts
    users: Sequence[str | None] = [None] * len(contexts)
    known: dict[str | None, tuple[int, str]] = {}
    if request.keys is not None:
        everyone = [hashed(key, learner.settings.salt) for key in request.keys]
        newcomers: dict[str, Context] = {}
        for user, context in zip(everyone, contexts, strict=True):
            if (decision := latest_decision(db, user)) and offered[decision[1]]:
                known[user] = decision[0], learner.arms[decision[1]].name
            else:
                newcomers.setdefault(user, context)
        users, contexts = list(newcomers), list(newcomers.values())
    first, decisions = last_ticket(db) + 1, []
    if contexts:
        if request.available is not None:
            names = [learner.arms[number].name for number in np.flatnonzero(offered)]
            record(db, "available", {"tickets": len(contexts), "arms": names})
        choices = learner.chooser.choose(first, contexts, offered)
        decisions = [
            (ticket, learner.arms[arm].name) for ticket, (arm, _) in enumerate(choices, start=first)
        ]
        db.executemany(
            "INSERT INTO decisions (ticket, arm, probability, asked_at, user, context) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            [
                (first + row, arm, chance, request.time, users[row], stored_context(contexts[row]))
                for row, (arm, chance) in enumerate(choices)
            ],
        )
    if request.keys is None:
        return decisions
    known.update(zip(users, decisions, strict=True))
    return [known[user] for user in everyone]


def returning(db: sqlite3.Connection, learner: Learner, request: Request) -> list[tuple[int, str]]:
    """The answer for one user who has an arm already, which needs no write to the disk."""
    if request.keys is None or len(request.keys) > 1:
        return []
    decision = latest_decision(db, hashed(request.keys[0], learner.settings.salt))
    if decision and learner.offered(request.available)[decision[1]]:
        return [(decision[0], learner.arms[decision[1]].name)]
    return []


def latest_decision(db: sqlite3.Connection, user: str) -> tuple[int, int] | None:
    query = "SELECT ticket, arm FROM decisions WHERE user = ? ORDER BY ticket DESC LIMIT 1"
    decision: tuple[int, int] | None = db.execute(query, [user]).fetchone()
    return decision


def single_request(
    settings: Settings, user: Any, context: Any, available: Names | None, time: str
) -> Request:
    _check_context(settings, context is not None)
    contexts = [one_context(context, settings.context) if settings.context else ()]
    return Request(contexts, None if user is None else [user_key(user)], available, time)


def batch_request(
    settings: Settings,
    size: int | None,
    users: Any,
    context: Any,
    table: Any,
    available: Names | None,
    time: str,
    reading: TableOptions,
) -> Request:
    keys, contexts, shared = None, None, cast(Context, ())
    if table is not None:
        if users is not None or context is not None:
            raise InputError(f"A table of users takes no {option('user')} or {option('context')}.")
        keys, contexts = read_safely(read_users, table, settings.context, True, reading)
    else:
        _check_context(settings, context is not None)
        if users is not None:
            is_one = isinstance(users, str | bytes) or not isinstance(users, Iterable)
            keys = [user_key(user) for user in ([users] if is_one else users)]
        if is_one_context(context):
            shared = one_context(context, settings.context)
        elif context is not None:
            contexts = many_contexts(context, settings.context, reading)
    sizes = {len(column) for column in (keys, contexts) if column is not None}
    if size is not None or not sizes:
        sizes.add(checks.whole("The batch", size, 1, MAX_BATCH))
    if len(sizes) > 1:
        raise InputError(
            f"The batch, the users and their contexts must be equally many, not {sorted(sizes)}."
        )
    count = checks.whole("The number of users", sizes.pop(), 1, MAX_BATCH)
    return Request(contexts or [shared] * count, keys, available, time)


def _check_context(settings: Settings, is_given: bool) -> None:
    if is_given and not settings.context:
        raise InputError(
            f"This campaign has no context. To use one, start a campaign with {option('context')}."
        )
    if settings.context and not is_given:
        raise InputError(
            f"This campaign chooses by {listing(settings.context)}. Give {option('context')}."
        )
