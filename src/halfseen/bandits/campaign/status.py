"""Each arm's estimate and interval, worked out from the log alone.

People look at a live experiment many times and stop when it pleases them, and the policy pulls
an arm more when it has been lucky. Ordinary intervals fail under both; these are built for them.
"""

import sqlite3
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.store import last_ticket
from halfseen.bandits.dispatch import Floats
from halfseen.bandits.divergence import kl_lower_bound, kl_upper_bound
from halfseen.bandits.linear.designs.span import Span
from halfseen.core.errors import listing

RISK = 0.05
_MIXTURE = 0.1  # the intervals are tightest, for their sample size, near 8 / this many rewards
_PERIODS = 40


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
    bias: Bias | None
    periods: pl.DataFrame

    @property
    def leader(self) -> str | None:
        """The active arm with the highest estimate."""
        ranked = self.table.filter("active").drop_nulls("estimate").sort("estimate", "told")
        return ranked["arm"][-1] if ranked.height else None

    @property
    def rivals(self) -> list[str]:
        """The other active arms whose interval reaches the leader's."""
        floor = self.table.filter(pl.col("arm").eq_missing(self.leader))["low"].max()
        reaches = (pl.col("high") >= floor).fill_null(True) if floor is not None else True
        return self.table.filter("active", pl.col("arm").ne_missing(self.leader), reaches)[
            "arm"
        ].to_list()

    def findings(self) -> list[str]:
        """Where the campaign stands, in a few sentences."""
        settings, bias = self.settings, self.bias
        kind = "K-armed" if settings.kind == "arms" else settings.kind
        found = [
            f"A {kind} campaign with the policy {settings.policy} and {settings.rewards} rewards: "
            f"{self.table['asked'].sum():,} decisions, {self.table['told'].sum():,} rewards."
        ]
        if self.leader is not None and self.rivals:
            found.append(
                f"{self.leader!r} leads, but is not yet clear of {listing(self.rivals, 5)}."
            )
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
    log = read_log(db, {"ticket": pl.Int64, "arm": pl.Int64, "reward": pl.Float64})
    arm_of, rewards = (column.to_numpy() for column in log.drop_nulls().select("arm", "reward"))
    asked = np.bincount(log["arm"], minlength=len(arms))
    told = np.bincount(arm_of, minlength=len(arms))
    totals = np.bincount(arm_of, rewards, len(arms)).astype(np.float64)
    means = np.where(told, totals / np.maximum(told, 1), np.nan)
    squares = np.bincount(arm_of, (rewards - means[arm_of]) ** 2, len(arms)).astype(np.float64)
    columns: dict[str, Any] = {"arm": [arm.name for arm in arms]}
    bias = None
    if settings.kind == "arms":
        estimates, (low, high) = means, _arm_intervals(settings, told.astype(float), means, squares)
    else:
        values, errors, widths = _regression(
            settings, arms, told.astype(float), totals, squares.sum()
        )
        estimates, low, high = values[:-1], (values - widths)[:-1], (values + widths)[:-1]
        if settings.group:
            labels = {arm.sign: str(arm.cells[settings.group]).removesuffix(".0") for arm in arms}
            columns["group"] = [labels[arm.sign] for arm in arms]
            value, width = float(values[-1]), float(widths[-1])
            bias = Bias(
                value, float(errors[-1]), value - width, value + width, labels[1], labels[-1]
            )
    columns |= {"active": [arm.active for arm in arms], "asked": asked, "told": told}
    columns |= {"pending": asked - told, "estimate": estimates, "low": low, "high": high}
    if settings.kind != "arms":
        columns["mean_reward"] = means
    length = -(-max(last_ticket(db), 1) // _PERIODS)
    periods = log.group_by("arm", start=(pl.col("ticket") - 1) // length * length + 1).len("asked")
    return Status(
        settings, pl.DataFrame(columns).fill_nan(None), bias, periods.sort("start", "arm")
    )


def read_log(db: sqlite3.Connection, schema: dict[str, Any]) -> pl.DataFrame:
    """These columns of every decision, read in pieces so that memory stays near the frame's."""
    rows = db.execute(f"SELECT {', '.join(schema)} FROM decisions ORDER BY ticket")
    pieces = [pl.DataFrame(schema=schema)]
    while piece := rows.fetchmany(50_000):
        pieces.append(pl.DataFrame(piece, schema, orient="row"))
    return pl.concat(pieces)


def _level(counts: Floats) -> Floats:
    """Half the squared number of standard errors, by Robbins's normal mixture."""
    weight = _MIXTURE * np.maximum(counts, 1)
    return np.asarray((1 + 1 / weight) * (np.log1p(weight) / 2 - np.log(RISK)))


def _multiplier(counts: Floats, freedom: Floats | float | None) -> Floats:
    """Standard errors on each side; more of them when the noise is itself an estimate."""
    from scipy import special

    normal = np.sqrt(2 * _level(counts))
    return np.asarray(
        normal if freedom is None else -special.stdtrit(freedom, special.ndtr(-normal))
    )


def _arm_intervals(settings: Settings, counts: Floats, means: Floats, squares: Floats) -> Floats:
    bounds, seen = np.full((2, len(counts)), np.nan), counts > 0
    n, mean = counts[seen], means[seen]
    if settings.rewards == "gaussian" and settings.sigma is None:
        if squares.any():
            # An arm whose few rewards happen to be alike must not look certain.
            variance = np.maximum(
                squares[seen] / np.maximum(n - 1, 1), squares.sum() / (n - 1).sum()
            )
            width = _multiplier(n, n - 1) * np.sqrt(variance / n)
            bounds[:, seen] = mean - width, mean + width
    elif seen.any():
        arguments = (
            mean.clip(*settings.reward_range),
            n,
            _level(n),
            settings.rewards,
            settings.sigma or 1.0,
        )
        bounds[:, seen] = kl_lower_bound(*arguments), kl_upper_bound(*arguments)
    return bounds


def _regression(
    settings: Settings, arms: list[Arm], counts: Floats, totals: Floats, squares: float
) -> tuple[Floats, Floats, Floats]:
    """Least squares for each arm's worth and, last, the bias: values, errors and half-widths.

    They are NaN for whatever the rewards so far don't identify.
    """
    geometry, seen = settings.geometry(arms), counts > 0
    targets = np.vstack([geometry.points - np.outer(geometry.signs, geometry.bias), geometry.bias])
    if not (seen.any() and geometry.points[seen].any()):
        blank = np.full(len(targets), np.nan)
        return blank, blank, blank
    roots = np.sqrt(counts[seen])
    span = Span.of(geometry.points[seen] * roots[:, None])
    coordinates = span.coordinates(targets)
    coordinates[[not span.contains(target) for target in targets]] = np.nan
    values = coordinates @ (totals[seen] / roots @ span.points) / len(roots)
    variances = np.sum(coordinates**2, axis=1) / len(roots)
    noise = settings.sigma or geometry.noise(counts, totals, squares)
    errors = (noise if 0 < noise < np.inf else np.nan) * np.sqrt(variances)
    freedom = None if settings.sigma else counts.sum() - span.rank
    return values, errors, errors * _multiplier(1 / np.maximum(variances, 1e-18), freedom)
