"""Each zone's temperature as a weighted mean of weather stations, learnt from its loads."""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.calendar import seasons
from halfseen.forecast.series.filters import smoothed

_SLOTS = 8  # times of day that are looked at
_MOST_DAYS = 1100
_MEMORY_HOURS = (3, 24)  # of the smoothed temperatures that the load answers to
_DAILY_CORRELATION = 0.5  # of the errors, as in the additive models
_ROUNDS = 4
_PULL_TO_EQUAL = 0.002  # a share of the stations' differences, which settles near ties


def completed(stations: Floats, per_day: int) -> Floats:
    """(station, time), with a station's gap filled by the others and its usual offset from them."""
    known = ~np.isnan(stations)
    if known.all() or len(stations) == 1:
        return stations
    counts = np.where(known.any(axis=0), known.sum(axis=0), np.nan)
    mean = np.nansum(stations, axis=0) / counts
    offsets = np.where(known.all(axis=0), stations - mean, np.nan)
    offsets = np.nan_to_num([smoothed(row, 0.9, per_day) for row in offsets])
    return np.where(known, stations, np.nansum(stations - offsets, axis=0) / counts + offsets)


def station_weights(load: Floats, stations: Floats, axis: Axis) -> Floats:
    """The convex weights under which a small model of the load fits best, by Gauss-Newton.

    `load` stops at the first forecast's cut-off.
    """
    from scipy.optimize import nnls

    count, size = len(stations), len(load)
    weights = np.full(count, 1 / count)
    stations = stations[:, :size]
    usable = ~np.isnan(load + stations[0])
    usable[: max(size - _MOST_DAYS * axis.per_day, 0)] = False
    slots = [rows[rows < size] for rows in axis.slots[:: -(-axis.per_day // _SLOTS)]]
    groups = [rows[usable[rows]] for rows in slots if usable[rows].sum() > 7]
    if count == 1 or not groups:
        return weights
    keeps = [np.exp(-axis.step / 3600 / hours) for hours in _MEMORY_HOURS]
    felt = np.array([[smoothed(row, keep, 1) for row in stations] for keep in keeps])
    calendar = seasons(axis)
    for _ in range(_ROUNDS):
        parts = [_linearised(load[r], felt[..., r], weights, calendar, r) for r in groups]
        slopes, residuals = (np.concatenate(part) for part in zip(*parts, strict=True))
        # Moving weight among stations changes the fit by slopes @ (new weights - old ones).
        slopes = slopes - (slopes @ weights)[:, None]
        if not (norm := np.linalg.norm(slopes)):
            break
        pull = np.sqrt(_PULL_TO_EQUAL) * np.eye(count)
        adding_up = np.full((1, count), 100.0)
        system = np.vstack([slopes / norm, pull, adding_up])
        weights = nnls(system, np.concatenate([residuals / norm, pull.mean(axis=1), [100.0]]))[0]
        weights /= weights.sum()
    return weights


def _linearised(
    load: Floats, felt: Floats, weights: Floats, calendar: dict[str, Floats], rows: Ints
) -> tuple[Floats, Floats]:
    """At one time of day: each station's effect on the fitted load, and the fit's residuals."""
    mixes = weights @ felt
    year, has_seasons = 2 * np.pi * calendar["toy"][rows], len(rows) > 365
    columns = [np.ones(len(rows)), calendar["weekday"][rows] == 5, calendar["weekday"][rows] == 6]
    if has_seasons:
        columns += [wave(k * year) for k in (1, 2, 3) for wave in (np.sin, np.cos)]
        columns.append(calendar["trend"][rows])
    first_hinge = len(columns)
    levels = [0, 0.15, 0.35, 0.5, 0.65, 0.85] if len(rows) > 100 else [0, 0.5]
    hinges = np.array([mix - np.quantile(mix, levels)[:, None] for mix in mixes])
    design = _whitened(np.column_stack([*columns, *hinges.clip(0).reshape(-1, len(rows))]))
    inverse = np.linalg.pinv(design, rtol=1e-8)
    coefficients = inverse @ _whitened(load)
    bends = coefficients[first_hinge:].reshape(len(mixes), -1)
    sensitivities = np.einsum("mk,mkr->mr", bends, hinges >= 0)
    slopes = _whitened(np.einsum("mr,msr->rs", sensitivities, felt))
    return slopes - design @ (inverse @ slopes), _whitened(load) - design @ coefficients


def _whitened(values: Floats) -> Floats:
    return values[1:] - _DAILY_CORRELATION * values[:-1]
