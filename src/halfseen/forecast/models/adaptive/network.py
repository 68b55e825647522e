"""A few small neural networks on named inputs, trained side by side."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from halfseen.core.arrays import Ints, Singles
from halfseen.core.parallel import run_threads
from halfseen.learning.mlp import Network, Shape

BATCH = 128
WIDE, NARROW = 48, 24
_OUTPUT_SCALE = 0.1  # a new network starts near the plain forecast that it corrects


@dataclass(frozen=True)
class Ensemble:
    inputs: list[str]
    days: int  # of history when it was first trained
    members: tuple[Network, ...]

    @classmethod
    def new(cls, inputs: list[str], days: int, count: int, rng: np.random.Generator) -> Self:
        shape = Shape(len(inputs), WIDE, NARROW)
        members = tuple(Network.initial(shape, rng, _OUTPUT_SCALE) for _ in range(count))
        return cls(inputs, days, members)

    def on_inputs(self, inputs: list[str]) -> Self:
        """For columns in this order. One that the networks never saw starts with no effect."""
        if inputs == self.inputs:
            return self
        old = len(self.inputs)
        sources = [self.inputs.index(name) if name in self.inputs else old for name in inputs]

        def moved(flat: Singles) -> Singles:
            first = np.pad(flat[: old * WIDE].reshape(old, WIDE), [(0, 1), (0, 0)])[sources]
            direct = np.pad(flat[-old:], (0, 1))[sources]
            return np.concatenate([first.ravel(), flat[old * WIDE : -old], direct])

        shape = Shape(len(inputs), WIDE, NARROW)
        members = (
            Network(shape, moved(m.weights), moved(m.variance), m.steps) for m in self.members
        )
        return replace(self, inputs=inputs, members=tuple(members))

    def predict(self, inputs: Singles) -> Singles:
        """A row of outputs for each member."""
        return np.array([member.predict(inputs) for member in self.members])

    def trained(
        self, inputs: Singles, target: Singles, batches: Ints, rate: float, decay: float
    ) -> Self:
        """After a step for each (member, row) array in `batches`, at a rate that ends near 0."""
        rates = rate * np.minimum(1, np.linspace(2, 0, len(batches), endpoint=False))

        def train(index: int) -> Network:
            own = batches[:, index]
            return self.members[index].trained(inputs, target, own, rates, decay, "huber")

        return replace(self, members=tuple(run_threads(train, range(len(self.members)))))
