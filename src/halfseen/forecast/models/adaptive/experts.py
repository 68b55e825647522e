"""One zone's share of a season's work: its filters' forecasts, and the network's examples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.forecast.models.adaptive.baseline import Baseline, Usual
from halfseen.forecast.models.adaptive.signals import circumstances, model_changes, remember
from halfseen.forecast.series.kalman import kalman_forecasts
from halfseen.forecast.series.zone import Zone

# Each expert's weight among its kind, before any error is known.
NETWORKS = {"network for changes": 0.55, "network for calm": 0.45}
FILTERS = {
    "steady Kalman filter": 0.26,
    "quick Kalman filter": 0.17,
    "Kalman filter, effects added": 0.27,
    "similar days": 0.21,
    "additive model": 0.03,
    "last day": 0.03,
    "last week": 0.03,
}
EXPERTS = [*NETWORKS, *FILTERS]
MAX_NAMED_ZONES = 24  # beyond this the network is not told which zone it sees

_FILTERED_DAYS = 730
_LARGEST_INPUT = 40.0


def prior_weights(days: float, zones: int) -> Floats:
    """The networks start with more trust, the more they had to learn from."""
    share = float(np.interp(days * zones**0.5, [60, 2000], [0.3, 0.65]))
    kinds = ((NETWORKS, share), (FILTERS, 1 - share))
    return np.array([part * weight for kind, part in kinds for weight in kind.values()])


class Examples(NamedTuple):
    inputs: Singles
    target: Singles  # what is left of the surprise after `anchor`
    anchor: Floats


@dataclass(frozen=True)
class ZoneWork:
    zone: Zone
    index: int
    zones: int
    baseline: Baseline
    usual: Usual  # up to the end of the work
    shared: Floats  # the mean surprise of all zones
    first: int  # the first position to forecast
    since: int  # the first position that the filters learn from
    rows: Ints  # of the network's examples
    imagined: Floats | None  # made-up changes, if the network is to train
    strength: float  # of those changes in this zone

    def run(self) -> tuple[Floats, list[Examples]]:
        """(time, expert) forecasts on the baseline's scale, all but the networks'; and examples."""
        return self._forecasts(), self._examples()

    def _forecasts(self) -> Floats:
        zone, usual, unit, timing = self.zone, self.usual, self.baseline.unit, self.zone.timing
        stop = len(self.shared)
        start = max(self.since - _FILTERED_DAYS * timing.axis.per_day, self.baseline.since)
        groups = timing.by_slot(np.arange(stop) >= min(start + timing.lead, self.first))
        rows = np.concatenate(groups)
        lags = timing.lags(rows)
        rest = zone.derived["rest_day"]
        common = [np.ones(len(rows)), rest[rows], *model_changes(self.baseline, usual, rows, lags)]
        shared = remember(self.shared, zone, rows, lags) if self.zones > 1 else None
        out = np.empty((stop - self.first, len(EXPERTS)))
        wanted = rows >= self.first
        at = rows[wanted] - self.first
        column = len(NETWORKS)
        for model, drifts in (
            (usual.load, [(1e-3, 5e-6), (1e-2, 3e-4)]),
            (usual.second, [(1e-3, 1e-5)]),
        ):
            surprise = usual.surprise + (usual.load - model) / unit
            memory = remember(surprise, zone, rows, lags)
            anchor = memory.anchor
            signals = [*common, *memory.deviations(), anchor / 2]
            signals.append((rest[rows] != rest[lags.day]) * (memory.day - memory.similar_days))
            signals.append(zone.derived["holiday"][lags.day] * (memory.day - anchor))
            if shared is not None and model is usual.load:
                signals += [shared.day - memory.day, shared.anchor - anchor]
            corrections = _filtered(signals, surprise[rows] - anchor, groups, timing.lead, drifts)
            for correction in corrections:
                out[at, column] = (model[rows] + unit * (anchor + correction))[wanted]
                column += 1
            if model is usual.load:
                out[at, -4] = (model[rows] + unit * memory.similar_days)[wanted]
                out[at, -3] = (model[rows] + unit * memory.very_slow)[wanted]
        for column, name in ((-2, "lag_day"), (-1, "lag_week")):
            out[:, column] = self.baseline.scaled(zone.columns[name][self.first : stop])
        return out

    def _examples(self) -> list[Examples]:
        """The rows as they were and, for training, as they would be after made-up changes."""
        zone, rows, lags = self.zone, self.rows, self.zone.timing.lags(self.rows)
        named = range(self.zones if 1 < self.zones <= MAX_NAMED_ZONES else 0)
        fixed = [
            np.ones(len(rows)),
            *(np.full(len(rows), float(index == self.index)) for index in named),
            *circumstances(zone, self.baseline, self.usual, rows, lags),
            *model_changes(self.baseline, self.usual, rows, lags),
        ]
        shifts = [np.zeros(1)] if self.imagined is None else [np.zeros(1), self.imagined]
        out = []
        for shift in shifts:
            surprise = self.usual.surprise + self.strength * shift
            memory = remember(surprise, zone, rows, lags)
            signals = [*fixed, *memory.deviations(), memory.anchor / 3]
            if self.zones > 1:
                shared = remember(self.shared + shift, zone, rows, lags)
                signals += [shared.day - shared.slow, shared.similar_days - shared.slow]
                signals.append(shared.slow / 3)
            inputs = np.array(signals, np.float32).clip(-_LARGEST_INPUT, _LARGEST_INPUT).T.copy()
            target = (surprise[rows] - memory.anchor).astype(np.float32)
            out.append(Examples(inputs, target, memory.anchor))
        return out


def _filtered(
    signals: list[Floats],
    target: Floats,
    groups: list[Ints],
    lead: int,
    drifts: list[tuple[float, float]],
) -> Floats:
    """A filter at each time of day, for each pair of drifts: of three levels, and of the rest."""
    out, done = np.empty((len(drifts), len(target))), 0
    stacked = np.array(signals)
    for rows in groups:
        span = slice(done, done + len(rows))
        inputs = np.ascontiguousarray(stacked[:, span].T).clip(-1e3, 1e3)
        seen = np.searchsorted(rows, rows - lead, "right")
        for index, (of_levels, of_others) in enumerate(drifts):
            drift = np.where(np.arange(len(signals)) < 3, of_levels, of_others)
            out[index, span] = kalman_forecasts(
                inputs, target[span], prior=0.03, drift=drift, seen=seen, clip=1.5
            )
        done += len(rows)
    return out
