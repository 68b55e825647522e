"""A small neural network with one output, and its optimiser, AdamW.

scikit-learn's has no offsets and no Huber loss, takes longer to import than this takes to train on
a small table, and holds the GIL between its many small steps.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.lanes import (
    LANES,
    aligned,
    load,
    number,
    plus_scaled,
    prefetch,
    repeated,
    store,
    total,
    where_positive,
)

Loss = Literal["logistic", "huber"]

_ROWS_AT_ONCE = 64  # when predicting: their activations stay in the fastest cache
_ROWS_AHEAD = 8  # of a batch, which are being fetched from memory while one is copied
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
    direct: Floats  # (1, inputs): from the inputs straight to the output


class _Units(NamedTuple):
    """A value at each unit, for each of some rows."""

    first: Singles
    second: Singles
    output: Singles

    @classmethod
    def empty(cls, shape: Shape, rows: int) -> "_Units":
        return cls(*(aligned(rows, n) for n in (shape.wide, shape.narrow, 1)))


class _Batch(NamedTuple):
    inputs: Singles
    activations: _Units
    errors: _Units  # the slopes of the loss
    backward: Singles  # the second layer's weights, transposed


class _Adam(NamedTuple):
    weights: Singles
    gradient: Singles
    momentum: Singles
    variance: Singles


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
        units = _Units.empty(self.shape, _ROWS_AT_ONCE)
        _predict(_layers(self.weights, self.shape), self._checked(inputs), units, output)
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
        weights, variance = aligned(self.shape.size), self.variance.copy()
        inputs, weights[:] = self._checked(inputs), self.weights
        gradient, size = np.zeros_like(weights), batches.shape[1]
        _train(
            _Adam(weights, gradient, np.zeros_like(weights), variance),
            _layers(weights, self.shape),
            _layers(gradient, self.shape),
            _Batch(
                aligned(size, self.shape.inputs),
                _Units.empty(self.shape, size),
                _Units.empty(self.shape, size),
                aligned(self.shape.narrow, self.shape.wide),
            ),
            self.steps,
            inputs,
            np.ascontiguousarray(target, np.float32),
            np.zeros(len(target), np.float32) if offset is None else offset.astype(np.float32),
            np.ascontiguousarray(batches, np.int64),
            np.ascontiguousarray(rates, np.float64),
            float(weight_decay),
            loss == "logistic",
        )
        return replace(self, weights=weights, variance=variance, steps=self.steps + len(batches))

    def after(self, transform: Floats) -> Self:
        """The network that makes of `inputs` what this one makes of `inputs @ transform`."""
        weights = self.weights.copy()
        layers = _layers(weights, self.shape)
        layers.first[:], layers.direct[:] = transform @ layers.first, layers.direct @ transform.T
        return replace(self, weights=weights)

    def _checked(self, inputs: Floats) -> Singles:
        # The kernels check no index, and a network may come from a file.
        if inputs.shape[1] != self.shape.inputs or self.weights.shape != (self.shape.size,):
            raise ValueError("the network's weights don't fit its inputs")
        return np.ascontiguousarray(inputs, np.float32)


def _layers(flat: Floats, shape: Shape) -> Layers:
    inputs, wide, narrow = shape
    second_at = inputs * wide
    bias_at = second_at + wide * narrow
    return Layers(
        flat[:second_at].reshape(inputs, wide),
        flat[second_at:bias_at].reshape(wide, narrow),
        flat[bias_at : bias_at + narrow],
        flat[bias_at + narrow : bias_at + 2 * narrow],
        flat[None, bias_at + 2 * narrow :],
    )


@kernel(fastmath=True, **NO_HEAP)
def _multiply(left: Singles, transposed: bool, right: Singles, product: Singles) -> None:
    """product = left @ right, or left.T @ right. At these sizes BLAS takes twice as long."""
    (rows, width), last = product.shape, len(product) - 1
    row_step, step = (1, rows) if transposed else (len(right), 1)
    for top in range(0, rows, 8):  # eight sums at once keep the multipliers busy
        r1, r2, r3 = min(top + 1, last), min(top + 2, last), min(top + 3, last)
        r4, r5, r6 = min(top + 4, last), min(top + 5, last), min(top + 6, last)
        r7 = min(top + 7, last)
        for column in range(0, width, LANES):
            count = width - column
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = repeated(0)
            for inner in range(len(right)):
                lanes, at = load(right, inner * width + column, count), inner * step
                s0 = plus_scaled(s0, number(left, at + top * row_step), lanes)
                s1 = plus_scaled(s1, number(left, at + r1 * row_step), lanes)
                s2 = plus_scaled(s2, number(left, at + r2 * row_step), lanes)
                s3 = plus_scaled(s3, number(left, at + r3 * row_step), lanes)
                s4 = plus_scaled(s4, number(left, at + r4 * row_step), lanes)
                s5 = plus_scaled(s5, number(left, at + r5 * row_step), lanes)
                s6 = plus_scaled(s6, number(left, at + r6 * row_step), lanes)
                s7 = plus_scaled(s7, number(left, at + r7 * row_step), lanes)
            store(product, top * width + column, count, s0)
            store(product, r1 * width + column, count, s1)
            store(product, r2 * width + column, count, s2)
            store(product, r3 * width + column, count, s3)
            store(product, r4 * width + column, count, s4)
            store(product, r5 * width + column, count, s5)
            store(product, r6 * width + column, count, s6)
            store(product, r7 * width + column, count, s7)


@kernel(fastmath=True, **NO_HEAP)
def _keep_where_active(values: Singles, activations: Singles) -> None:
    for at in range(0, values.size, LANES):
        count = values.size - at
        store(
            values, at, count, where_positive(load(activations, at, count), load(values, at, count))
        )


@kernel(fastmath=True, **NO_HEAP)
def _forward(net: Layers, inputs: Singles, units: _Units) -> None:
    (rows, width), narrow = inputs.shape, len(net.last)
    first, second = units.first[:rows], units.second[:rows]
    _multiply(inputs, False, net.first, first)
    _keep_where_active(first, first)
    _multiply(first, False, net.second, second)
    for row in range(rows):
        output = repeated(0)
        for unit in range(0, narrow, LANES):
            at, count = row * narrow + unit, narrow - unit
            active = plus_scaled(load(second, at, count), 1, load(net.second_bias, unit, count))
            active = where_positive(active, active)
            store(second, at, count, active)
            output = plus_scaled(output, active, load(net.last, unit, count))
        for column in range(0, width, LANES):
            values = load(inputs, row * width + column, width - column)
            output = plus_scaled(output, values, load(net.direct, column, width - column))
        units.output[row, 0] = total(output)


@kernel(fastmath=True, **NO_HEAP)
def _backward(net: Layers, batch: _Batch, slopes: Layers) -> None:
    """From the errors at the output, the gradient."""
    active, errors, narrow = batch.activations, batch.errors, len(net.last)
    for unit in range(0, narrow, LANES):
        count, bias, last = narrow - unit, repeated(0), repeated(0)
        for row in range(len(batch.inputs)):
            second, error = load(active.second, row * narrow + unit, count), errors.output[row, 0]
            passed = plus_scaled(
                repeated(0), error, where_positive(second, load(net.last, unit, count))
            )
            store(errors.second, row * narrow + unit, count, passed)
            bias, last = plus_scaled(bias, 1, passed), plus_scaled(last, error, second)
        store(slopes.second_bias, unit, count, bias)
        store(slopes.last, unit, count, last)
    for unit in range(narrow):
        for source in range(len(net.second)):
            batch.backward[unit, source] = net.second[source, unit]
    _multiply(errors.second, False, batch.backward, errors.first)
    _keep_where_active(errors.first, active.first)
    _multiply(active.first, True, errors.second, slopes.second)
    _multiply(batch.inputs, True, errors.first, slopes.first)
    _multiply(errors.output, True, batch.inputs, slopes.direct)


@kernel(**NO_HEAP)
def _predict(net: Layers, inputs: Singles, units: _Units, output: Singles) -> None:
    for start in range(0, len(inputs), _ROWS_AT_ONCE):
        some = inputs[start : start + _ROWS_AT_ONCE]
        _forward(net, some, units)
        for row in range(len(some)):
            output[start + row] = units.output[row, 0]


@kernel(fastmath=True, **NO_HEAP)
def _train(
    adam: _Adam, net: Layers, slopes: Layers, batch: _Batch, steps_before: int, inputs: Singles,
    target: Singles, offset: Singles, batches: Ints, rates: Floats, decay: float, logistic: bool,
) -> None:  # fmt: skip
    (size, width), (weights, gradient, momentum, variance) = batch.inputs.shape, adam
    tiny = np.float32(_TINY)
    for step in range(len(batches)):
        rows = batches[step]
        for row in range(size):
            coming = rows[min(row + _ROWS_AHEAD, size - 1)]
            prefetch(target, coming)
            prefetch(offset, coming)
            for column in range(0, width, LANES):
                prefetch(inputs, coming * width + column)
                values = load(inputs, rows[row] * width + column, width - column)
                store(batch.inputs, row * width + column, width - column, values)
        _forward(net, batch.inputs, batch.activations)
        for row in range(size):
            output = batch.activations.output[row, 0] + offset[rows[row]]
            batch.errors.output[row, 0] = _loss_slope(output, target[rows[row]], logistic) / size
        _backward(net, batch, slopes)
        rate = np.float32(rates[step])
        kept = np.float32(1 - rate * decay)
        unbias = np.float32(1 / (1 - (1 - _VARIANCE_GAIN) ** float(steps_before + step + 1)))
        for at in range(len(weights)):
            slope = gradient[at]
            momentum[at] += np.float32(_MOMENTUM_GAIN) * (slope + tiny - momentum[at])
            variance[at] += np.float32(_VARIANCE_GAIN) * (slope * slope + tiny - variance[at])
            weights[at] = kept * weights[at] - rate * momentum[at] / np.sqrt(variance[at] * unbias)


@routine
def _loss_slope(output: float, target: float, logistic: bool) -> float:
    if logistic:
        log_odds = min(max(output, -_LARGEST_LOG_ODDS), _LARGEST_LOG_ODDS)
        return 1 / (1 + math.exp(-log_odds)) - target
    return min(max(2.0 * (output - target), -1.0), 1.0)
