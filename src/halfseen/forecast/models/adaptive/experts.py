"""One zone's share of a season's work: its filters' forecasts, and the network's examples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.forecast.models.adaptive.baseline import Baseline, Usual
from halfseen.forecast.models.adaptive.like_days import from_like_days
from halfseen.forecast.models.adaptive.recent import recent_regression
from halfseen.forecast.models.adaptive.signals import (
    Memory,
    circumstances,
    model_changes,
    remember,
)
from halfseen.forecast.series.kalman import kalman_forecasts
from halfseen.forecast.series.timing import Lags, Timing
from halfseen.forecast.series.zone import Zone

# Each expert's weight among its kind, before any error is known.
NETWORKS = {"network for changes": 0.55, "network for calm": 0.45}
FILTERS = {
    "steady Kalman filter": 0.26,
    "quick Kalman filter": 0.17,
    "Kalman filter, effects added": 0.27,
    "similar days": 0.12,
    "additive model": 0.03,
    "last day": 0.03,
    "last week": 0.03,
}
LIKE_DAYS = "like days"
RECENT = "recent regression"
EXPERTS = [*NETWORKS, *FILTERS, RECENT, LIKE_DAYS]
MAX_NAMED_ZONES = 24  # beyond this the network is not told which zone it sees

_LIKE_DAYS_SHARE = 0.13
_FILTERED_DAYS = 730
_LARGEST_INPUT = 40.0
_PRIOR_VARIANCE = 0.03  # of a filter's coefficients
_LARGEST_ERROR = 1.5  # in standard deviations: a filter takes a larger one as only that large


class Drift(NamedTuple):
    """The variance that a filter's coefficients gain each day."""

    levels: float
    others: float


_DRIFTS = {
    "steady Kalman filter": Drift(1e-3, 5e-6),
    "quick Kalman filter": Drift(1e-2, 3e-4),
    "Kalman filter, effects added": Drift(1e-3, 1e-5),
}
_LEVELS = ("constant", "rest_day", "weather effect")


def prior_weights(days: float, zones: int) -> Floats:
    """A long history earns the networks more trust, and a short one the recent regression."""
    share = float(np.interp(days * zones**0.5, [60, 2000], [0.3, 0.65]))
    kinds = ((NETWORKS, share), (FILTERS, 1 - share))
    around_baselines = np.array([part * weight for kind, part in kinds for weight in kind.values()])
    own = [np.interp(days, [60, 400], [0.48, 0.12]), _LIKE_DAYS_SHARE]
    return np.append((1 - sum(own)) * around_baselines / around_baselines.sum(), own)


class Examples(NamedTuple):
    inputs: Singles
    target: Singles  # what is left of the error after `anchor`
    anchor: Floats


class Worked(NamedTuple):
    forecasts: dict[str, Floats]  # of every expert but the networks, on the baseline's scale
    input_names: list[str]
    examples: list[Examples]  # as they were and, for training, after made-up changes


@dataclass(frozen=True)
class ZoneWork:
    zone: Zone
    index: int
    zones: int
    baseline: Baseline
    usual: Usual  # up to the end of the work
    shared: Floats  # the mean residual of all zones
    first: int  # the first position to forecast
    since: int  # the first position that the filters learn from
    rows: Ints  # of the network's examples
    imagined: Floats | None  # made-up changes, if the network is to train
    strength: float  # of those changes in this zone

    def run(self) -> Worked:
        return Worked(self._forecasts(), *self._examples())

    def _forecasts(self) -> dict[str, Floats]:
        zone, usual, unit, timing = self.zone, self.usual, self.baseline.unit, self.zone.timing
        stop = len(self.shared)
        start = max(self.since - _FILTERED_DAYS * timing.axis.per_day, self.baseline.since)
        is_learnt = (timing.latest[:stop] >= start) | (np.arange(stop) >= self.first)
        groups = timing.by_slot(is_learnt)
        rows = np.concatenate(groups)
        lags = timing.lags(rows)
        common = {"constant": np.ones(len(rows)), "rest_day": zone.calendar["rest_day"][rows]}
        common |= model_changes(self.baseline, usual, rows, lags)

        memory = remember(usual.residual, zone, rows, lags)
        signals = common | self._recent(memory, rows, lags)
        if self.zones > 1:
            shared = remember(self.shared, zone, rows, lags)
            signals["all zones, day"] = shared.day - memory.day
            signals["all zones, anchor"] = shared.anchor - memory.anchor
        names = ["steady Kalman filter", "quick Kalman filter"]
        found = _filtered(signals, usual.error[rows], memory.anchor, groups, timing, names)
        found |= {"similar days": memory.similar_days, "additive model": memory.very_slow}

        # The same again, around the second model.
        expected, observed = ((f.second - f.load) / unit for f in (usual.expected, usual.observed))
        memory = remember(usual.residual - observed, zone, rows, lags)
        signals = common | self._recent(memory, rows, lags)
        anchor, names = memory.anchor + expected[rows], ["Kalman filter, effects added"]
        found |= _filtered(signals, usual.error[rows], anchor, groups, timing, names)

        wanted = np.flatnonzero(rows >= self.first)
        wanted = wanted[np.argsort(rows[wanted])]
        level = usual.expected.load[self.first :]
        out = {name: level + unit * values[wanted] for name, values in found.items()}
        for name, column in (("last day", "lag_day"), ("last week", "lag_week")):
            out[name] = self.baseline.scaled(zone.columns[column][self.first : stop])
        out[RECENT] = recent_regression(zone, self.baseline, self.since, self.first, stop)
        out[LIKE_DAYS] = from_like_days(zone, self.baseline, self.since, self.first, stop)
        return out

    def _recent(self, memory: Memory, rows: Ints, lags: Lags) -> dict[str, Floats]:
        rest, holiday = self.zone.calendar["rest_day"], self.zone.calendar["holiday"]
        unlike = np.where(rest[rows] != rest[lags.day], memory.day - memory.similar_days, 0)
        return memory.deviations() | {
            "anchor": memory.anchor / 2,
            "after another kind of day": unlike,
            "after a holiday": holiday[lags.day] * (memory.day - memory.anchor),
        }

    def _examples(self) -> tuple[list[str], list[Examples]]:
        zone, rows, lags = self.zone, self.rows, self.zone.timing.lags(self.rows)
        fixed: dict[str, Floats] = {"constant": np.ones(len(rows))}
        for index in range(self.zones if 1 < self.zones <= MAX_NAMED_ZONES else 0):
            fixed[f"zone {index}"] = np.full(len(rows), 1.0 if index == self.index else 0.0)
        fixed |= circumstances(zone, self.baseline, self.usual, rows, lags)
        fixed |= model_changes(self.baseline, self.usual, rows, lags)
        still = np.zeros(len(self.shared))
        out = []
        for shift in [still] if self.imagined is None else [still, self.imagined]:
            memory = remember(self.usual.residual + self.strength * shift, zone, rows, lags)
            signals = fixed | memory.deviations() | {"anchor": memory.anchor / 3}
            if self.zones > 1:
                shared = remember(self.shared + shift, zone, rows, lags)
                signals["all zones, day"] = shared.day - shared.slow
                signals["all zones, similar days"] = shared.similar_days - shared.slow
                signals["all zones, slow"] = shared.slow / 3
            inputs = np.array(list(signals.values()), np.float32)
            inputs = inputs.clip(-_LARGEST_INPUT, _LARGEST_INPUT, out=inputs).T.copy()
            target = self.usual.error[rows] + self.strength * shift[rows] - memory.anchor
            out.append(Examples(inputs, target.astype(np.float32), memory.anchor))
        return list(signals), out


def _filtered(
    signals: dict[str, Floats],
    error: Floats,
    anchor: Floats,
    groups: list[Ints],
    timing: Timing,
    names: list[str],
) -> dict[str, Floats]:
    """The anchor as each of the named filters corrects it, with one filter at each time of day."""
    out, done = {name: anchor.copy() for name in names}, 0
    stacked, is_level = np.array(list(signals.values())), np.isin(list(signals), _LEVELS)
    for rows in groups:
        span = slice(done, done + len(rows))
        inputs = np.ascontiguousarray(stacked[:, span].T).clip(-1e3, 1e3)
        for name in names:
            out[name][span] += kalman_forecasts(
                inputs,
                error[span] - anchor[span],
                prior=_PRIOR_VARIANCE,
                drift=np.where(is_level, *_DRIFTS[name]),
                seen=timing.seen(rows),
                clip=_LARGEST_ERROR,
            )
        done += len(rows)
    return out
