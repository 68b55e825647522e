"""Whether a node has too many links, given how uneven its network's degrees are anyway.

An ordinary node's degree is Poisson, with its group's typical mean times a factor of its own. The
factor's logarithm is a normal plus an exponential: even, log-normal and power-law degrees all fit.
"""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, log_ndtr, ndtr

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.outliers.groups import View
from halfseen.networks.outliers.nulls import PRICE, best_law, thinned

_STEP = 0.04  # between the logarithms on the grid
_FINE_STEP = 0.002  # between typical degrees that are tested as one
_GRID = _STEP * np.arange(-150, 201)  # logarithms of the factor
# The candidate laws, from even degrees to a power law with no mean.
_SPREADS = (0, 0.05, 0.08, 0.12, 0.16, 0.2, 0.25, 0.31, 0.38, 0.46, 0.55, 0.66, 0.8, 1, 1.25, 1.6)
_TAILS = (0, 0.15, 0.25, 0.37, 0.5, 0.7, 1)
# A law has both parts only if neither is over this many times the other. Past that it fits as
# the larger part alone does, and would never be worth its second parameter.
_MOST_LOPSIDED = 2.5
# Where a law's mean may lie, in its own standard deviations from the typical degree. That degree
# caps the large ones, so it is not exactly the mean.
_CENTRES = (-0.45, -0.3, -0.15, 0, 0.15, 0.3, 0.5)
_HUB = 1.5  # a hub's degree is at least this many times the typical one
_MOST_FITTED = 6000  # nodes
# Nodes are fitted as one if their typical degrees are this close, in logarithms, ...
_TYPICAL_STEP = 0.35
# ... and their degrees stray from those by the same amount, to this many Poisson deviations.
_STRAY_STEP = 0.3
_FINEST_STRAY = 0.02  # in logarithms; finer than any two laws differ
_FAR_STRAY = 0.5  # in logarithms; only wide laws reach further, so the steps grow from here
_SMALL_DEGREE = 6  # smaller degrees are never fitted as one
# Nearer the mean than this many deviations, the saddlepoint's correction is 0 / 0, and is left out.
_NEAR_THE_MEAN = 0.02


class Unevenness(NamedTuple):
    """log factor = shift + spread × normal + tail × exponential."""

    shift: Floats
    spread: Floats
    tail: Floats


def log_p_values(view: View, sides: list[Mask], trusted: Mask) -> tuple[Floats, bool]:
    """For each node's degree; and whether the `trusted` nodes' degrees are uneven."""
    labels, k = view.labels, len(view.rates)
    typical, known = view.typical
    others = np.maximum(view.sum_over_others(np.ones(len(labels))), 1)
    found, uneven = np.zeros(len(labels)), False
    for side in sides:
        fitted = side & view.member & trusted
        laws = fit_unevenness(view.degree[fitted], typical[fitted], labels[fitted], k)
        uneven |= bool(laws[0].spread[0] > 0 or laws[0].tail[0] > 0)
        at = np.flatnonzero(side & (view.degree > 0))
        # Nodes of one group with the same degree, and like typical ones, get the same p-value.
        # The three are packed into one key; the rounded logarithm fits in its last 20 bits.
        rounded = np.round(np.log(typical[at]) / _FINE_STEP).astype(np.int64) % 2**20
        keys = (view.degree[at].astype(np.int64) * k + labels[at]) * 2**20 + rounded
        alike = np.unique(keys, return_inverse=True)[1]
        tested = np.empty(alike.max(initial=-1) + 1, int)
        tested[alike] = at
        # A node must be odd by the network's law, and by its group's if that has its own.
        shared, own = np.array(laws)[:, :, labels[tested]]
        twice = np.flatnonzero((shared != own).any(axis=0))
        some = np.append(tested, tested[twice])
        shift, spread, tail = np.hstack([shared, own[:, twice]])
        # The typical degree is itself estimated, which widens the law.
        uncertainty = 1 / known[some] + (spread**2 + tail**2) / others[some]
        wider = Unevenness(shift, np.sqrt(spread**2 + uncertainty), tail)
        tails = log_tail(view.degree[some], typical[some], wider)
        tails[twice] = np.maximum(tails[twice], tails[len(tested) :])
        found[at] = tails[alike]
    return found, uneven


def fit_unevenness(
    degree: Floats, typical: Floats, labels: Ints, k: int
) -> tuple[Unevenness, Unevenness]:
    """The law for all these nodes, and for each group: its own if that fits clearly better."""
    laws = _laws()[0]
    some = thinned(np.flatnonzero(degree > 0), _MOST_FITTED)
    row, degree, typical = _pooled(degree[some], typical[some])
    tally = np.bincount(labels[some] * len(degree) + row, minlength=k * len(degree))
    # A hub's degree follows Pareto's law with index 1/2, which is wider than any candidate.
    ratio = degree / typical
    as_hub = np.where(ratio > _HUB, 0.5 * np.sqrt(_HUB / ratio) / degree, 0)
    prices = PRICE * np.count_nonzero([laws.spread, laws.tail], axis=0)
    best = best_law(tally.reshape(k, -1), _chances(degree, typical), as_hub, prices)
    # A group pays for a law of its own, and for its parameters. The shared law is paid for already.
    own_prices = prices + PRICE
    own_prices[best.law] = 0
    for_all, own = np.full(k, best.law), (best.by_group - own_prices).argmax(axis=1)
    return Unevenness(*(x[for_all] for x in laws)), Unevenness(*(x[own] for x in laws))


def _pooled(degree: Floats, typical: Floats) -> tuple[Ints, Floats, Floats]:
    """Each node's pool of like nodes, and each pool's mean degree and mean typical degree."""
    level = np.round(np.log(typical) / _TYPICAL_STEP)
    step = np.maximum(_STRAY_STEP * np.exp(-_TYPICAL_STEP * level / 2), _FINEST_STRAY)
    stray = np.round(_FAR_STRAY * np.arcsinh(np.log(degree / typical) / _FAR_STRAY) / step)
    keys = (level * 1000 + stray) * 10 + np.minimum(degree, _SMALL_DEGREE)  # each fits its digits
    pool = np.unique(keys, return_inverse=True)[1]
    # On the scale of roots, a Poisson law is nearly symmetric.
    means = ((np.bincount(pool, np.sqrt(x)) / np.bincount(pool)) ** 2 for x in (degree, typical))
    return pool, next(means), next(means)


def _chances(degree: Floats, typical: Floats) -> Floats:
    """Of each degree under each law. An edge list shows no node without a link, so one is given."""
    _, masses, any_link = _laws()
    # The Poisson chance at its own mean, and how it falls as the logarithm of the mean moves away.
    peak = (degree * np.log(degree) - degree - gammaln(degree + 1)).astype(np.float32)
    away = _GRID.astype(np.float32) + np.log(typical / degree).astype(np.float32)[:, None]
    log_chance = degree.astype(np.float32)[:, None] * (1 + away - np.exp(away)) + peak[:, None]
    # Smaller chances would give products too small for float32, which are slow to compute.
    chances = np.exp(np.maximum(log_chance, -50)) @ masses
    place = ((np.log(typical) - _GRID[0]) / _STEP).round().astype(int)
    return np.asarray(chances / any_link.take(place, axis=0, mode="clip"))


def log_tail(degree: Floats, typical: Floats, law: Unevenness) -> Floats:
    """log P(more than this degree, a tie counting half), for nodes with a link."""
    shapes = np.stack([degree, degree + 1, np.ones(len(degree))])
    reached, passed, linked = _beyond(shapes, typical, law)
    return np.asarray(np.minimum(np.logaddexp(reached, passed) - np.log(2) - linked, 0))


def _beyond(shape: Floats, typical: Floats, law: Unevenness) -> Floats:
    """log P(Gamma(shape) ≤ typical × factor), by Barndorff-Nielsen's saddlepoint formula.

    That is the chance of a degree of at least `shape`, since P(Poisson(m) ≥ d) = P(Gamma(d) ≤ m).
    Take X = log Gamma(shape) − spread × normal − tail × exponential, so that the event is
    X ≤ level. Its cumulant function is

        K(t) = log Γ(shape + t) − log Γ(shape) + spread² t² / 2 − log(1 + tail t).

    K has a pole below 0, and the saddlepoint t above that pole solves K′(t) = level.
    """
    level, variance, tail = np.log(typical) + law.shift, law.spread**2, law.tail
    pole = -np.minimum(shape, 1 / np.maximum(tail, 1e-30))
    distance = -pole
    for _ in range(60):  # Newton's method on the logarithm of the distance from the pole
        t = pole + distance
        tail_slope = tail / np.maximum(1 + tail * t, 1e-12)
        slope = digamma(shape + t) + variance * t - tail_slope - level
        curve = _trigamma(shape + t) + variance + tail_slope**2
        step = (slope / (curve * distance)).clip(-1, 1)
        if np.abs(step).max(initial=0) < 1e-6:
            break
        distance = (distance * np.exp(-step)).clip(1e-9, 1e9)
    cumulant = gammaln(shape + t) - gammaln(shape) + variance * t**2 / 2 - np.log1p(tail * t)
    root = np.sign(t) * np.sqrt(np.maximum(2 * (t * level - cumulant), 0))
    far = np.abs(root) > _NEAR_THE_MEAN
    root[far] += np.log(t[far] * np.sqrt(curve[far]) / root[far]) / root[far]
    return np.asarray(log_ndtr(root))


def _trigamma(x: Floats) -> Floats:
    """To 1e-4, by its asymptotic series. SciPy's polygamma is many times slower."""
    far = 1 / (x + 2)
    return 1 / x**2 + 1 / (x + 1) ** 2 + far * (1 + far * (1 / 2 + far * (1 / 6 - far**2 / 30)))


@cache
def _laws() -> tuple[Unevenness, Floats, Floats]:
    """Every candidate law; the mass that it puts on each cell of the grid; and its chance of at
    least one link, at a typical degree whose logarithm is each point of the grid.
    """
    rows = [(0.0, 0.0, 0.0)]
    for normal, exponential in itertools.product(_SPREADS, _TAILS):
        smaller, larger = sorted((normal, exponential))
        if larger and not 0 < _MOST_LOPSIDED * smaller < larger:
            deviation = math.hypot(normal, exponential)
            # A narrow law is nearly centred anyway. The exponential's mean is taken off.
            unit = deviation * min(1, 2 * deviation)
            rows += [(centre * unit - exponential, normal, exponential) for centre in _CENTRES]
    laws = Unevenness(*np.array(rows).T)
    edges = np.append(_GRID - _STEP / 2, np.inf)[:, None].clip(max=99) - laws.shift
    spread, tail = np.maximum(laws.spread, 1e-4), np.maximum(laws.tail, 1e-4)
    # The survival function of a normal plus an exponential: the normal's, and what the other adds.
    log_added = (spread / tail) ** 2 / 2 - edges / tail + log_ndtr(edges / spread - spread / tail)
    beyond = ndtr(-edges / spread) + np.where(laws.tail > 0, np.exp(log_added.clip(max=0)), 0)
    masses = -np.diff(beyond, axis=0)
    masses = np.where(masses > 1e-15, masses, 0).astype(np.float32)
    return laws, masses, -np.expm1(-np.exp(_GRID[:, None] + _GRID)).astype(np.float32) @ masses
