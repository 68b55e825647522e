"""A small neural network with one output, and its optimiser, AdamW.

scikit-learn's has no offsets and no Huber loss, takes longer to import than this takes to train on
a small table, and holds the GIL between its many small steps.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.core.compiled import kernel

Loss = Literal["logistic", "huber"]

_ROWS_AT_ONCE = 256  # when predicting: their activations stay in the fastest cache
_MOMENTUM_GAIN = 0.1  # 1 - β₁ of Adam
_VARIANCE_GAIN = 0.01  # 1 - β₂: a short memory, for runs of a few hundred steps
_TINY = 1e-12  # keeps the sums of dead units out of the subnormal floats, which are slow
_LARGEST_LOG_ODDS = 20


class Shape(NamedTuple):
    """The number of inputs, and the units in each of the two hidden layers."""

    inputs: int
    wide: int
    narrow: int

    @property
    def size(self) -> int:
        return self.inputs * self.wide + self.wide * self.narrow + 2 * self.narrow + self.inputs


class Layers(NamedTuple):
    """Views of one flat vector, in its order, so that the optimiser moves every weight at once."""

    first: Floats  # (inputs, wide)
    second: Floats  # (wide, narrow)
    second_bias: Floats
    last: Floats
    direct: Floats  # from the inputs straight to the output


@dataclass(frozen=True, eq=False)
class Network:
    """Two rectified hidden layers and a linear path. One input must be constant: it is the bias."""

    shape: Shape
    weights: Singles  # laid out as `Layers`
    variance: Singles  # Adam's running mean of squared gradients, kept for later training
    steps: int = 0

    @classmethod
    def initial(cls, shape: Shape, rng: np.random.Generator, output_scale: float) -> Self:
        """A random network. A small `output_scale` starts its output near 0."""
        weights = np.zeros(shape.size, np.float32)
        layers = _layers(weights, shape)
        layers.first[:] = rng.normal(0, shape.inputs**-0.5, layers.first.shape)
        layers.second[:] = rng.normal(0, shape.wide**-0.5, layers.second.shape)
        layers.last[:] = rng.normal(0, output_scale * shape.narrow**-0.5, shape.narrow)
        return cls(shape, weights, np.zeros_like(weights))

    def predict(self, inputs: Floats) -> Singles:
        """The output for each row."""
        output = np.empty(len(inputs), np.float32)
        _predict(self.weights, self.shape, self._checked(inputs), output)
        return output

    def trained(
        self,
        inputs: Floats,
        target: Floats,
        batches: Ints,
        rates: Floats,
        weight_decay: float,
        loss: Loss,
        offset: Floats | None = None,
    ) -> Self:
        """The network after one step for each row of `batches`, which lists rows of `inputs`.

        `rates` has each step's learning rate, and `offset` is added to each row's output. The
        Huber loss is the squared error up to an error of a half, and linear beyond. Momentum
        starts from 0 at each call and is not corrected for that, which makes the first steps on
        new data gentle.
        """
        weights, variance = self.weights.copy(), self.variance.copy()
        _train(
            weights,
            variance,
            self.shape,
            self.steps,
            self._checked(inputs),
            np.ascontiguousarray(target, np.float32),
            np.zeros(len(target), np.float32) if offset is None else offset.astype(np.float32),
            np.ascontiguousarray(batches, np.int64),
            np.ascontiguousarray(rates, np.float64),
            float(weight_decay),
            loss == "logistic",
        )
        return replace(self, weights=weights, variance=variance, steps=self.steps + len(batches))

    def _checked(self, inputs: Floats) -> Singles:
        # The kernels check no index, and a network may come from a file.
        if inputs.shape[1] != self.shape.inputs or self.weights.shape != (self.shape.size,):
            raise ValueError("the network's weights don't fit its inputs")
        return np.ascontiguousarray(inputs, np.float32)


@kernel
def _layers(flat: Floats, shape: Shape) -> Layers:
    inputs, wide, narrow = shape
    second_at = inputs * wide
    bias_at = second_at + wide * narrow
    return Layers(
        flat[:second_at].reshape(inputs, wide),
        flat[second_at:bias_at].reshape(wide, narrow),
        flat[bias_at : bias_at + narrow],
        flat[bias_at + narrow : bias_at + 2 * narrow],
        flat[bias_at + 2 * narrow :],
    )


@kernel(fastmath=True)
def _forward(net: Layers, inputs: Floats, first: Floats, second: Floats, output: Floats) -> None:
    """Fill in both layers' activations and the output."""
    np.dot(inputs, net.first, first)
    units = first.reshape(first.size)
    for at in range(len(units)):
        units[at] = max(units[at], np.float32(0))
    np.dot(first, net.second, second)
    for row in range(len(inputs)):
        total = np.float32(0)
        for unit in range(second.shape[1]):
            second[row, unit] = max(second[row, unit] + net.second_bias[unit], np.float32(0))
            total += second[row, unit] * net.last[unit]
        for column in range(inputs.shape[1]):
            total += inputs[row, column] * net.direct[column]
        output[row] = total


@kernel(fastmath=True)
def _predict(weights: Floats, shape: Shape, inputs: Floats, output: Floats) -> None:
    net = _layers(weights, shape)
    first = np.empty((_ROWS_AT_ONCE, shape.wide), np.float32)
    second = np.empty((_ROWS_AT_ONCE, shape.narrow), np.float32)
    for start in range(0, len(inputs), _ROWS_AT_ONCE):
        size = min(_ROWS_AT_ONCE, len(inputs) - start)
        rows = slice(start, start + size)
        _forward(net, inputs[rows], first[:size], second[:size], output[rows])


@kernel(fastmath=True)
def _train(
    weights: Floats, variance: Floats, shape: Shape, steps_before: int, inputs: Floats,
    target: Floats, offset: Floats, batches: Ints, rates: Floats, decay: float, logistic: bool,
) -> None:  # fmt: skip
    steps, size = batches.shape
    gradient, momentum = np.zeros_like(weights), np.zeros_like(weights)
    net, slopes = _layers(weights, shape), _layers(gradient, shape)
    batch, output = np.empty((size, shape.inputs), np.float32), np.empty(size, np.float32)
    first = np.empty((size, shape.wide), np.float32)
    first_error = np.empty((size, shape.wide), np.float32)
    second = np.empty((size, shape.narrow), np.float32)
    second_error = np.empty((size, shape.narrow), np.float32)
    zero, tiny = np.float32(0), np.float32(_TINY)
    for step in range(steps):
        for row in range(size):
            source, copy = inputs[batches[step, row]], batch[row]
            for column in range(len(copy)):
                copy[column] = source[column]
        _forward(net, batch, first, second, output)
        gradient[net.first.size + net.second.size :] = 0
        for row in range(size):
            at = batches[step, row]
            error = np.float32(_loss_slope(output[row] + offset[at], target[at], logistic) / size)
            for column in range(shape.inputs):
                slopes.direct[column] += error * batch[row, column]
            for unit in range(shape.narrow):
                slopes.last[unit] += error * second[row, unit]
                second_error[row, unit] = error * net.last[unit] if second[row, unit] > 0 else zero
                slopes.second_bias[unit] += second_error[row, unit]
        np.dot(first.T, second_error, slopes.second)
        np.dot(second_error, net.second.T, first_error)
        units, errors = first.reshape(first.size), first_error.reshape(first.size)
        for at in range(len(units)):
            errors[at] = errors[at] if units[at] > 0 else zero
        np.dot(batch.T, first_error, slopes.first)
        rate = np.float32(rates[step])
        kept = np.float32(1 - rate * decay)
        unbias = np.float32(1 / (1 - (1 - _VARIANCE_GAIN) ** (steps_before + step + 1)))
        for at in range(len(weights)):
            slope = gradient[at]
            momentum[at] += np.float32(_MOMENTUM_GAIN) * (slope + tiny - momentum[at])
            variance[at] += np.float32(_VARIANCE_GAIN) * (slope * slope + tiny - variance[at])
            weights[at] = kept * weights[at] - rate * momentum[at] / np.sqrt(variance[at] * unbias)


@kernel(fastmath=True)
def _loss_slope(output: float, target: float, logistic: bool) -> float:
    if logistic:
        log_odds = min(max(output, -_LARGEST_LOG_ODDS), _LARGEST_LOG_ODDS)
        return 1 / (1 + math.exp(-log_odds)) - target
    return min(max(2.0 * (output - target), -1.0), 1.0)
