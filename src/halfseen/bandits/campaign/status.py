"""Where a campaign stands, worked out from the log alone."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.intervals import Regression, arm_intervals
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.store import last_ticket
from halfseen.core.errors import listing

_PERIODS = 40
_SHORTEST_PERIOD = 10


class Bias(NamedTuple):
    """Rewards overrate the group `favoured_if_positive` by `estimate`, and underrate the other."""

    estimate: float
    stderr: float
    low: float
    high: float
    favoured_if_positive: str
    other: str


@dataclass(frozen=True)
class Status:
    """`table` has a row for each arm. `periods` counts each arm's pulls in runs of tickets."""

    settings: Settings
    table: pl.DataFrame
    leader: str | None  # the active arm with the highest estimate
    rivals: list[str]  # the other active arms that may still be better, likeliest first
    bias: Bias | None
    periods: pl.DataFrame

    def findings(self) -> list[str]:
        """Where the campaign stands, in a few sentences."""
        settings, bias = self.settings, self.bias
        kind = "K-armed" if settings.kind == "arms" else settings.kind
        found = [
            f"A {kind} campaign with the policy {settings.policy} and {settings.rewards} rewards: "
            f"{self.table['asked'].sum():,} decisions, {self.table['told'].sum():,} rewards."
        ]
        if self.leader is not None and self.rivals:
            named = listing(self.rivals) if len(self.rivals) < 5 else f"{len(self.rivals):,} arms"
            found.append(f"{self.leader!r} leads, but is not yet clear of {named}.")
        elif self.leader is not None:
            found.append(f"{self.leader!r} is ahead of every other active arm.")
        if bias and np.isnan(bias.low):
            found.append("The rewards so far are too few to measure the bias.")
        elif bias:
            side = 1 if bias.estimate >= 0 else -1
            over, under = (bias.favoured_if_positive, bias.other)[::side]
            low, high = sorted((side * bias.low, side * bias.high))
            found.append(
                f"Estimated bias: rewards overrate group {over!r} by {abs(bias.estimate):.3g} "
                f"({low:.3g} to {high:.3g}) and underrate {under!r} by as much."
            )
            if low <= 0:
                found.append("So far this can't be told from no bias at all.")
        return found

    def summary(self) -> dict[str, Any]:
        return {
            "kind": self.settings.kind,
            "policy": self.settings.policy,
            "rewards": self.settings.rewards,
            **{name: int(self.table[name].sum()) for name in ("asked", "told", "pending")},
            "leader": self.leader,
            "rivals": self.rivals,
            "bias": self.bias._asdict() if self.bias else None,
            "arms": self.table.to_dicts(),
        }


def read_status(db: sqlite3.Connection, settings: Settings, arms: list[Arm]) -> Status:
    log = read_log(db, ["ticket", "arm", "reward"])
    chosen, rewards = np.array(log["arm"], np.int64), np.array(log["reward"], np.float64)
    arm_of, rewards = chosen[~np.isnan(rewards)], rewards[~np.isnan(rewards)]
    asked = np.bincount(chosen, minlength=len(arms))
    told = np.bincount(arm_of, minlength=len(arms))
    totals = np.bincount(arm_of, rewards, len(arms)).astype(np.float64)
    means = np.where(told, totals / np.maximum(told, 1), np.nan)
    squares = np.bincount(arm_of, (rewards - means[arm_of]) ** 2, len(arms)).astype(np.float64)
    columns: dict[str, Any] = {"arm": [arm.name for arm in arms]}
    regression, bias = None, None
    if settings.kind == "arms":
        estimates, (low, high) = means, arm_intervals(settings, told.astype(float), means, squares)
    else:
        regression = Regression(settings, arms, told.astype(float), totals, squares.sum())
        estimates, _, low, high = regression.along(regression.worths)
    if regression and settings.group:
        labels = {arm.sign: str(arm.cells[settings.group]).removesuffix(".0") for arm in arms[::-1]}
        columns["group"] = [labels[arm.sign] for arm in arms]
        value, error, least, most = np.ravel(regression.along(regression.bias[None])).tolist()
        bias = Bias(value, error, least, most, labels[1], labels[-1])
    columns |= {"active": [arm.active for arm in arms], "asked": asked, "told": told}
    columns |= {"pending": asked - told, "estimate": estimates, "low": low, "high": high}
    if regression:
        columns["mean_reward"] = means
    leader, rivals = None, []
    first, *others = (
        number for number in np.argsort(-estimates, kind="stable") if arms[number].active
    )
    if not np.isnan(estimates[first]):
        reach = high - low[first]
        if regression:  # the arms share most of their doubt, which cancels in a difference
            reach = regression.along(regression.worths - regression.worths[first]).high
        leader, rivals = arms[first].name, [arms[n].name for n in others if not reach[n] < 0]
    length = max(-(-last_ticket(db) // _PERIODS), _SHORTEST_PERIOD)
    starts = (np.array(log["ticket"], np.int64) - 1) // length * length + 1
    cells, counts = np.unique(starts * len(arms) + chosen, return_counts=True)
    periods = pl.DataFrame({"arm": cells % len(arms), "start": cells // len(arms), "asked": counts})
    table = pl.DataFrame(columns, nan_to_null=True)
    return Status(settings, table, leader, rivals, bias, periods)


def read_log(db: sqlite3.Connection, columns: Iterable[str]) -> dict[str, Any]:
    """These columns of every decision."""
    query = "SELECT {} FROM decisions ORDER BY ticket"
    return {name: [row[0] for row in db.execute(query.format(name))] for name in columns}
