"""Random draws inside compiled steps. A stream is one 64-bit counter, so it stores like any array.

Normals come from a ziggurat, and gammas from Marsaglia and Tsang's squeeze.
"""

import math

import numpy as np
from numpy.typing import NDArray

from halfseen.bandits.dispatch import Choice, is_open
from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import routine
from halfseen.core.random import INCREMENT, mix

Stream = NDArray[np.uint64]

_LAYERS = 256  # a power of two, so that a draw's low bits name its layer
# Marsaglia and Tsang's two constants, at which that many layers of equal area cover the density.
_TAIL_START = 3.6541528853610088
_LAYER_AREA = 0.00492867323399


def _ziggurat() -> Floats:
    edges = [_LAYER_AREA / math.exp(-0.5 * _TAIL_START**2), _TAIL_START]
    for _ in range(_LAYERS - 2):
        height = _LAYER_AREA / edges[-1] + math.exp(-0.5 * edges[-1] ** 2)
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat()
_HEIGHTS = np.exp(-0.5 * _EDGES**2)


def new_stream() -> Stream:
    return np.zeros(1, np.uint64)


@routine
def _bits(stream: Stream) -> np.uint64:
    stream[0] += INCREMENT
    return mix(stream[0])


@routine
def uniform(stream: Stream) -> float:
    """Strictly between 0 and 1."""
    return (float(np.int64(_bits(stream) >> np.uint64(12))) + 0.5) * 2.0**-52


@routine
def below(stream: Stream, n: int) -> int:
    return int(uniform(stream) * n)


@routine
def normal(stream: Stream) -> float:
    while True:
        bits = np.int64(_bits(stream))
        layer = bits & (_LAYERS - 1)
        x: float = (bits >> 11) * 2.0**-52 * _EDGES[layer]
        if abs(x) < _EDGES[layer + 1]:
            return x
        if layer == 0:
            while True:
                excess = -math.log(uniform(stream)) / _TAIL_START
                if -2 * math.log(uniform(stream)) > excess * excess:
                    return math.copysign(_TAIL_START + excess, x)
        height = _HEIGHTS[layer] + uniform(stream) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-0.5 * x * x):
            return x


@routine
def gamma(stream: Stream, shape: float) -> float:
    boost = 1.0
    if shape < 1:
        boost = uniform(stream) ** (1 / shape)
        shape += 1
    centre = shape - 1 / 3
    width = 1 / math.sqrt(9 * centre)
    while True:
        x = normal(stream)
        root = 1 + width * x
        if root <= 0:
            continue
        cube, square, u = root * root * root, x * x, uniform(stream)
        # The chance of rejection is under x⁴ / (108 centre root): most draws need no logarithm.
        if (1 - u) * 108 * centre * min(root, 1.0) > square * square or (
            math.log(u) < 0.5 * square + centre * (1 - cube + math.log(cube))
        ):
            return boost * centre * cube


@routine
def poisson(stream: Stream, mean: float) -> float:
    """By inversion, outwards from the mode."""
    if mean <= 0:
        return 0.0
    low = high = float(math.floor(mean))
    falling = rising = math.exp(low * math.log(mean) - mean - math.lgamma(low + 1))
    left = uniform(stream) - rising
    while left > 0 and rising > 1e-300:
        if low > 0:
            falling *= low / mean
            low -= 1
            left -= falling
            if left <= 0:
                return low
        high += 1
        rising *= mean / high
        left -= rising
    return high if left <= 0 else float(math.floor(mean))


@routine
def highest(stream: Stream, scores: Floats, available: Mask, slack: float) -> Choice:
    """An available arm at random among those within `slack` of the top score."""
    top, second, best = -np.inf, -np.inf, 0
    for arm in range(len(scores)):
        score = scores[arm] if is_open(available, arm) else -np.inf
        best = arm if score > top else best
        top, second = max(top, score), max(second, min(top, score))
    if second < top - slack:
        return best, 1.0
    ties = 0
    for arm in range(len(scores)):
        if is_open(available, arm) and scores[arm] >= top - slack:
            ties += 1
    skip = below(stream, ties)
    for arm in range(len(scores)):
        if is_open(available, arm) and scores[arm] >= top - slack:
            if skip == 0:
                return arm, 1 / ties
            skip -= 1
    return best, 1.0


@routine
def weighted(stream: Stream, weights: Floats, n: int, total: float) -> Choice:
    """One of the first n places, in proportion to its weight."""
    left, place = uniform(stream) * total, 0
    for candidate in range(n):
        if weights[candidate] > 0:
            place = candidate
            left -= weights[candidate]
            if left <= 0:
                break
    return place, weights[place] / total
