"""From the log to the status: which rewards count, how the arms compare, and what is still open."""

import sqlite3
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from halfseen.bandits.campaign import traffic
from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.choosers.base import has_fixed_shares
from halfseen.bandits.campaign.history import History, read_history
from halfseen.bandits.campaign.log import Log, closed_before, read_contexts, read_log
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.campaign.status import Bias, Status
from halfseen.bandits.campaign.targets import Decisions
from halfseen.bandits.campaign.verdicts.allocation import LEADER_SHARE
from halfseen.bandits.campaign.verdicts.boundaries import RISK, information_needed
from halfseen.bandits.campaign.verdicts.comparisons import Comparison, FeatureComparison, Verdict
from halfseen.bandits.campaign.verdicts.intervals import Moments, Regression, arm_intervals
from halfseen.bandits.campaign.verdicts.periods import lopsided_periods, only_successes, period_of
from halfseen.bandits.campaign.verdicts.samples import Sample
from halfseen.bandits.campaign.verdicts.segments import segment_table
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.notes import note
from halfseen.core.options import option

_CHART_PERIODS = 40
_SHORTEST_CHART_PERIOD = 10
# With a context, a period must be long enough to show each arm to every kind of user.
_FIRST_CONTEXT_PERIOD = 50  # tickets for each arm
_CONTEXT_GROWTH = 3
_DRAWS = 20_000  # for each arm's chance of being best; fewer with very many arms
_MOST_DRAWN = 4_000_000
_FEWEST_REWARDS = 10
_HOPELESS = 1e10  # users
_DRIFT = 3.0  # standard errors between the bias within periods and the bias overall


def read_status(db: sqlite3.Connection, settings: Settings, arms: list[Arm], now: str) -> Status:
    log = read_log(db, closed_before(settings, now))
    history = read_history(db, log.tickets, arms)
    assessment = _Assessment(log, history, settings, arms)
    segments = None
    if settings.context:
        contexts = read_contexts(db, settings)
        segments = segment_table(
            assessment.sample,
            [contexts[row] for row in np.flatnonzero(assessment.counted)],
            settings.context,
            [arm.name for arm in arms],
            assessment.active,
            assessment.geometry,
        )
    return assessment.status(segments)


def read_decisions(
    db: sqlite3.Connection, settings: Settings, arms: list[Arm], now: str
) -> Decisions:
    """Those whose rewards count."""
    log = read_log(db, closed_before(settings, now))
    counted = _Assessment(log, read_history(db, log.tickets, arms), settings, arms).counted
    rows = np.flatnonzero(counted)
    if left_out := len(counted) - len(rows):
        note(f"Left out {left_out:,} decisions whose rewards are missing or don't count yet.")
    contexts = read_contexts(db, settings)
    columns = log.arms[rows], log.probabilities[rows], log.rewards[rows]
    return Decisions(settings, arms, *columns, [contexts[row] for row in rows])


class _Assessment:
    def __init__(self, log: Log, history: History, settings: Settings, arms: list[Arm]) -> None:
        self.log, self.settings, self.arms = log, settings, arms
        self.active = np.array([arm.active for arm in arms])
        self.geometry = settings.geometry(arms)
        self.warnings: list[str] = []
        if departure := traffic.departure(log, settings, arms, history):
            self.warnings.append(departure)
        stages = history.changes.searchsorted(log.tickets)
        # A linear policy's probabilities are no use as weights: many are tiny, and many unknown.
        is_weighted = settings.kind == "arms" or bool(settings.context)
        weights = log.weights if is_weighted else np.ones(len(stages))
        periods = _numbered(stages + period_of(log.tickets, len(arms)))
        asked = Sample(periods, log.arms, weights, log.rewards, history.offers, history.offered)
        asked = replace(asked, may_be_large=settings.rewards == "gaussian" and not settings.sigma)
        ready = self._ready(asked)
        self.counted = ready & log.told
        if settings.context and not has_fixed_shares(settings):
            age = np.maximum(log.tickets / (_FIRST_CONTEXT_PERIOD * len(arms)), 1)
            periods = stages + np.ceil(np.log(age) / np.log(_CONTEXT_GROWTH)).astype(np.int64)
            asked = replace(asked, periods=_numbered(periods), by_context=True)
        self.sample = asked.take(self.counted)
        self.comparison = self.sample.comparison(settings.goal, self.geometry)
        self.verdict = self._verdict(asked.take(ready))

    def _ready(self, asked: Sample) -> Mask:
        """The tickets whose rewards, as far as they are told, are a fair sample."""
        log, periods = self.log, asked.periods
        if self.settings.window:
            is_whole = np.bincount(periods, ~log.told) == 0
            return np.asarray(log.closed | is_whole[periods])
        if log.told.all():
            return log.told
        counts, told = np.bincount(periods).astype(np.float64), asked.take(log.told)
        if only_successes(len(periods), told.tallies, told.origin):
            self.warnings.append(
                "Only successes have been told, and they say nothing without the failures. Tell "
                f"those too, or set {option('window')} to count an untold ticket as a failure."
            )
        tallies = told.tallies.padded(len(counts))
        return np.asarray(~lopsided_periods(counts, tallies, told.origin)[periods])

    def _verdict(self, ready: Sample) -> Verdict | None:
        """If the untold tickets may be failures, a winner must win with them counted as such."""
        verdict, rewards = self.comparison.verdict(self.active), self.sample.rewards
        doubt = traffic.uneven_telling(ready, self.arms)
        untold = len(ready.rewards) - len(rewards)
        if not doubt and untold > len(rewards) >= _FEWEST_REWARDS and self._seems_cut(ready):
            doubt = (
                "Most tickets are untold, and no reward is 0. If only successes are told, tell "
                f"the failures too, or set {option('window')}."
            )
        if doubt:
            self.warnings.append(doubt)
        if not (doubt and verdict and rewards.min() >= 0):
            return verdict
        filled = replace(ready, rewards=np.nan_to_num(ready.rewards))
        gaps = filled.comparison(self.settings.goal, self.geometry).gaps(
            verdict.leader, verdict.risk
        )
        unbeaten = self.active & ~(gaps.high < 0)
        unbeaten[verdict.leader] = False
        return verdict._replace(rivals=verdict.rivals | unbeaten)

    def _seems_cut(self, ready: Sample) -> bool:
        """Whether even the first period lacks most of its rewards, and all others are positive."""
        first = ready.rewards[ready.periods == ready.periods[0]]
        return bool(np.isnan(first).mean() > 0.5 and self.sample.rewards.min() > 0)

    def status(self, segments: pl.DataFrame | None) -> Status:
        log, arms, verdict = self.log, self.arms, self.verdict
        names = [arm.name for arm in arms]
        asked = np.bincount(log.arms, minlength=len(arms))
        told = np.bincount(log.arms[log.told], minlength=len(arms))
        estimates, bias = self._estimates()
        columns: dict[str, Any] = {"arm": names}
        if self.settings.group:
            columns["group"] = [self._group_labels()[arm.sign] for arm in arms]
        columns |= {"active": self.active, "asked": asked, "told": told, "pending": asked - told}
        control = names.index(self.settings.control or names[0])
        columns |= estimates | self._lifts(control, estimates["estimate"])
        columns["chance_best"] = _chances(self.comparison, verdict, self.active)
        leader, rivals = self._leader_and_rivals(estimates["estimate"], columns["chance_best"])
        has_won = verdict is not None and verdict.winner is not None and self.active.sum() > 1
        return Status(
            settings=self.settings,
            table=pl.DataFrame(columns, nan_to_null=True),
            leader=None if leader is None else names[leader],
            winner=names[leader] if has_won and leader is not None else None,
            rivals=[names[number] for number in rivals],
            control=names[control],
            users_needed=0 if has_won else self._users_needed(),
            held_back=int((log.told & ~self.counted).sum()),
            warnings=self.warnings,
            bias=bias,
            segments=segments,
            periods=_traffic_table(log, len(arms)),
        )

    def _estimates(self) -> tuple[dict[str, Floats], Bias | None]:
        sample, settings = self.sample, self.settings
        plain = Moments.of(sample.arms, np.ones(len(sample.arms)), sample.rewards, len(self.arms))
        moments = plain
        if sample.by_context:  # what the arm would pay if every user had it
            moments = Moments.of(sample.arms, sample.weights, sample.rewards, len(self.arms))
            sizes = np.minimum(moments.counts, sample.tallies.sizes.sum(axis=0))
            moments = moments._replace(counts=sizes)
        if self.geometry is None:
            low, high = arm_intervals(moments, settings.rewards, settings.sigma)
            columns = {"estimate": moments.means, "low": low, "high": high}
            return columns | ({"mean_reward": plain.means} if settings.context else {}), None
        regression = Regression(self.geometry, moments, settings.sigma)
        values, _, low, high = regression.along(regression.worths)
        columns = {"estimate": values, "low": low, "high": high, "mean_reward": plain.means}
        return columns, self._bias(regression) if settings.group else None

    def _bias(self, regression: Regression) -> Bias:
        """By least squares; within periods if that differs, as it does under a trend."""
        value, error, low, high = np.ravel(regression.along(regression.bias[None])).tolist()
        assert isinstance(self.comparison, FeatureComparison)
        within = self.comparison.along(regression.bias[None], RISK / 2)
        apart = np.sqrt(max(within.errors[0] ** 2 - error**2, error**2 / 4))
        if abs(within.values[0] - value) > _DRIFT * apart:
            value, error, _, low, high = np.ravel(within).tolist()
        labels = self._group_labels()
        return Bias(value, error, low, high, labels[1], labels[-1])

    def _group_labels(self) -> dict[int, str]:
        group = self.settings.group or ""
        return {arm.sign: str(arm.cells[group]).removesuffix(".0") for arm in self.arms[::-1]}

    def _lifts(self, control: int, estimates: Floats) -> dict[str, Floats]:
        # At the verdict's own risk, so that a winner's interval never reaches 0.
        gaps = self.comparison.gaps(control, RISK / max(int(self.active.sum()), 2))
        base = estimates[control] if estimates[control] > 0 else np.nan
        least = -1 if self.sample.rewards.min(initial=0) == 0 else -np.inf
        lifts = np.array([gaps.values, gaps.low, gaps.high, np.maximum(gaps.values / base, least)])
        lifts[:, control] = np.nan
        return dict(zip(["lift", "lift_low", "lift_high", "relative_lift"], lifts, strict=True))

    def _leader_and_rivals(
        self, estimates: Floats, chances: Floats
    ) -> tuple[int | None, list[int]]:
        verdict, rivals = self.verdict, self.active.copy()
        if verdict is not None and (verdict.gaps.errors > 0).any():
            leader, rivals = verdict.leader, verdict.rivals
        elif np.isnan(estimates[self.active]).all():
            return None, []
        else:  # no period has compared two arms yet
            leader = int(np.nanargmax(np.where(self.active, estimates, np.nan)))
            rivals[leader] = False
        return leader, [int(n) for n in np.lexsort((-estimates, -chances)) if rivals[n]]

    def _users_needed(self) -> int | None:
        """If the differences are as they look now."""
        verdict, settings = self.verdict, self.settings
        if verdict is None or not verdict.rivals.any():
            return None
        values, errors, information = (column[verdict.rivals] for column in verdict.gaps[:3])
        if not (np.all(errors > 0) and np.all(values != 0)):
            return None
        sizes = np.abs(values) / (errors * np.sqrt(information))
        lacking = np.maximum(
            information_needed(sizes, verdict.risk, settings.goal) - information, 0
        )
        is_default = settings.kind == "arms" and settings.policy == "auto"
        if settings.split or settings.context or not is_default:
            users = (lacking / information).max() * self.counted.sum()
        elif settings.goal == "decide":
            users = (np.sqrt(lacking.max()) + np.sqrt(lacking.sum())) ** 2
        else:
            users = lacking.max() / LEADER_SHARE + lacking.sum() / (1 - LEADER_SHARE)
        return max(int(float(f"{users:.2g}")), 1) if 0 < users < _HOPELESS else None


def _numbered(labels: Ints) -> Ints:
    """Labels that never fall, as 0, 1, 2, ..."""
    return np.cumsum(np.diff(labels, prepend=labels[:1]) > 0)


def _chances(comparison: Comparison, verdict: Verdict | None, active: Mask) -> Floats:
    """Each active arm's chance of being best. One that nothing is known of has an even chance."""
    chances = np.where(active, 1 / active.sum(), np.nan)
    if verdict is not None:
        count = min(_DRAWS, _MOST_DRAWN // len(active))
        draws = comparison.draws(np.random.default_rng(0), count, verdict)
        if (known := active & ~np.isnan(draws[0])).any():
            wins = np.bincount(draws[:, known].argmax(axis=1), minlength=known.sum())
            chances[known] *= known.sum() * wins / count
    return chances


def _traffic_table(log: Log, n_arms: int) -> pl.DataFrame:
    length = max(-(-log.tickets.max(initial=0) // _CHART_PERIODS), _SHORTEST_CHART_PERIOD)
    counts = np.bincount((log.tickets - 1) // length * n_arms + log.arms)
    cells = np.flatnonzero(counts)
    starts = cells // n_arms * length + 1
    return pl.DataFrame({"arm": cells % n_arms, "start": starts, "asked": counts[cells]})
