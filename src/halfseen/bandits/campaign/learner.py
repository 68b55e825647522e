"""The policy as the log implies it. A snapshot in the file saves reading the log at each step."""

import sqlite3
import zlib
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np

from halfseen.bandits.campaign.arms import Arm, Names, find_arms, numbered
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.store import check_log, watch_edits
from halfseen.bandits.linear.stages import StagedPolicy
from halfseen.bandits.policy import changing_arrays
from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError

_RELEASE = version("halfseen")


class Learner:
    """Speaks in the campaign's arm numbers; the policy has its own, without the retired arms."""

    def __init__(self, settings: Settings, arms: list[Arm]) -> None:
        self.settings, self.arms, self.numbers = settings, arms, numbered(arms)
        if not any(arm.active for arm in arms):
            raise InputError("At least one arm must stay active.")
        self._members = settings.members(arms)
        self._places = {number: place for place, number in enumerate(self._members)}
        self._active = np.array([arms[number].active for number in self._members])
        self._policy = settings.make_policy([arms[number] for number in self._members])
        named = dict(changing_arrays(self._policy.state))
        self._arrays = list(named.values())
        self._blank = self._state()
        # A snapshot from another release, or from before a change, fails this checksum.
        layout = [(name, array.shape, array.dtype.str) for name, array in named.items()]
        self._stamp = zlib.crc32(repr((_RELEASE, settings, layout)).encode())

    def load(self, db: sqlite3.Connection) -> None:
        row = db.execute("SELECT checksum, CAST(state AS BLOB) FROM snapshot").fetchone()
        if row and row[0] == zlib.crc32(row[1], self._stamp):
            self._restore(row[1])
            return
        watch_edits(db)
        check_log(db, len(self.arms), self.settings.reward_range)
        self._restore(self._blank)
        log = db.execute("SELECT arm, reward FROM decisions WHERE reward NOTNULL ORDER BY ticket")
        while rewards := log.fetchmany(100_000):
            if isinstance(self._policy, StagedPolicy):
                for told in rewards:
                    self._policy.ask()  # only an ask ends a stage
                    self.learn([told])
            else:
                self.learn(rewards)

    def save(self, db: sqlite3.Connection) -> None:
        state = self._state()
        db.execute(
            "REPLACE INTO snapshot VALUES (0, ?, ?)", (zlib.crc32(state, self._stamp), state)
        )

    def offered(self, available: Names | None) -> Mask | None:
        """The policy's arms that may be chosen now, or None for all. Retired ones never may."""
        if available is None:
            return None if self._active.all() else self._active
        mask: Mask = np.isin(self._members, find_arms(available, self.numbers, self.arms))
        mask &= self._active
        if not mask.any():
            raise InputError("Every one of the available arms is retired.")
        return mask

    def names(self, mask: Mask) -> list[str]:
        return [self.arms[self._members[place]].name for place in np.flatnonzero(mask)]

    def choose(
        self, first_ticket: int, size: int, mask: Mask | None
    ) -> list[tuple[int, float | None]]:
        """Arms and their probabilities. The draws follow from the seed and the ticket alone."""
        self._policy.reseed(self.settings.seed << 64 | first_ticket)
        choices = (self._policy.ask_with_probability(mask) for _ in range(size))
        return [(self._members[place], chance) for place, chance in choices]

    def learn(self, rewards: Sequence[tuple[int, float]]) -> None:
        known = [(self._places[arm], reward) for arm, reward in rewards if arm in self._places]
        if len(known) == 1:
            self._policy.tell(*known[0])
        elif known:
            self._policy.tell_many(*np.array(known).T)

    def _state(self) -> bytes:
        return b"".join(array.tobytes() for array in self._arrays)

    def _restore(self, state: bytes) -> None:
        offset = 0
        for array in self._arrays:
            array[...] = np.frombuffer(state, array.dtype, array.size, offset).reshape(array.shape)
            offset += array.nbytes
