"""A regression on the last weeks alone, which shares its effects among all times of day.

It owes nothing to the baselines. They fit each time of day apart and on years of history, which
serves poorly when the history is short, wind and sun make the load, or habits have changed.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.aggregation.blend import Rounds, daily_rounds
from halfseen.forecast.models.adaptive.baseline import Baseline
from halfseen.forecast.models.adaptive.signals import remember
from halfseen.forecast.models.additive.design import Columns
from halfseen.forecast.series.zone import Zone

_WINDOW_DAYS = 100  # with loads, that a season's regression starts from
_WARM_UP_DAYS = 4  # whose errors say more of the start than of the load
_HARMONICS = 6  # of the day's shape; each kind of day departs from it with fewer
_PIECES = {"temp_s85": 4, "temp_s99": 2}  # of each input's bent line
_COVARIATE_PIECES = 4
_ERROR_DAYS = 7  # over which the usual error is measured
_HUBER = 0.8  # usual errors, beyond which a row counts for less


class Prior(NamedTuple):
    """Of some coefficients. A day of rows says about 1 / variance of one whose column is near 1."""

    variance: float
    drift: float = 0.0  # the variance gained each day


# The level and the day's shape move within days; the weather's effects are learnt over weeks.
_LEVEL = Prior(1e4, 0.2)
_SHAPE = Prior(36, 0.03)
_EFFECT = Prior(4)
_CURVE = Prior(16)
_MEMORY = Prior(0.125)
_EFFECTS_HALF_LIFE_DAYS = 30
_MEMORY_HALF_LIFE_DAYS = 90


def recent_regression(zone: Zone, baseline: Baseline, since: int, first: int, stop: int) -> Floats:
    """Forecasts from `first` to `stop`, on the baseline's scale. The season began at `since`.

    One regression gives the load from the calendar and the weather. A second corrects it from its
    own recent errors. Both are solved anew for each day.
    """
    timing = zone.timing
    read = np.flatnonzero(~np.isnan(zone.load[: timing.latest[since] + 1]))
    days = np.unique(timing.day_index[read])[-_WINDOW_DAYS:]
    start = int(timing.day_starts[days[0]])
    rows, past = np.arange(start, stop), read[read >= start]
    rounds = daily_rounds(timing, start, stop)
    load = baseline.scaled(zone.load[rows])
    centre = np.nanmean(load[past - start])
    load = (load - centre) / baseline.unit

    observed, priors = _regressors(zone, zone.observed_columns, rows, past)
    expected = _regressors(zone, zone.columns, rows, past)[0] if zone.has_forecasts else observed
    per_day = timing.axis.per_day
    slopes = _daily_slopes(observed, load, rounds, priors, _EFFECTS_HALF_LIFE_DAYS, per_day)
    level = np.einsum("rc,rc->r", expected, slopes)
    residual = np.full(stop, np.nan)
    residual[rows] = load - np.einsum("rc,rc->r", observed, slopes)
    residual[: timing.day_starts[days[min(_WARM_UP_DAYS, len(days) - 1)]]] = np.nan

    lags = timing.lags(rows)
    memory = remember(residual, zone, rows, lags)
    signals = np.column_stack([memory.anchor, *memory.deviations().values()])
    error = np.where(np.isnan(residual[rows]), np.nan, load - level)
    priors = [_MEMORY] * signals.shape[1]
    slopes = _daily_slopes(signals, error, rounds, priors, _MEMORY_HALF_LIFE_DAYS, per_day)
    found = level + np.einsum("rc,rc->r", signals, slopes)
    return np.asarray(centre + baseline.unit * found[first - start :])


def _regressors(zone: Zone, columns: Columns, rows: Ints, past: Ints) -> tuple[Floats, list[Prior]]:
    """(row, column): the day's shape by kind of day, and a bent line for each input."""
    axis, calendar = zone.timing.axis, zone.calendar
    turn = 2 * np.pi * np.arange(axis.per_day) / axis.per_day
    harmonics = range(1, min(_HARMONICS, axis.per_day // 2) + 1)
    waves = np.array(
        [np.ones(len(turn)), *(f(k * turn) for k in harmonics for f in (np.sin, np.cos))]
    )
    waves = waves[:, axis.slot[rows]]

    def through_the_day(values: Floats, count: int) -> Floats:
        return values * waves[: 2 * count + 1]

    rest = calendar["rest_day"]
    is_rest, per_day = rest[rows], axis.per_day
    after_rest = rest[(rows - per_day).clip(0)]
    last_workday = calendar["weekday"][rows] == (zone.timing.weekend - 1) % 7
    parts = [
        (waves[:1], _LEVEL),
        (waves[1:], _SHAPE),
        (through_the_day(is_rest, 4), _EFFECT),
        (through_the_day(is_rest * after_rest, 3), _EFFECT),
        (through_the_day((1 - is_rest) * after_rest, 2), _EFFECT),
        (through_the_day(np.where(last_workday, 1 - is_rest, 0), 2), _EFFECT),
        (through_the_day(calendar["holiday"][rows], 2), _EFFECT),
    ]
    inputs = (_PIECES if zone.temperature else {}) | dict.fromkeys(
        zone.covariates, _COVARIATE_PIECES
    )
    for name, pieces in inputs.items():
        known, values = zone.observed_columns[name][past], columns[name][rows]
        if not (spread := known.std()):
            continue
        knots = np.unique(np.quantile(known, np.linspace(0, 1, pieces + 1)))
        low, high = knots[:-1].copy(), knots[1:].copy()
        if name not in zone.covariates:
            low[0], high[-1] = -np.inf, np.inf  # heating and cooling go on; a turbine does not
        bent = values.clip(low[:, None], high[:, None])
        middles = known.clip(low[:, None], high[:, None]).mean(axis=1, keepdims=True)
        parts.append(((bent - middles) / spread, _CURVE))
        parts.append((through_the_day((values - known.mean()) / spread, 2)[1:], _EFFECT))
    priors = [prior for part, prior in parts for _ in part]
    return np.ascontiguousarray(np.vstack([part for part, _ in parts]).T), priors


def _daily_slopes(
    inputs: Floats,
    target: Floats,
    rounds: Rounds,
    priors: list[Prior],
    half_life: float,
    per_day: int,
) -> Floats:
    """Each row's coefficients, from the rows known at its cut-off. Recent ones weigh most.

    This is a Kalman filter in information form that takes a day at a time. A row that the
    coefficients of its day missed by far counts for less, as under a Huber loss.
    """
    variances, drifts = np.array(priors).T
    width, keep, drifting = len(priors), 0.5 ** (1 / half_life), np.flatnonzero(drifts)
    penalty, steadiness = np.diag(1 / variances), np.diag(1 / drifts[drifting])
    information = np.zeros((width, width + 1))  # X'X, and then X'y
    out, slopes = np.empty((len(rounds.news), width)), np.zeros(width)
    rows, is_known = np.column_stack([inputs, target]), ~np.isnan(target)
    usual, count = 0.0, 0
    for day, news in enumerate(rounds.news):
        if len(some := rows[news[(news >= 0) & is_known[news]]]):
            if len(drifting):
                own = information[drifting]
                information -= own[:, :-1].T @ lapack.dposv(own[:, drifting] + steadiness, own)[1]
            misses = np.abs(some[:, -1] - some[:, :-1] @ slopes)
            count += 1
            usual += (misses.mean() - usual) / min(count, _ERROR_DAYS)
            weights = 1 / per_day / np.maximum(misses / (_HUBER * usual + 1e-100), 1)
            information = keep * information + (some[:, :-1].T * weights) @ some
            slopes = lapack.dposv(information[:, :-1] + penalty, information[:, -1])[1]
        out[day] = slopes
    return out[rounds.of_row]
