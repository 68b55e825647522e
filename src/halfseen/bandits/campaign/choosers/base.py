"""What a campaign asks of any way of choosing arms, and the simplest of them: fixed shares."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.contextual.basis import Context
from halfseen.core.arrays import Floats, Mask
from halfseen.core.random import INCREMENT, mix

Choices = list[tuple[int, float | None]]  # arms, and the probability that each had


class Reward(NamedTuple):
    ticket: int
    arm: int
    probability: float | None
    value: float


class Chooser(ABC):
    """`arrays` hold all that changes, and the campaign saves them after each call."""

    def __init__(self, settings: Settings, arms: list[Arm]) -> None:
        self.settings, self.arms = settings, arms
        self.active = np.array([arm.active for arm in arms])
        self.arrays: list[NDArray[Any]] = []

    @abstractmethod
    def choose(self, first_ticket: int, contexts: Sequence[Context], offered: Mask) -> Choices:
        """An arm for each user. The draws follow from the seed and the tickets alone."""

    def prepare(  # noqa: B027
        self, db: sqlite3.Connection, size: int, now: str
    ) -> Callable[[], Callable[[sqlite3.Connection], None]] | None:
        """Get ready for `size` choices.

        Work that is too slow to hold the file's lock for is returned instead. Its result is then
        called within the next transaction.
        """

    def learn(self, db: sqlite3.Connection, rewards: list[Reward]) -> None:  # noqa: B027
        """Take in rewards that were just written to the log."""

    def rebuild(self, db: sqlite3.Connection) -> None:  # noqa: B027
        """Catch up with the log, from a blank state."""

    def restored(self, db: sqlite3.Connection) -> None:  # noqa: B027
        """`arrays` were just filled with what another process left."""


def draw(seed: int, first_ticket: int, size: int, chances: Floats) -> Choices:
    """`chances` has one row for all of the tickets, or one for each."""
    tickets = np.arange(first_ticket, first_ticket + size, dtype=np.uint64)
    states: Any = _stream_start(seed) + tickets * INCREMENT
    bits: Any = mix(states)
    ends = chances.cumsum(axis=-1)
    points = (bits >> 12) * 2.0**-52 * ends[..., -1]
    if chances.ndim == 1:
        arms = ends.searchsorted(points, side="right")
        return list(zip(arms.tolist(), chances[arms].tolist(), strict=True))
    arms = (ends <= points[:, None]).sum(axis=1)
    return list(zip(arms.tolist(), chances[np.arange(size), arms].tolist(), strict=True))


@lru_cache(maxsize=64)
def _stream_start(seed: int) -> NDArray[Any]:
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)


class FixedShares(Chooser):
    """The split, or even shares without one."""

    def __init__(self, settings: Settings, arms: list[Arm]) -> None:
        super().__init__(settings, arms)
        self._weights = planned_weights(settings, arms)

    def choose(self, first_ticket: int, contexts: Sequence[Context], offered: Mask) -> Choices:
        weights = self._weights * offered
        return draw(self.settings.seed, first_ticket, len(contexts), weights / weights.sum())


def has_fixed_shares(settings: Settings) -> bool:
    # With a context, an even split is what tells soonest which arm wins for whom.
    is_even = settings.policy == "random" or (settings.context and settings.goal == "decide")
    return bool(settings.split or is_even)


def planned_weights(settings: Settings, arms: list[Arm]) -> Floats:
    split = settings.split
    return np.array([split.get(arm.name, 0.0) if split else 1.0 for arm in arms])
