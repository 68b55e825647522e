"""A small neural network for log odds, trained on rows that carry an offset.

scikit-learn's has no offsets, takes longer to import than this takes to train on a small network,
and holds the GIL between its many small steps.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel

BATCH, WIDE, NARROW = 256, 64, 16


class Layers(NamedTuple):
    """Views of one flat vector. The last input is always 1, and serves as the first bias."""

    first: Floats
    second: Floats
    second_bias: Floats
    last: Floats
    direct: Floats  # from the inputs straight to the output


@kernel
def _layers(flat: Floats, inputs: int) -> Layers:
    a, b = inputs * WIDE, inputs * WIDE + WIDE * NARROW
    return Layers(
        flat[:a].reshape(inputs, WIDE),
        flat[a:b].reshape(WIDE, NARROW),
        flat[b : b + NARROW],
        flat[b + NARROW : b + 2 * NARROW],
        flat[b + 2 * NARROW :],
    )


@kernel(fastmath=True)
def _forward(net: Layers, x: Floats, first: Floats, second: Floats, out: Floats) -> None:
    np.dot(x, net.first, first)
    for row in range(len(x)):
        for unit in range(WIDE):
            first[row, unit] = max(first[row, unit], np.float32(0))
    np.dot(first, net.second, second)
    for row in range(len(x)):
        total = np.float32(0)
        for unit in range(NARROW):
            second[row, unit] = max(second[row, unit] + net.second_bias[unit], np.float32(0))
            total += second[row, unit] * net.last[unit]
        for column in range(x.shape[1]):
            total += x[row, column] * net.direct[column]
        out[row] = total


@kernel(fastmath=True)
def predict(flats: Floats, x: Floats, out: Floats) -> None:
    """The mean output of several networks, one in each row of `flats`."""
    first, second = np.empty((BATCH, WIDE), np.float32), np.empty((BATCH, NARROW), np.float32)
    one = np.empty(BATCH, np.float32)
    for start in range(0, len(x), BATCH):
        size = min(BATCH, len(x) - start)
        for member in range(len(flats)):
            net = _layers(flats[member], x.shape[1])
            _forward(net, x[start : start + size], first[:size], second[:size], one)
            for row in range(size):
                out[start + row] += one[row] / len(flats)


def initial(inputs: int, rng: np.random.Generator) -> Floats:
    flat = np.zeros(inputs * WIDE + WIDE * NARROW + 2 * NARROW + inputs, np.float32)
    net = _layers(flat, inputs)
    net.first[:] = rng.normal(0, inputs**-0.5, net.first.shape)
    net.second[:] = rng.normal(0, WIDE**-0.5, net.second.shape)
    net.last[:] = rng.normal(0, 0.3 * NARROW**-0.5, NARROW)
    return flat


@kernel(fastmath=True)
def train(
    flat: Floats, x: Floats, y: Floats, offset: Floats, batches: Ints,
    rate: float, decay: float,
) -> None:  # fmt: skip
    """AdamW on the log loss, one step for each row of `batches`, with a rate that falls to 0."""
    (steps, size), inputs = batches.shape, x.shape[1]
    slope, mean, square = np.zeros_like(flat), np.zeros_like(flat), np.zeros_like(flat)
    net, grad = _layers(flat, inputs), _layers(slope, inputs)
    some, out = np.empty((size, inputs), np.float32), np.empty(size, np.float32)
    first, first_error = np.empty((size, WIDE), np.float32), np.empty((size, WIDE), np.float32)
    second = np.empty((size, NARROW), np.float32)
    for step in range(steps):
        for row in range(size):
            for column in range(inputs):
                some[row, column] = x[batches[step, row], column]
        _forward(net, some, first, second, out)
        slope[inputs * WIDE + WIDE * NARROW :] = 0
        for row in range(size):
            at = batches[step, row]
            log_odds = min(max(out[row] + offset[at], -20), 20)
            error = np.float32((1 / (1 + math.exp(-log_odds)) - y[at]) / size)
            for column in range(inputs):
                grad.direct[column] += error * some[row, column]
            for unit in range(NARROW):
                grad.last[unit] += error * second[row, unit]
                second[row, unit] = error * net.last[unit] * (second[row, unit] > 0)
                grad.second_bias[unit] += second[row, unit]
        np.dot(first.T, second, grad.second)
        np.dot(second, net.second.T, first_error)
        for row in range(size):
            for unit in range(WIDE):
                first_error[row, unit] *= first[row, unit] > 0
        np.dot(some.T, first_error, grad.first)
        now = np.float32(rate * min((step + 1) / 20, 1 - step / steps))
        keep, unbias = np.float32(1 - now * decay), np.float32(1 / (1 - 0.99 ** (step + 1)))
        tiny = np.float32(1e-12)  # also keeps dead units' sums from becoming slow denormals
        for at in range(len(flat)):
            mean[at] += np.float32(0.1) * (slope[at] + tiny - mean[at])
            square[at] += np.float32(0.01) * (slope[at] * slope[at] + tiny - square[at])
            flat[at] = keep * flat[at] - now * mean[at] / np.sqrt(square[at] * unbias)
