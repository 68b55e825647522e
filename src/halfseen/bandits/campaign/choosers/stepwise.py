"""A policy of the catalogue, which learns one reward at a time."""

import math
import sqlite3
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.choosers.base import Choices, Chooser, Reward
from halfseen.bandits.campaign.log import closed_before
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.catalog import make_policy
from halfseen.bandits.contextual.basis import Context
from halfseen.bandits.linear.stages import StagedPolicy
from halfseen.bandits.policy import Policy, changing_arrays
from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError
from halfseen.core.options import option

_ROWS_AT_ONCE = 100_000
_STALE_SCALE = 1.3  # the ratio between the rewards' spread and the one in use, at which we relearn
_LAST_TICKET = 2**62


class Stepwise(Chooser):
    """Speaks in the campaign's arm numbers; the policy has its own, without the retired arms.

    With a window it learns each ticket as its window closes. Learning the successes sooner than
    the failures would favour whichever arm had the most users lately.
    """

    def __init__(self, settings: Settings, arms: list[Arm]) -> None:
        super().__init__(settings, arms)
        # A linear policy goes on learning from the retired arms, unless it works in stages: a
        # stage would wait for their rewards for ever.
        keeps_retired = settings.kind != "arms" and not issubclass(
            settings.policy_class, StagedPolicy
        )
        self._members = [n for n, arm in enumerate(arms) if arm.active or keeps_retired]
        self._places = {number: place for place, number in enumerate(self._members)}
        self._policy = named_policy(settings, [arms[number] for number in self._members])
        self._learned = [array for _, array in changing_arrays(self._policy.state)]
        self._blank = [array.copy() for array in self._learned]
        self._closed = np.zeros(1, np.int64)  # the last ticket whose window has closed
        # A linear policy that assumes a noise of 1 gets rewards in units of their own spread.
        assumes_noise = any(f.name == "noise" and f.default for f in fields(self._policy))
        self._is_scaled = assumes_noise and settings.sigma is None
        self._scale, self._next_check = np.ones(1), np.zeros(1, np.int64)
        self.arrays = [*self._learned, self._closed, self._scale, self._next_check]

    def prepare(self, db: sqlite3.Connection, size: int, now: str) -> None:
        if self.settings.window:
            start = int(self._closed[0])
            (end,) = db.execute(
                "SELECT coalesce((SELECT ticket - 1 FROM decisions WHERE ticket > ? "
                "AND asked_at > ? ORDER BY ticket LIMIT 1), "
                "(SELECT max(ticket) FROM decisions), 0)",
                (start, closed_before(self.settings, now)),
            ).fetchone()
            self._closed[0] = max(start, end)
            self._learn_log(db, start)

    def choose(self, first_ticket: int, contexts: Sequence[Context], offered: Mask) -> Choices:
        mask = offered[self._members] if len(self._members) < len(offered) else offered
        available = None if mask.all() else mask
        self._policy.reseed(self.settings.seed << 64 | first_ticket)
        choices = (self._policy.ask_with_probability(available) for _ in contexts)
        return [(self._members[place], chance) for place, chance in choices]

    def learn(self, db: sqlite3.Connection, rewards: list[Reward]) -> None:
        latest = max(reward.ticket for reward in rewards)
        if self.settings.window:
            # One that is reported after its window was learned as a failure. It is added beside
            # that, which changes a rate little and spares reading the log again.
            rewards = [told for told in rewards if told.value and told.ticket <= self._closed[0]]
        self._tell([(reward.arm, reward.value) for reward in rewards])
        if self._is_scaled and latest >= self._next_check[0]:
            self._next_check[0] = 2 * latest
            if abs(math.log(self._spread(db) / self._scale[0])) > math.log(_STALE_SCALE):
                self.rebuild(db)

    def rebuild(self, db: sqlite3.Connection) -> None:
        for array, blank in zip(self._learned, self._blank, strict=True):
            array[...] = blank
        if self._is_scaled:
            self._scale[0] = self._spread(db)
        self._learn_log(db, 0)

    def _spread(self, db: sqlite3.Connection) -> float:
        reward = "coalesce(reward, 0)" if self.settings.window else "reward"
        query = f"SELECT avg({reward}), avg({reward} * {reward}) FROM decisions"
        mean, square = db.execute(query).fetchone()
        variance = square - mean**2 if square else 0.0
        return math.sqrt(variance) if variance > 1e-12 * (square or 0) else abs(mean or 1.0)

    def _learn_log(self, db: sqlite3.Connection, after: int) -> None:
        has_window = self.settings.window is not None
        log = db.execute(
            "SELECT arm, coalesce(reward, 0.0) FROM decisions "
            "WHERE ticket > ? AND ticket <= ? AND (? OR reward NOTNULL) ORDER BY ticket",
            (after, int(self._closed[0]) if has_window else _LAST_TICKET, has_window),
        )
        while rewards := log.fetchmany(_ROWS_AT_ONCE):
            if after == 0 and isinstance(self._policy, StagedPolicy):
                for told in rewards:
                    self._policy.ask()  # only an ask ends a stage
                    self._tell([told])
            else:
                self._tell(rewards)

    def _tell(self, rewards: Sequence[tuple[int, float]]) -> None:
        scale, places = float(self._scale[0]), self._places
        known = [(places[arm], reward / scale) for arm, reward in rewards if arm in places]
        if len(known) == 1:
            self._policy.tell(*known[0])
        elif known:
            self._policy.tell_many(*np.array(known).T)


def named_policy(settings: Settings, arms: list[Arm]) -> Policy:
    facts: dict[str, Any] = {"horizon": settings.horizon, "n_arms": len(arms)}
    if settings.kind == "arms":
        facts["family"] = settings.rewards
        if settings.rewards == "gaussian":
            if settings.sigma is None and settings.policy != "thompson":
                raise InputError(
                    f"{settings.policy} needs the standard deviation of a reward: give "
                    f"{option('sigma')}. The default policy learns it."
                )
            facts["sigma"] = settings.sigma
    else:
        groups = [arm.sign for arm in arms] if settings.group else None
        facts |= {"actions": settings.actions(arms), "groups": groups}
        if settings.sigma is not None:
            facts["noise"] = settings.sigma
    return make_policy(settings.policy, settings.kind, random_state=settings.seed, **facts)
