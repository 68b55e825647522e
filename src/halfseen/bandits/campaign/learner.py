"""The chooser as the log implies it. A snapshot in the file saves reading the log at each step."""

import sqlite3
import zlib
from importlib.metadata import version

import numpy as np

from halfseen.bandits.campaign.arms import Arm, Names, find_arms, load_arms, numbered
from halfseen.bandits.campaign.choosers.base import Chooser, FixedShares, has_fixed_shares
from halfseen.bandits.campaign.choosers.by_context import ByContext
from halfseen.bandits.campaign.choosers.planned import Planned
from halfseen.bandits.campaign.choosers.stepwise import Stepwise
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.store import check_log, value, watch_edits
from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError

_RELEASE = version("halfseen")


class Learner:
    """A campaign's settings and arms, and its chooser with a blank state."""

    def __init__(self, settings: Settings, arms: list[Arm]) -> None:
        self.settings, self.arms, self.numbers = settings, arms, numbered(arms)
        if not any(arm.active for arm in arms):
            raise InputError("At least one arm must stay active.")
        if settings.group:
            settings.geometry(arms)  # refuses a bias that can't be identified, whatever the policy
        self.chooser = _chooser_class(settings)(settings, arms)
        # A snapshot from another release, or from before a change, fails this checksum.
        layout = [(array.shape, array.dtype.str) for array in self.chooser.arrays]
        self._setup = zlib.crc32(repr((_RELEASE, settings, arms, layout)).encode())
        self._stamp, self._saved = 0, b""

    @classmethod
    def load(cls, db: sqlite3.Connection, known: "Learner | None") -> "Learner":
        """As the file has it now. One that is `known` already serves again if it still fits."""
        if known is not None and known._restore(db):
            return known
        learner = cls(Settings.load(db), load_arms(db))
        if not learner._restore(db):
            learner.rebuild(db)
        return learner

    def rebuild(self, db: sqlite3.Connection) -> None:
        watch_edits(db)  # an editor that rewrites a table drops its triggers
        check_log(db, len(self.arms), self.settings.reward_range)
        self.chooser.rebuild(db)
        self._take_stamp(db)
        self.save(db)

    def save(self, db: sqlite3.Connection, only_if_new: bool = False) -> None:
        state = b"".join([array.tobytes() for array in self.chooser.arrays])
        if only_if_new and state == self._saved:
            return
        self._saved = state
        db.execute(
            "REPLACE INTO snapshot VALUES (0, ?, ?)", (zlib.crc32(state, self._stamp), state)
        )

    def offered(self, available: Names | None) -> Mask:
        """The arms that may be chosen now. Retired ones never may."""
        if available is None:
            return self.chooser.active
        mask = np.zeros(len(self.arms), np.bool_)
        mask[find_arms(available, self.numbers, self.arms)] = True
        mask &= self.chooser.active
        if not mask.any():
            raise InputError("Every one of the available arms is retired.")
        return mask

    def _take_stamp(self, db: sqlite3.Connection) -> None:
        self._stamp = zlib.crc32(b"%d" % value(db, "schema_version"), self._setup)

    def _restore(self, db: sqlite3.Connection) -> bool:
        self._take_stamp(db)
        row = db.execute("SELECT checksum, CAST(state AS BLOB) FROM snapshot").fetchone()
        if not row or row[0] != zlib.crc32(row[1], self._stamp):
            return False
        offset, self._saved = 0, row[1]
        for array in self.chooser.arrays:
            array[...] = np.frombuffer(row[1], array.dtype, array.size, offset).reshape(array.shape)
            offset += array.nbytes
        self.chooser.restored(db)
        return True


def _chooser_class(settings: Settings) -> type[Chooser]:
    if has_fixed_shares(settings):
        return FixedShares
    if settings.context:
        return ByContext
    if settings.policy == "auto" and (settings.kind == "arms" or settings.goal == "decide"):
        return Planned
    return Stepwise
