"""The table of decisions, as arrays and as the frame that `export` returns."""

import sqlite3
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.clock import earlier
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.users import loaded_contexts
from halfseen.bandits.contextual.basis import Context
from halfseen.core.arrays import Floats, Ints, Mask

_ROWS_AT_ONCE = 50_000
_LEAST_PROBABILITY = 1e-12  # a smaller one is rounding, and its weight would overflow
_EXPORTED = {
    "ticket": pl.Int64,
    "arm": pl.String,
    "probability": pl.Float64,
    "reward": pl.Float64,
    "asked_at": pl.String,
    "told_at": pl.String,
    "user": pl.String,
}


class Log(NamedTuple):
    tickets: Ints
    arms: Ints
    probabilities: Floats  # NaN where none was logged
    rewards: Floats  # NaN while untold, and 0 once the window has closed
    closed: Mask  # whose window has closed

    @property
    def told(self) -> Mask:
        return np.asarray(~np.isnan(self.rewards))

    @property
    def weights(self) -> Floats:
        return weights_of(self.probabilities)


def weights_of(probabilities: Floats) -> Floats:
    return np.where(np.isnan(probabilities), 1, 1 / np.maximum(probabilities, _LEAST_PROBABILITY))


def closed_before(settings: Settings, now: str) -> str:
    """The tickets that were asked up to this time have had their whole window."""
    return earlier(now, settings.window) if settings.window else ""


def read_log(db: sqlite3.Connection, cutoff: str = "", after: int = 0) -> Log:
    rows = db.execute(
        "SELECT ticket, arm, probability, reward, asked_at <= ? FROM decisions "
        "WHERE ticket > ? ORDER BY ticket",
        (cutoff, after),
    )
    pieces = [np.empty((0, len(Log._fields)))]
    while piece := rows.fetchmany(_ROWS_AT_ONCE):
        pieces.append(np.array(piece, np.float64))
    tickets, arms, probabilities, rewards, closed = np.concatenate(pieces).T.copy()
    rewards[np.isnan(rewards) & (closed > 0)] = 0
    return Log(tickets.astype(np.int64), arms.astype(np.int64), probabilities, rewards, closed > 0)


def read_contexts(db: sqlite3.Connection, settings: Settings) -> list[Context]:
    rows = db.execute("SELECT context FROM decisions ORDER BY ticket")
    return loaded_contexts((text for (text,) in rows), len(settings.context))


def exported(db: sqlite3.Connection, settings: Settings, arms: list[Arm], now: str) -> pl.DataFrame:
    rows = db.execute(
        "SELECT ticket, arm, probability, coalesce(reward, CASE WHEN asked_at <= ? THEN 0.0 END), "
        "asked_at, told_at, user FROM decisions ORDER BY ticket",
        [closed_before(settings, now)],
    )
    columns = {name: pl.Series(name, [], kind) for name, kind in _EXPORTED.items()}
    while piece := rows.fetchmany(_ROWS_AT_ONCE):
        values: dict[str, Any] = dict(zip(_EXPORTED, zip(*piece, strict=True), strict=True))
        values["arm"] = [arms[number].name for number in values["arm"]]
        for name, kind in _EXPORTED.items():
            columns[name].append(pl.Series(name, values[name], kind))
    if not columns["user"].count():
        del columns["user"]
    contexts = read_contexts(db, settings) if settings.context else []
    for place, name in enumerate(settings.context):
        cells = [context[place] for context in contexts]
        if any(isinstance(cell, str) for cell in cells):
            words = [
                cell and str(cell) if not isinstance(cell, float) else f"{cell:.15g}"
                for cell in cells
            ]
            columns[name] = pl.Series(name, words, pl.String)
        else:
            columns[name] = pl.Series(name, cells, pl.Float64)
    return pl.DataFrame(list(columns.values()))
