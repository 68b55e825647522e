"""From what is known about a user, in numbers and words, to the inputs of a regression."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Singles

Cell = float | str | None  # a number, a category, or a gap
Context = Sequence[Cell]

_MOST_CATEGORIES = 200  # over all columns; the rarer ones are told apart from nothing
_SAMPLE = 3000  # users from whom the scales and the categories are taken
_BEND = 1.5  # median distances from the median, beyond which a number counts by its logarithm
_LEAST_BEND = 0.1  # of the mean distance, for a column that mostly holds one value
_FARTHEST = 6.0  # standard deviations: an outlier must not decide a user's arm alone
_DECAY = 0.9  # two users taken at random then have a similarity near a sixth
_LEAST_EXPONENT = -20.0
_SMALLEST_EIGENVALUE = 1e-5  # as a share of the largest; the rest is rounding


def category(cell: Cell) -> Cell:
    """Letter case doesn't make another category, and the number 3 is in the category "3"."""
    return cell.casefold() if isinstance(cell, str) else None if cell is None else f"{cell:.15g}"


class Cells(NamedTuple):
    """Users' contexts, with the numbers picked out."""

    rows: Sequence[Context]
    numbers: Floats  # NaN for a category or a gap

    @classmethod
    def of(cls, contexts: Sequence[Context]) -> "Cells":
        flat = [c if type(c) is float else math.nan for context in contexts for c in context]
        return cls(contexts, np.array(flat, np.float64).reshape(len(contexts), -1))


@dataclass(frozen=True)
class Encoding:
    """Each number on a common scale, and a 0 or 1 for each category. A column may hold both."""

    numeric: list[int]  # the columns whose numbers vary
    categorical: list[int]  # the column of each category
    categories: list[str | None]  # None is a gap
    centres: Floats
    bends: Floats
    scales: Floats

    @classmethod
    def fit(cls, cells: Cells) -> "Encoding":
        step = 1 + len(cells.rows) // _SAMPLE
        rows, numeric, centres, bends, scales = cells.rows[::step], [], [], [], []
        counts: Counter[tuple[int, Any]] = Counter()
        for column, values in enumerate(cells.numbers[::step].T):
            is_word = np.isnan(values)
            words = Counter([rows[row][column] for row in np.flatnonzero(is_word).tolist()])
            for word, count in words.items():
                counts[column, category(word)] += count
            numbers = np.sort(values[~is_word])
            if len(numbers) and numbers[0] < numbers[-1]:
                numeric.append(column)
                centres.append(numbers[len(numbers) // 2])
                distances = np.abs(numbers - centres[-1])
                usual = max(np.sort(distances)[len(numbers) // 2], _LEAST_BEND * distances.mean())
                bends.append(_BEND * usual)
                scales.append(np.arcsinh((numbers - centres[-1]) / bends[-1]).std())
        common = [key for key, n in counts.most_common(_MOST_CATEGORIES) if 1 < n < len(rows)]
        columns, names = [column for column, _ in common], [name for _, name in common]
        return cls(numeric, columns, names, np.array(centres), np.array(bends), np.array(scales))

    @property
    def names(self) -> list[int | tuple[int, Cell]]:
        """Of the inputs, in their order."""
        return [*self.numeric, *zip(self.categorical, self.categories, strict=True)]

    @cached_property
    def _places(self) -> dict[int, dict[Cell, int]]:
        places: dict[int, dict[Cell, int]] = {}
        for place, column in enumerate(self.categorical):
            places.setdefault(column, {})[self.categories[place]] = len(self.numeric) + place
        return places

    def transform(self, cells: Cells) -> Floats:
        size, width = len(cells.rows), len(self.numeric)
        # The last column takes the categories that are unknown, and is dropped.
        inputs = np.zeros((size, width + len(self.categories) + 1))
        tamed = np.arcsinh((cells.numbers[:, self.numeric] - self.centres) / self.bends)
        tamed = np.minimum(np.maximum(tamed / self.scales, -_FARTHEST), _FARTHEST)
        inputs[:, :width] = np.where(np.isnan(tamed), 0, tamed)
        if places := self._places.items():
            ones = [
                [known.get(category(row[column]), -1) for row in cells.rows]
                for column, known in places
            ]
            inputs[np.arange(size), ones] = 1.0
        return inputs[:, :-1]


@dataclass(frozen=True)
class Basis:
    """A constant, the inputs, and smooth bumps around some users: a Gaussian kernel, by Nyström.

    The inputs and the bumps each have a mean squared length near 1.
    """

    centre: Floats
    linear: Floats  # projects the inputs
    stretch: Floats  # of each input, before distances are taken
    landmarks: Singles
    whitening: Singles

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
        landmarks = (spread[rows] / size).astype(np.float32)
        values, vectors = np.linalg.eigh(_similarity(landmarks, landmarks).astype(np.float64))
        kept = values > _SMALLEST_EIGENVALUE * values.max(initial=0)
        whitening = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32, order="C")
        return cls(centre, linear, stretch, landmarks, whitening)

    @property
    def parts(self) -> list[slice]:
        """The columns of the inputs, and those of the bumps."""
        end = 1 + self.linear.shape[1]
        return [slice(1, end), slice(end, end + self.whitening.shape[1])]

    def transform(self, inputs: Floats) -> Singles:
        centred = inputs - self.centre
        bumps = _similarity(centred * self.stretch, self.landmarks) @ self.whitening
        parts = [np.ones((len(inputs), 1)), centred @ self.linear, bumps]
        return np.concatenate(parts, axis=1, dtype=np.float32)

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


def _similarity(points: Floats | Singles, landmarks: Singles) -> Singles:
    singles = points.astype(np.float32)
    exponents = (2 * _DECAY * singles) @ landmarks.T
    exponents -= _DECAY * np.vecdot(singles, singles)[:, None]
    exponents -= _DECAY * np.vecdot(landmarks, landmarks)
    # Numbers that are too small for a single's usual form would slow every product with them.
    return np.asarray(np.exp(np.maximum(exponents, _LEAST_EXPONENT)))
