"""A sheet's columns as the models read them."""

from functools import cached_property, partial

import numpy as np
import polars as pl

from halfseen.bandits.pool.models.encoding import Encoding
from halfseen.bandits.pool.models.levels import Column, Features, code_categories, code_numbers
from halfseen.bandits.pool.models.sequences import encode_sequences
from halfseen.bandits.pool.sheet.columns import Columns
from halfseen.bandits.pool.sheet.structures import Molecules, Sequences
from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import run_threads
from halfseen.learning.factors import Factor, Sets, SimilarCategories
from halfseen.tables.cells import fold

MAX_FACTORS = 64
_MOST_SUBSTRUCTURES = 128


class Inputs:
    """`features` serve the additive model and the trees, and `factors` the Gaussian process."""

    def __init__(self, columns: Columns, n_rows: int) -> None:
        def encode(name: str) -> Encoding:
            values, structure = columns.used[name], columns.structures.get(name)
            if isinstance(structure, Sequences):
                return encode_sequences(name, structure.letters)
            if isinstance(structure, Molecules):
                return _encode_molecules(name, structure)
            encoding = Encoding()
            if isinstance(values, pl.Series):
                encoding.add(*code_categories(name, values))
            else:
                encoding.add(*code_numbers(name, values))
            return encoding

        # By name, so that moving a column in the sheet changes nothing.
        self._encodings = run_threads(encode, sorted(columns.used, key=fold), "Coding")
        coded = [feature for encoding in self._encodings for feature in encoding.features]
        codes = np.array([codes for _, codes in coded], np.uint16).reshape(len(coded), n_rows)
        self.features = Features([column for column, _ in coded], codes)

    @cached_property
    def _factors(self) -> list[Factor]:
        return [factor for encoding in self._encodings for factor in encoding.factors]

    def factors(self, rows: Ints, target: Floats) -> list[Factor]:
        """All the factors, or in a wide table those that say most about the target of `rows`."""
        if len(self._factors) <= MAX_FACTORS:
            return self._factors
        strength = np.array([_association(factor, rows, target) for factor in self._factors])
        kept = np.sort(np.argsort(-strength, kind="stable")[:MAX_FACTORS])
        return [self._factors[index] for index in kept]


def _association(factor: Factor, rows: Ints, target: Floats) -> float:
    """How far rows that are close in the factor have close targets, in standard errors."""
    levels, level_of = np.unique(factor.codes[rows], return_inverse=True)
    shares = np.bincount(level_of) / len(rows)
    likeness = -factor.squared_distances(levels, levels).astype(np.float64)
    likeness -= shares @ likeness
    likeness -= (likeness @ shares)[:, None]
    sums = np.bincount(level_of, target) / np.sqrt(len(rows))
    by_chance, spread = shares @ likeness.diagonal(), np.sqrt(shares @ likeness**2 @ shares)
    return float((sums @ likeness @ sums - by_chance) / (spread + 1e-9))


def _encode_molecules(name: str, molecules: Molecules) -> Encoding:
    encoding, count = Encoding(), molecules.substructures.shape[0]
    as_sets = partial(Sets, molecules.codes, count, molecules.substructures)
    if molecules.are_reagents:
        codes, levels = molecules.codes.astype(np.uint16), np.arange(count)
        column = Column(name, np.bincount(codes, minlength=count), None)
        distances = as_sets().squared_distances(levels, levels)
        encoding.add(column, codes, partial(SimilarCategories.scaled, codes, distances))
        return encoding
    for measure, values in molecules.descriptors.items():
        encoding.add(*code_numbers(f"{name}, {measure}", values[molecules.codes]))
    encoding.add_members(name, molecules.substructures, molecules.codes, _MOST_SUBSTRUCTURES)
    encoding.factor_makers.append(as_sets)
    return encoding
