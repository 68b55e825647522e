"""A regression on the last weeks alone, which shares its effects among all times of day.

It owes nothing to the baselines. They fit each time of day apart and on years of history, which
serves poorly when the history is short, wind and sun make the load, or habits have changed.
"""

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
_SHAPE_HALF_LIFE_DAYS = 13
_MEMORY_HALF_LIFE_DAYS = 90
_SHAPE_PENALTY = 0.2  # in days' worth of rows, as is the next
_MEMORY_PENALTY = 1.5
_HARMONICS = 6  # of the day's shape; each kind of day departs from it with fewer
_ERROR_DAYS = 7  # over which the usual error is measured
_UNPENALISED = 100.0  # the size of a constant column that the penalty should spare
_HUBER = 0.7  # mean errors, beyond which a row counts for less


def recent_regression(zone: Zone, baseline: Baseline, since: int, first: int, stop: int) -> Floats:
    """Forecasts from `first` to `stop`, on the baseline's scale, in a season that began at `since`.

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

    observed = _shape(zone, zone.observed_columns, rows, past)
    expected = _shape(zone, zone.columns, rows, past) if zone.has_forecasts else observed
    per_day = timing.axis.per_day
    slopes = _daily_ridge(observed, load, rounds, _SHAPE_HALF_LIFE_DAYS, _SHAPE_PENALTY * per_day)
    level = np.einsum("rc,rc->r", expected, slopes)
    residual = np.full(stop, np.nan)
    residual[rows] = load - np.einsum("rc,rc->r", observed, slopes)
    residual[: timing.day_starts[days[min(_WARM_UP_DAYS, len(days) - 1)]]] = np.nan

    lags = timing.lags(rows)
    memory = remember(residual, zone, rows, lags)
    signals = np.column_stack([memory.anchor, *memory.deviations().values()])
    error = np.where(np.isnan(residual[rows]), np.nan, load - level)
    slopes = _daily_ridge(signals, error, rounds, _MEMORY_HALF_LIFE_DAYS, _MEMORY_PENALTY * per_day)
    found = level + np.einsum("rc,rc->r", signals, slopes)
    return np.asarray(centre + baseline.unit * found[first - start :])


def _shape(zone: Zone, columns: Columns, rows: Ints, past: Ints) -> Floats:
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
        _UNPENALISED * waves[:1],
        3 * waves[1:],
        through_the_day(is_rest, 4),
        through_the_day(is_rest * after_rest, 3),
        through_the_day((1 - is_rest) * after_rest, 2),
        through_the_day((1 - is_rest) * last_workday, 2),
        through_the_day(calendar["holiday"][rows], 2),
    ]
    inputs = dict.fromkeys(zone.covariates, 6)
    if zone.temperature:
        inputs |= {"temp_s85": 4, "temp_s99": 2}
    for name, pieces in inputs.items():
        known, values = zone.observed_columns[name][past], columns[name][rows]
        if not (spread := known.std()):
            continue
        knots = np.unique(np.quantile(known, np.linspace(0, 1, pieces + 1)))
        low, high = knots[:-1].copy(), knots[1:].copy()
        if name not in zone.covariates:
            low[0], high[-1] = -np.inf, np.inf  # heating and cooling go on; a turbine does not
        bent = values.clip(low[:, None], high[:, None]) - known.mean()
        parts += [bent / spread, through_the_day((values - known.mean()) / spread, 2)[1:]]
    return np.ascontiguousarray(np.vstack(parts).T)


def _daily_ridge(
    inputs: Floats, target: Floats, rounds: Rounds, half_life: float, penalty: float
) -> Floats:
    """Each row's coefficients, from the rows known at its cut-off. Recent ones weigh most.

    A row that the coefficients of its day missed by far counts for less, as under a Huber loss.
    """
    width, keep = inputs.shape[1], 0.5 ** (1 / half_life)
    gram, cross, ridge = np.zeros((width, width)), np.zeros(width), penalty * np.eye(width)
    out, slopes = np.empty((len(rounds.news), width)), np.zeros(width)
    usual, count = 0.0, 0
    for day, news in enumerate(rounds.news):
        if len(news := news[(news >= 0) & ~np.isnan(target[news])]):
            some, outcomes = inputs[news], target[news]
            misses = np.abs(outcomes - some @ slopes)
            count += 1
            usual += (misses.mean() - usual) / min(count, _ERROR_DAYS)
            weighted = some.T / np.maximum(misses / (_HUBER * usual + 1e-100), 1)
            gram, cross = keep * gram + weighted @ some, keep * cross + weighted @ outcomes
            slopes = lapack.dposv(gram + ridge, cross)[1]
        out[day] = slopes
    return out[rounds.of_row]
