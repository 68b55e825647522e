"""A few small neural networks, trained side by side."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from halfseen.core.arrays import Ints, Singles

MEMBERS = 4
BATCH = 128
_HIDDEN = (48, 24)


@dataclass(frozen=True)
class Network:
    """Two hidden layers, and a straight path from inputs to output. Input 0 must be constant."""

    inputs: int
    days: int  # of history when it was first trained
    parameters: Singles
    variance: Singles
    steps: int = 0

    @classmethod
    def new(cls, inputs: int, days: int, rng: np.random.Generator) -> Self:
        size = sum(MEMBERS * rows * columns for rows, columns in _shapes(inputs))
        network = cls(inputs, days, np.zeros(size, np.float32), np.zeros(size, np.float32))
        first, second, _, last, _ = _layers(network.parameters, inputs)
        for layer, gain in ((first, 1.0), (second, 1.0), (last, 0.1)):
            layer[:] = gain * rng.standard_normal(layer.shape) / np.sqrt(layer.shape[1])
        return network

    def predict(self, inputs: Singles) -> Singles:
        """A row of outputs for each member."""
        return _forward(_layers(self.parameters, self.inputs), inputs)[2][..., 0]

    def trained(
        self, inputs: Singles, target: Singles, batches: Ints, rate: float, decay: float
    ) -> "Network":
        """After a step of AdamW on the Huber loss for each (member, row) array in `batches`."""
        parameters, variance = self.parameters.copy(), self.variance.copy()
        gradient, momentum = np.zeros_like(parameters), np.zeros_like(parameters)
        layers, slopes = _layers(parameters, self.inputs), _layers(gradient, self.inputs)
        for done, rows in enumerate(batches):
            batch = inputs.take(rows, axis=0)
            first, second, output = _forward(layers, batch)
            error = (2 * (output - target.take(rows)[..., None])).clip(-1, 1) / BATCH
            into_second = error * layers[3].mT
            into_second *= second > 0
            into_first = into_second @ np.ascontiguousarray(layers[1].mT)
            into_first *= first > 0
            np.matmul(batch.mT, into_first, out=slopes[0])
            np.matmul(first.mT, into_second, out=slopes[1])
            np.matmul(batch[..., :1].mT, into_second, out=slopes[2])
            np.matmul(second.mT, error, out=slopes[3])
            np.matmul(batch.mT, error, out=slopes[4])
            size = rate * min(1, 2 - 2 * done / len(batches))
            size *= (1 - 0.99 ** (self.steps + done + 1)) ** 0.5
            # The small constants keep idle weights out of the subnormal floats, which are slow.
            momentum += 0.1 * (gradient + 1e-20 - momentum)
            variance += 0.01 * (gradient * gradient + 1e-16 - variance)
            parameters -= size * (momentum / np.sqrt(variance) + decay * parameters)
        steps = self.steps + len(batches)
        return Network(self.inputs, self.days, parameters, variance, steps)


def _shapes(inputs: int) -> list[tuple[int, int]]:
    wide, narrow = _HIDDEN
    return [(inputs, wide), (wide, narrow), (1, narrow), (narrow, 1), (inputs, 1)]


def _layers(flat: Singles, inputs: int) -> list[Singles]:
    """Views of one flat array, so that the optimiser moves every weight at once."""
    shapes = _shapes(inputs)
    parts = np.split(flat, np.cumsum([MEMBERS * rows * columns for rows, columns in shapes])[:-1])
    return [part.reshape(MEMBERS, *shape) for part, shape in zip(parts, shapes, strict=True)]


def _forward(layers: list[Singles], inputs: Singles) -> tuple[Singles, Singles, Singles]:
    first = inputs @ layers[0]
    first *= first > 0
    second = first @ layers[1] + layers[2]
    second *= second > 0
    return first, second, second @ layers[3] + inputs @ layers[4]
