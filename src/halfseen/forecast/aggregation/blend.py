"""Weights that minimise the recent error of the mix, renewed every day."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.forecast.series.timing import Timing

# The mix's errors are remembered twice: for days, to follow a change, and for months.
_HALF_LIVES = np.array([2.0, 100.0])
_SHARES = np.array([1.0, 0.15])
_PULL_TO_PRIOR = 10.0  # in days of errors
_TILT = 12  # an expert whose error is a tenth larger gets a third of the share
_RECORD_HALF_LIFE_DAYS = 20
_RECORD_PRIOR_DAYS = 10  # after which half of the tilt applies
_LEAST_SHARE = 0.002  # so that no expert is ever shut out


class Rounds(NamedTuple):
    """When the weights are renewed. Positions count from the first row that is blended."""

    news: Ints  # (round, place): the positions whose errors each round is first to know, then -1
    of_row: Ints  # the round that weighs each position


def daily_rounds(timing: Timing, origin: int, stop: int | None = None) -> Rounds:
    of_row = timing.day_index[origin:stop] - timing.day_index[origin]
    starts = np.searchsorted(of_row, np.arange(of_row[-1] + 1))
    stops = (timing.latest[origin + starts] + 1 - origin).clip(0)
    news = np.append(0, stops[:-1])[:, None] + np.arange(np.diff(stops, prepend=0).max(initial=1))
    return Rounds(np.where(news < stops[:, None], news, -1), of_row)


def blend_weights(experts: Floats, actual: Floats, prior: Floats, rounds: Rounds) -> Floats:
    """(zone, time, expert) weights. Each zone learns half from its own errors, half from all."""
    errors = np.pad(experts - actual[..., None], [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
    errors = errors[:, rounds.news]
    known = ~np.isnan(errors[..., 0])
    errors = np.where(known[..., None], errors, 0.0)
    rows = known.sum(axis=2)
    sizes = np.abs(errors @ prior)
    usual = np.cumsum(sizes.sum(axis=2), axis=1) / np.maximum(np.cumsum(rows, axis=1), 1) + 1e-100
    # Dividing each squared error by its size makes the loss an absolute one.
    scale = np.maximum(sizes, usual[..., None] / 2) * (usual * np.maximum(rows, 1))[..., None]
    errors = (errors / np.sqrt(scale)[..., None]).clip(-1e3, 1e3)
    products = errors.swapaxes(2, 3) @ errors
    products = (products + products.mean(axis=0)) / 2
    daily = _minimise(
        products,
        rows,
        _earned(prior, np.abs(errors).sum(axis=2)),
        0.5 ** (1 / _HALF_LIVES),
        _SHARES,
    )
    return daily[:, rounds.of_row]


def _earned(prior: Floats, sizes: Floats) -> Floats:
    """(zone, day, expert): the prior, tilted towards the experts whose own errors have been small.

    Such shares are far steadier than the weights that minimise the mix's error.
    """
    keep = 0.5 ** (1 / _RECORD_HALF_LIFE_DAYS)
    news = np.dstack([(sizes + sizes.mean(axis=0)) / 2, sizes.any(axis=2)])
    for day in range(1, news.shape[1]):
        news[:, day] += keep * news[:, day - 1]
    totals, days = news[..., :-1] + 1e-100, news[..., -1:]
    ratios = totals / totals.min(axis=2, keepdims=True)
    shares = prior * ratios.clip(None, 10) ** (-_TILT * days / (days + _RECORD_PRIOR_DAYS))
    return np.asarray((shares / shares.sum(axis=2, keepdims=True)).clip(_LEAST_SHARE))


@kernel
def _minimise(products: Floats, rows: Ints, prior: Floats, keep: Floats, shares: Floats) -> Floats:
    zones, days, count, _ = products.shape
    out, cost = np.empty((zones, days, count)), np.empty((count, count))
    for zone in range(zones):
        memory, weights = np.zeros((len(keep), count, count)), np.full(count, 1 / count)
        for day in range(days):
            for i in range(count):
                for j in range(count):
                    cost[i, j] = _PULL_TO_PRIOR / (count * prior[zone, day, i]) if i == j else 0.0
                    for m in range(len(keep)):
                        if rows[zone, day]:
                            memory[m, i, j] = keep[m] * memory[m, i, j] + products[zone, day, i, j]
                        cost[i, j] += shares[m] * memory[m, i, j]
            # Move weight between pairs of experts until no move helps.
            for _ in range(100):
                moved = 0.0
                for i in range(count):
                    for j in range(i):
                        slope = 0.0
                        for k in range(count):
                            slope += (cost[i, k] - cost[j, k]) * weights[k]
                        step = slope / (cost[i, i] + cost[j, j] - 2 * cost[i, j])
                        step = min(max(step, -weights[j]), weights[i])
                        weights[i] -= step
                        weights[j] += step
                        moved += abs(step)
                if moved < 1e-6:
                    break
            for i in range(count):
                out[zone, day, i] = weights[i]
    return out
