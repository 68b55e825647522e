"""The default with a context: a model of the rewards, fitted again as they grow."""

import sqlite3
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.choosers.base import Choices, Chooser, Reward, draw
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.users import loaded_contexts
from halfseen.bandits.campaign.verdicts.periods import Tallies, lopsided_periods, period_of
from halfseen.bandits.contextual.basis import Context
from halfseen.bandits.contextual.model import (
    MOST_REWARDS,
    RewardModel,
    most_columns,
    refit_interval,
)
from halfseen.bandits.contextual.packing import pack, unpack
from halfseen.core.arrays import Mask

_QUICK_FIT = 500  # tickets; a fit to more leaves the file to the other processes meanwhile
_MOST_TICKETS = 4 * MOST_REWARDS  # are searched for rewards


class ByContext(Chooser):
    """The model is too large to save at every call, so it has a table of its own."""

    def __init__(self, settings: Settings, arms: list[Arm]) -> None:
        super().__init__(settings, arms)
        self._arms = settings.contextual_arms(arms)
        most_columns(self._arms)  # refuses arms with too many features
        self._checksum = np.zeros(1, np.int64)  # of the model in the file; 0 while there is none
        self._asked = np.zeros(1, np.int64)  # since the last fit
        self._told = np.zeros(1, np.int64)
        self.arrays = [self._checksum, self._asked, self._told]
        self._model: RewardModel | None = None
        self._loaded = 0

    def prepare(
        self, db: sqlite3.Connection, size: int, now: str
    ) -> Callable[[], Callable[[sqlite3.Connection], None]] | None:
        self._load(db)
        self._asked[0] += size
        interval = refit_interval(self._model.rewards if self._model else 0)
        if not self._told[0] or self._asked[0] + self._told[0] <= 2 * interval:
            return None
        self._asked[0], self._told[0] = size, 0  # so that no other process fits it too
        previous, most = self._model, MOST_REWARDS if self.settings.window else _MOST_TICKETS
        rows = db.execute(
            "SELECT arm, reward, context FROM decisions ORDER BY ticket DESC LIMIT ?", [most]
        )
        latest: list[Any] = []
        told = 0
        while told < MOST_REWARDS and (piece := rows.fetchmany(MOST_REWARDS // 10)):
            latest += piece
            told += sum(row[1] is not None for row in piece)
        rows.close()
        if len(latest) > _QUICK_FIT:
            return lambda: self._fit(latest[::-1], previous)
        self._fit(latest[::-1], previous)(db)
        return None

    def choose(self, first_ticket: int, contexts: Sequence[Context], offered: Mask) -> Choices:
        if self._model is None:
            return draw(self.settings.seed, first_ticket, len(contexts), offered / offered.sum())
        choices: Choices = []
        for chances in self._model.chances(contexts, offered):
            choices += draw(self.settings.seed, first_ticket + len(choices), len(chances), chances)
        return choices

    def learn(self, db: sqlite3.Connection, rewards: list[Reward]) -> None:
        self._told[0] += len(rewards)

    def rebuild(self, db: sqlite3.Connection) -> None:
        db.execute("DELETE FROM model")
        self._told[0] = db.execute("SELECT count(reward) FROM decisions").fetchone()[0]

    def _load(self, db: sqlite3.Connection) -> None:
        if self._loaded == self._checksum[0]:
            return
        row = db.execute("SELECT CAST(state AS BLOB) FROM model").fetchone()
        if row and zlib.crc32(row[0]) == self._checksum[0]:
            self._model = unpack(row[0])
        else:
            self._model, self._checksum[0] = None, 0
            self.rebuild(db)
        self._loaded = int(self._checksum[0])

    def _fit(
        self, rows: list[Any], previous: RewardModel | None
    ) -> Callable[[sqlite3.Connection], None]:
        chosen = np.array([row[0] for row in rows])
        rewards = np.array([row[1] for row in rows], np.float64)
        told = ~np.isnan(rewards)
        if not told.any():
            return lambda db: None
        # Where failures are still to come, every untold ticket stands in for one.
        periods = period_of(np.arange(1, len(rows) + 1), len(self.arms))
        origin, shape = rewards[told][0], (periods[-1] + 1, 1)
        ones = np.ones(told.sum())
        tallies = Tallies.of(periods[told], 0 * periods[told], ones, rewards[told] - origin, shape)
        waiting = lopsided_periods(np.bincount(periods).astype(np.float64), tallies, origin)
        used = np.flatnonzero(told | waiting[periods] | bool(self.settings.window))[-MOST_REWARDS:]
        contexts = loaded_contexts((rows[row][2] for row in used), len(self.settings.context))
        model = RewardModel.fit(
            contexts, chosen[used], np.nan_to_num(rewards[used]), self._arms, previous
        )
        packed = pack(model)

        def adopt(db: sqlite3.Connection) -> None:
            db.execute("REPLACE INTO model VALUES (0, ?)", [packed])
            self._checksum[0] = self._loaded = zlib.crc32(packed)
            self._model = model

        return adopt
