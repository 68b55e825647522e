"""From what is known about a user, in numbers and words, to the inputs of a regression."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halfseen.core.arrays import Floats

Cell = float | str | None  # a number, a category, or a gap
Context = Sequence[Cell]

_MOST_CATEGORIES = 200  # over all columns; the rarer ones are told apart from nothing
_SAMPLE = 3000  # users from whom the scales and the categories are taken
_TAIL = 2.0  # standard deviations, beyond which a number counts by its logarithm
_FARTHEST = 6.0  # standard deviations: an outlier must not decide a user's arm alone
_DECAY = 0.5  # two users taken at random then have a similarity near 1/e
_SMALLEST_EIGENVALUE = 1e-5  # as a share of the largest; the rest is rounding


@dataclass(frozen=True)
class Encoding:
    """Each number on a common scale, and a 0 or 1 for each category. A column may hold both."""

    numeric: list[int]  # the columns whose numbers vary
    categorical: list[int]  # the column of each category
    categories: list[str | None]  # None is a gap
    centres: Floats
    scales: Floats

    @classmethod
    def fit(cls, contexts: Sequence[Context]) -> "Encoding":
        sample = contexts[:: 1 + len(contexts) // _SAMPLE]
        numeric, centres, scales = [], [], []
        counts: Counter[tuple[int, str | None]] = Counter()
        for column, cells in enumerate(zip(*sample, strict=True)):
            numbers = np.array([cell for cell in cells if isinstance(cell, float)])
            if len(numbers) < len(cells):
                counts.update((column, cell) for cell in cells if not isinstance(cell, float))
            if len(numbers) and numbers.min() < numbers.max():
                numeric.append(column)
                centres.append(float(np.sort(numbers)[len(numbers) // 2]))
                # A normal law's standard deviation, from a measure that outliers sway less.
                scales.append(np.abs(numbers - centres[-1]).mean() * math.sqrt(math.pi / 2))
        common = [key for key, n in counts.most_common(_MOST_CATEGORIES) if 1 < n < len(sample)]
        columns, words = [column for column, _ in common], [word for _, word in common]
        return cls(numeric, columns, words, np.array(centres), np.array(scales))

    @property
    def names(self) -> list[int | tuple[int, Cell]]:
        """Of the inputs, in their order."""
        return [*self.numeric, *self._places]

    @cached_property
    def _places(self) -> dict[tuple[int, Cell], int]:
        keys = zip(self.categorical, self.categories, strict=True)
        return {key: place for place, key in enumerate(keys, start=len(self.numeric))}

    def transform(self, contexts: Sequence[Context]) -> Floats:
        width = len(self.numeric)
        inputs = np.zeros((len(contexts), width + len(self.categories)))
        if self.numeric:
            numbers = [
                [cell if isinstance(cell := row[j], float) else math.nan for j in self.numeric]
                for row in contexts
            ]
            tamed = _TAIL * np.arcsinh((np.array(numbers) - self.centres) / (_TAIL * self.scales))
            inputs[:, :width] = np.where(np.isnan(tamed), 0, tamed.clip(-_FARTHEST, _FARTHEST))
        if self.categories:
            places = self._places
            for row, context in zip(inputs, contexts, strict=True):
                row[[places[key] for key in enumerate(context) if key in places]] = 1.0
        return inputs


@dataclass(frozen=True)
class Basis:
    """A constant, the inputs, and smooth bumps around some users: a Gaussian kernel, by Nyström.

    The inputs and the bumps each have a mean squared length near 1.
    """

    centre: Floats
    linear: Floats  # projects the inputs
    stretch: Floats  # of each input, before distances are taken
    landmarks: Floats
    whitening: Floats

    @classmethod
    def fit(cls, inputs: Floats, relevance: Floats, most: int, bumps: int) -> "Basis":
        """At most `most` columns. Inputs of little `relevance` count for little in distances."""
        centre = inputs.mean(axis=0)
        spread = (inputs - centre) * np.sqrt(relevance)
        size = math.sqrt(np.square(spread).sum() / len(inputs)) or 1.0
        stretch = np.sqrt(relevance) / size
        linear = np.diag(stretch)
        if inputs.shape[1] >= most:  # keep the principal components
            linear = linear @ np.linalg.eigh(spread.T @ spread)[1][:, ::-1][:, : most - 1]
        bumps = min(bumps, most - 1 - linear.shape[1], len(inputs)) if inputs.size else 0
        rows = np.linspace(0, len(inputs) - 1, bumps).astype(np.int64)
        landmarks = spread[rows] / size
        values, vectors = np.linalg.eigh(_similarity(landmarks, landmarks))
        kept = values > _SMALLEST_EIGENVALUE * values.max(initial=0)
        return cls(centre, linear, stretch, landmarks, vectors[:, kept] / np.sqrt(values[kept]))

    @property
    def parts(self) -> list[slice]:
        """The columns of the inputs, and those of the bumps."""
        end = 1 + self.linear.shape[1]
        return [slice(1, end), slice(end, end + self.whitening.shape[1])]

    def transform(self, inputs: Floats) -> Floats:
        centred = inputs - self.centre
        bumps = _similarity(centred * self.stretch, self.landmarks) @ self.whitening
        return np.concatenate([np.ones((len(inputs), 1)), centred @ self.linear, bumps], axis=1)

    def sensitivities(self, inputs: Floats, weights: Floats) -> Floats:
        """Each input's mean squared effect on the functions whose weights are the rows given."""
        straight, curved = self.parts
        points = (inputs - self.centre) * self.stretch
        near = _similarity(points, self.landmarks)
        total = np.zeros(inputs.shape[1])
        for row in weights:
            heights = near * (self.whitening @ row[curved])
            slopes = 2 * _DECAY * (heights @ self.landmarks - heights.sum(axis=1)[:, None] * points)
            total += np.square(slopes * self.stretch + self.linear @ row[straight]).mean(axis=0)
        return total


def _similarity(points: Floats, landmarks: Floats) -> Floats:
    lengths = np.einsum("ij,ij->i", points, points)[:, None]
    distances = lengths + np.einsum("ij,ij->i", landmarks, landmarks) - 2 * points @ landmarks.T
    return np.asarray(np.exp(-_DECAY * distances))
