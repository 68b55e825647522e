"""Cubic spline bases, stored as polynomial pieces and rotated so that their penalty is diagonal."""

from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.compiled import kernel

BASES = ("cr", "cc", "ps", "cp")
CYCLIC = ("cc", "cp")

# The four uniform cubic B-splines that are alive on [0, 1], by power of u.
_B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


@dataclass(frozen=True)
class Spline:
    """A basis whose first function is constant. Beyond its ends it is periodic or a line."""

    breaks: Floats
    pieces: Floats  # (interval, power, function), in u from 0 to 1 across the interval
    roughness: Floats  # the diagonal of the penalty
    cyclic: bool

    def __call__(self, x: Floats) -> Floats:
        """(function, point)."""
        return _evaluate(np.ascontiguousarray(x), self.breaks, self.pieces, self.cyclic)


def place_breaks(x: Floats, basis: str, size: int, ends: tuple[float, float] | None) -> Floats:
    """Where the pieces join: at quantiles of the distinct values (cr, cc) or evenly (ps, cp)."""
    distinct = np.unique(x if ends is None else np.append(x, ends))
    low, high = distinct[0], distinct[-1]
    if basis == "cp":
        return np.linspace(low, high, size + 1)
    if basis == "ps":
        margin = (high - low) / 1000
        return np.linspace(low - margin, high + margin, size - 2)
    ranks = np.linspace(0, len(distinct) - 1, min(size, max(len(distinct), 4)))
    return np.asarray(np.interp(ranks, np.arange(len(distinct)), distinct))


def make_spline(basis: str, breaks: Floats) -> Spline:
    cyclic = basis in CYCLIC
    build = _interpolating if basis in ("cr", "cc") else _penalised_b_splines
    pieces, penalty = build(breaks, cyclic)
    size = len(penalty)
    # Pushing the constant below zero makes it the first eigenvector, apart from the straight line.
    roughness, rotation = np.linalg.eigh(penalty / np.abs(penalty).max() - 1 / size)
    roughness[: 1 if cyclic else 2] = 0
    # A fixed sign lets saved coefficients outlive a change of LAPACK.
    rotation *= np.sign(np.sqrt(np.arange(1, size + 1)) @ rotation)
    return Spline(breaks, np.ascontiguousarray(pieces @ rotation), roughness, cyclic)


def _interpolating(knots: Floats, cyclic: bool) -> tuple[Floats, Floats]:
    """Splines given by their values at the knots, penalised by the integral of f''^2."""
    widths = np.diff(knots) / (knots[-1] - knots[0])
    size = len(widths) if cyclic else len(knots)
    left = np.eye(size)[np.arange(len(widths))]
    right = np.eye(size)[(np.arange(len(widths)) + 1) % size]
    width = widths[:, None]
    slope_jumps = -(right - left).T @ ((right - left) / width)
    overlap = left.T @ (width * (2 * left + right)) + right.T @ (width * (left + 2 * right))
    free = slice(None) if cyclic else slice(1, -1)
    curvature = np.zeros((size, size))
    curvature[free] = np.linalg.solve(overlap[free, free] / 6, slope_jumps[free])
    start, end = width**2 * (left @ curvature), width**2 * (right @ curvature)
    powers = [left, right - left - start / 3 - end / 6, start / 2, (end - start) / 6]
    return np.stack(powers, axis=1), slope_jumps.T @ curvature


def _penalised_b_splines(breaks: Floats, cyclic: bool) -> tuple[Floats, Floats]:
    """Evenly spaced B-splines, penalised by second differences of their coefficients."""
    count = len(breaks) - 1
    size = count if cyclic else count + 3
    identity = np.eye(size)
    pieces = _B_SPLINE @ identity[(np.arange(count)[:, None] + np.arange(4)) % size]
    differences = np.diff(np.vstack([identity, identity[:2]]) if cyclic else identity, 2, axis=0)
    return pieces, differences.T @ differences


@kernel(fastmath={"contract"})
def _evaluate(x: Floats, breaks: Floats, pieces: Floats, cyclic: bool) -> Floats:
    out = np.empty((pieces.shape[2], len(x)))
    low, high = breaks[0], breaks[-1]
    at = 0
    for i in range(len(x)):
        value = x[i]
        if cyclic and not low <= value <= high:
            value = low + (value - low) % (high - low)
        while at > 0 and value < breaks[at]:
            at -= 1
        while at < len(pieces) - 1 and value >= breaks[at + 1]:
            at += 1
        u = (value - breaks[at]) / (breaks[at + 1] - breaks[at])
        inside = min(max(u, 0.0), 1.0)
        square = inside * (2 * u - inside)
        cube = inside * inside * (3 * u - 2 * inside)
        for j in range(len(out)):
            out[j, i] = (
                pieces[at, 0, j]
                + u * pieces[at, 1, j]
                + square * pieces[at, 2, j]
                + cube * pieces[at, 3, j]
            )
    return out
