"""The default without a context: shares that are planned again as the tallies grow."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.choosers.base import Choices, Chooser, Reward, draw
from halfseen.bandits.campaign.log import read_log, weights_of
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.verdicts.allocation import Plan, make_plan, shares
from halfseen.bandits.campaign.verdicts.comparisons import Standing
from halfseen.bandits.campaign.verdicts.periods import Tallies, period_of, terms
from halfseen.bandits.contextual.basis import Context
from halfseen.core.arrays import Floats, Ints, Mask

_REPLAN_GROWTH = 0.1  # a plan serves for this share of the tickets before it
_LONGEST_PLAN = 1000  # tickets; more with many arms, whose plan takes longer to make
_TICKETS_PER_ARM = 20
_FEW_ROWS = 8  # are added to the table as they are; more are summed first

_ADD = """INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    n = n + excluded.n, w = w + excluded.w, ww = ww + excluded.ww,
    wy = wy + excluded.wy, wwy = wwy + excluded.wwy, wwyy = wwyy + excluded.wwyy"""


class Planned(Chooser):
    """The table `tallies` sums the log up to a ticket, so a plan never reads all of the log."""

    def __init__(self, settings: Settings, arms: list[Arm]) -> None:
        super().__init__(settings, arms)
        self._geometry = settings.geometry(arms)
        self._summed = np.zeros(1, np.int64)  # the last ticket in the tallies
        self._calls = np.zeros(1, np.int64)  # tickets and rewards since the plan was made
        self._origin = np.full(1, np.nan)  # the tallies measure rewards from the first one
        self._winner = np.full(1, -1)
        self._standing = np.full((2, len(arms)), np.nan)
        self.arrays = [self._summed, self._calls, self._origin, self._winner, self._standing]
        self._shares: tuple[bytes, Floats] | None = None

    def prepare(self, db: sqlite3.Connection, size: int, now: str) -> None:
        longest = max(_LONGEST_PLAN, _TICKETS_PER_ARM * len(self.arms))
        if self._calls[0] + size > 2 * min(_REPLAN_GROWTH * self._summed[0], longest):
            self._plan(db)
        self._calls[0] += size

    def choose(self, first_ticket: int, contexts: Sequence[Context], offered: Mask) -> Choices:
        if self._shares is None or self._shares[0] != offered.tobytes():
            winner = int(self._winner[0])
            plan = Plan(Standing(*self._standing), winner if winner >= 0 else None)
            chances = shares(plan, offered, self.settings.goal, self._geometry is not None)
            self._shares = offered.tobytes(), chances
        return draw(self.settings.seed, first_ticket, len(contexts), self._shares[1])

    def learn(self, db: sqlite3.Connection, rewards: list[Reward]) -> None:
        self._calls[0] += len(rewards)
        summed = int(self._summed[0])
        if late := [reward for reward in rewards if reward.ticket <= summed]:
            tickets, arms, probabilities, values = np.array(late, np.float64).T
            self._add(db, tickets.astype(np.int64), arms.astype(np.int64), probabilities, values)

    def rebuild(self, db: sqlite3.Connection) -> None:
        db.execute("DELETE FROM tallies")
        self._plan(db)

    def restored(self, db: sqlite3.Connection) -> None:
        self._shares = None

    def _plan(self, db: sqlite3.Connection) -> None:
        log, n_arms = read_log(db, after=int(self._summed[0])), len(self.arms)
        told = log.told
        self._add(db, log.tickets, log.arms, log.probabilities, None)
        self._add(db, log.tickets[told], log.arms[told], log.probabilities[told], log.rewards[told])
        self._summed[0], self._calls[0] = log.tickets.max(initial=self._summed[0]), 0
        if np.isnan(self._origin[0]):
            return
        rows = np.array(db.execute("SELECT * FROM tallies").fetchall())
        periods, arms, is_told = rows[:, :3].T.astype(np.int64)
        sums = np.zeros((2, len(Tallies._fields), periods.max() + 1, n_arms))
        sums[is_told, :, periods, arms] = rows[:, 3:]
        plan = make_plan(
            Tallies(*sums[0]),
            Tallies(*sums[1]),
            float(self._origin[0]),
            self.active,
            self.settings.goal,
            self.settings.window is not None,
            self._geometry,
        )
        self._standing[:], self._shares = plan.standing, None
        self._winner[0] = -1 if plan.winner is None else plan.winner

    def _add(
        self,
        db: sqlite3.Connection,
        tickets: Ints,
        arms: Ints,
        probabilities: Floats,
        rewards: Floats | None,
    ) -> None:
        """Add these tickets to the tallies of those told; without rewards, of those asked."""
        if not len(tickets):
            return
        if rewards is not None and np.isnan(self._origin[0]):
            self._origin[0] = rewards[0]
        values = np.zeros(len(tickets)) if rewards is None else rewards - self._origin[0]
        n_arms, sums = len(self.arms), terms(weights_of(probabilities), values)
        cells = period_of(tickets, n_arms) * n_arms + arms
        if len(cells) > _FEW_ROWS:
            cells, index = np.unique(cells, return_inverse=True)
            sums = [np.asarray(np.bincount(index, term), np.float64) for term in sums]
        rows = zip(cells.tolist(), np.array(sums).T.tolist(), strict=True)
        db.executemany(
            _ADD, [(*divmod(cell, n_arms), rewards is not None, *row) for cell, row in rows]
        )
