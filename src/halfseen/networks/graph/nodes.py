"""Node names, and their positions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option

MAX_NODES = 50_000_000
_DENSE_NUMBERS = 4  # times the number of names: up to here a table of all numbers beats sorting


def in_natural_order(names: pl.Series) -> pl.Series:
    """Distinct names, whole numbers first and by value, so that row order never matters."""
    names = names.unique()
    if names.dtype.is_integer():
        return names.sort()
    if _has_accents(names) and not (_composed(names) == names).all():
        names = names.sort(descending=True)
        names = names.filter(_composed(names).is_first_distinct())
    frame = names.to_frame("name")
    by_value = pl.col("name").cast(pl.Int64, strict=False)
    return frame.sort(by_value, "name", nulls_last=True).to_series()


def positions(known: pl.Series, names: pl.Series) -> Ints:
    """Where each name stands among the distinct `known` ones; -1 if it does not."""
    known, names = known.cast(pl.String), names.cast(pl.String)
    coded = names.cast(pl.Enum(known), strict=False).to_physical()
    found = coded.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
    if len(known) and len(lost := np.flatnonzero(found < 0)):
        keys = _composed(known)
        first = keys.is_first_distinct().arg_true()
        again = _composed(names.gather(lost)).replace_strict(
            keys.gather(first), first, default=None
        )
        found[lost] = again.cast(pl.Int32).fill_null(-1).to_numpy()
    return found


def numbered(names: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct names in natural order, and the position of each name among them."""
    if not len(names):
        return names, np.empty(0, np.int32)
    if not names.dtype.is_integer():
        # Each name is hashed once, to a code. Only the distinct ones are then sorted and matched.
        coded = names.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
        distinct = coded.unique()
        nodes = in_natural_order(spellings := distinct.cast(pl.String))
        codes = distinct.to_physical().to_numpy()
        place = np.empty(int(codes.max()) + 1, np.int32)
        place[codes] = positions(nodes, spellings)
        return nodes, place[coded.to_physical().to_numpy()]
    numbers = names.to_numpy()
    if numbers.min() < 0 or numbers.max() > _DENSE_NUMBERS * len(numbers):
        return names.unique().sort(), (names.rank("dense") - 1).cast(pl.Int32).to_numpy()
    is_used = np.zeros(int(numbers.max()) + 1, bool)
    is_used[numbers] = True
    return pl.Series(np.flatnonzero(is_used)), (np.cumsum(is_used, dtype=np.int32) - 1)[numbers]


def spelled_as(known: pl.Series, names: pl.Series) -> pl.Series:
    """The names, with those among `known` in its form of their accents."""
    if not _has_accents(names):
        return names
    known = known.cast(pl.String).drop_nulls().unique()
    at = pl.Series(positions(known, names)).replace(-1, None)
    return known.gather(at).zip_with(at.is_not_null(), names).alias(names.name)


def _has_accents(names: pl.Series) -> bool:
    return names.dtype == pl.String and names.str.contains(r"[^\x00-\x7f]").any()


def _composed(names: pl.Series) -> pl.Series:
    """One spelling for each text: macOS may store é as an e and an accent."""
    return names.str.normalize("NFC")


@dataclass(frozen=True, eq=False)
class Nodes:
    """Names are distinct, except that each side of a bipartite network may number its own."""

    series: pl.Series
    second_side: Mask | None = None

    def find(self, names: pl.Series, as_target: bool = False) -> Ints:
        """Each name's position, or -1. A name on both sides goes by the column it is in."""
        if self.second_side is None:
            return positions(self.series, names)
        found = np.full(len(names), -1, np.int32)
        for side in (self.second_side != as_target, self.second_side == as_target):
            at = positions(self.series.filter(side), names)
            found[at >= 0] = np.flatnonzero(side)[at[at >= 0]]
        return found

    def locate(
        self, source: pl.Series, target: pl.Series, where: Callable[[int], str]
    ) -> tuple[Ints, Ints]:
        i, j = self.find(source), self.find(target, as_target=True)
        if len(unknown := np.flatnonzero((i < 0) | (j < 0))):
            row = int(unknown[0])
            name = listing([source[row] if i[row] < 0 else target[row]])
            raise InputError(
                f"{where(row)}: the network has no node {name}. Correct the name, or add the "
                f"node with {option('nodes')}."
            )
        return i, j

    def pairs_frame(self, i: Ints, j: Ints) -> pl.DataFrame:
        return pl.DataFrame({"source": self.series.gather(i), "target": self.series.gather(j)})


def names_from(values: Any) -> pl.Series:
    """Python objects as names: whole numbers stay numbers and the rest become text."""
    values = [_plain(value) for value in values]
    if all(isinstance(value, int) and abs(value) < 2**63 for value in values):
        return pl.Series("node", [int(value) for value in values], pl.Int64)
    return pl.Series("node", [None if value is None else str(value) for value in values], pl.String)


def _plain(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else int(value) if value.is_integer() else value
    return int(value) if isinstance(value, np.integer) else value
