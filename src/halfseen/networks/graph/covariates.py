"""What is known of the nodes besides their links."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.tables import Table, type_columns
from halfseen.tables.cells import fold

_MAX_CELLS = 400
_MAX_BINS = 24
_MAX_CODES = 64


@dataclass(frozen=True, eq=False)
class Covariates:
    """Per node: numbers (NaN if unknown) and category codes (-1 if unknown), by column name."""

    numbers: dict[str, Floats] = field(default_factory=dict)
    categories: dict[str, Ints] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)  # what each category's codes mean

    @classmethod
    def from_table(cls, table: Table, columns: Sequence[str], at: Ints, n: int) -> "Covariates":
        """Columns of a table whose rows describe the nodes `at`. Identifiers are left out."""
        found = cls()
        for typed in type_columns(table, columns):
            title, values = typed.name, typed.values
            if isinstance(values, pl.Series):
                levels = values.drop_nulls().unique().sort().to_list()
                codes = values.rank("dense").fill_null(0).to_numpy().astype(np.int32) - 1
            elif np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf):
                found.numbers[title] = np.full(n, np.nan)
                found.numbers[title][at] = values
                levels, codes = _as_codes(values)
            else:
                continue
            if len(levels) > 1 and 2 * len(levels) <= np.count_nonzero(codes >= 0):
                found.categories[title] = np.full(n, -1, np.int32)
                found.categories[title][at] = codes
                found.levels[title] = levels
        used = {*found.names}
        if unused := [column for column in columns if column not in used]:
            note(
                f"{table.name}: {listing(unused)} can't serve as covariates, which need numbers "
                "that vary or categories that recur."
            )
        return found

    @property
    def names(self) -> list[str]:
        return list(self.numbers | self.categories)

    def joined(self, other: "Covariates") -> "Covariates":
        """Both sets. Under a name that they share, `other` fills in or replaces values."""
        numbers, categories = self.numbers | other.numbers, self.categories | other.categories
        levels = self.levels | other.levels
        for name in self.numbers.keys() & other.numbers.keys():
            numbers[name] = np.where(np.isnan(numbers[name]), self.numbers[name], numbers[name])
        for name in self.categories.keys() & other.categories.keys():
            levels[name] = sorted({*self.levels[name], *other.levels[name]})
            old, new = (
                np.append(np.searchsorted(levels[name], each.levels[name]), -1)[
                    each.categories[name]
                ]
                for each in (self, other)
            )
            categories[name] = np.where(new < 0, old, new).astype(np.int32)
        return Covariates(numbers, categories, levels)

    def only(self, names: Sequence[str]) -> "Covariates":
        known = {fold(name): name for name in self.names}
        for name in names:
            if fold(name) not in known:
                raise InputError(
                    f"No covariate {name!r}. The node table ({option('nodes')}) gives "
                    f"{listing(self.names) or 'none'}; constants and identifiers don't count."
                )
        wanted = {known[fold(name)] for name in names}
        return Covariates(
            {name: values for name, values in self.numbers.items() if name in wanted},
            {name: codes for name, codes in self.categories.items() if name in wanted},
            self.levels,
        )

    def standardised(self) -> dict[str, Floats]:
        """The numbers with mean 0 and deviation 1; an unknown one is 0."""
        return {
            name: np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1))
            for name, values in self.numbers.items()
        }

    def cells(self, n: int) -> tuple[Ints, dict[str, Floats]]:
        """Nodes with like covariates share a cell; and each term's value between two cells.

        A category gives the term "same x", and a number "distance in x", in standard deviations.
        Cells keep a covariate model linear in n: pairs are summed by pair of cells.
        """
        numbers = {k: v for k, v in self.standardised().items() if k not in self.categories}
        for levels in (256, 128, 64, 32, 16, 8, 4, 3, 2, 1):  # the finest cells that are few enough
            common = [_commonest(codes, levels) for codes in self.categories.values()]
            edges = np.linspace(0, 1, min(levels, _MAX_BINS) + 1)[1:-1]
            binned = [np.searchsorted(np.quantile(v, edges), v) for v in numbers.values()]
            cell = _combinations([*common, *binned], n)
            if cell.max() < _MAX_CELLS:
                break
        cell = _combinations([_commonest(cell, _MAX_CELLS)], n)
        first = np.unique(cell, return_index=True)[1]
        terms: dict[str, Floats] = {}
        for name, codes in zip(self.categories, common, strict=True):
            same = (codes[first, None] == codes[first]) & (codes[first] >= 0)
            terms[f"same {name}"] = same.astype(float)
        for name, values in numbers.items():
            centre = np.bincount(cell, values) / np.bincount(cell)
            terms[f"distance in {name}"] = np.abs(centre[:, None] - centre)
        return cell, terms


def _as_codes(values: Floats) -> tuple[list[str], Ints]:
    """Small whole numbers may be amounts or codes for groups, so they serve as both."""
    codes, is_known = np.full(len(values), -1, np.int32), ~np.isnan(values)
    known = values[is_known]
    if ((known == 0) | (known == 1)).all():  # thousands of such columns are common: skip the sort
        codes[is_known] = known
        return ["0", "1"], codes
    if (known != np.floor(known)).any() or len(levels := np.unique(known)) > _MAX_CODES:
        return [], codes
    codes[is_known] = np.searchsorted(levels, known)
    return [f"{level:.0f}" for level in levels.tolist()], codes


def _commonest(codes: Ints, count: int) -> Ints:
    """The codes, with all but the commonest set to unknown."""
    kept = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:count]
    return np.where(np.isin(codes, kept), codes, -1)


def _combinations(columns: Sequence[Ints], n: int) -> Ints:
    cell: Ints = np.zeros(n, np.int64)
    for codes in columns:
        cell = np.unique(cell * (int(codes.max()) + 2) + codes + 1, return_inverse=True)[1]
    return cell
