"""Columns as small integer codes, so that every model reads a table through look-ups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.learning.trees.random_splits import Codes as Codes

GAP = 0
MAX_CATEGORIES = 4096
_EVEN_CUTS = 200  # half a per cent of the rows in each level
_TAIL_CUTS = 24  # more in each tail, down to single rows
_CUT_BITS = 9  # room for all of those, and for both ends of long runs


@dataclass(frozen=True)
class Column:
    """The levels of one column. Level `GAP` holds the blank cells."""

    name: str
    counts: NDArray[np.int64]
    values: Floats | None  # A typical number for each level after the gap; None for categories.
    labels: Sequence[str] | None = None  # of those levels, if no column of the sheet shows them
    is_shown: bool = True  # in the report

    def positions(self) -> Floats:
        """Where each numeric level sits on [0, 1]: mostly by rank, so that outliers do no harm."""
        counts = self.counts[1:]
        rank = (np.cumsum(counts) - counts / 2) / counts.sum()
        return np.asarray(0.75 * rank + 0.25 * (np.arange(len(counts)) + 0.5) / len(counts))

    def strata(self, count: int) -> Ints:
        """Which of `count` equal shares of the rows each numeric level is in, from 1."""
        counts = self.counts[1:]
        middles = (np.cumsum(counts) - counts / 2) / counts.sum()
        return np.asarray(np.r_[GAP, 1 + (middles * count).astype(int)])


@dataclass(frozen=True)
class Features:
    """The columns that are learned from; `codes` is columns x rows."""

    columns: list[Column]
    codes: Codes

    def of(self, rows: Ints) -> Codes:
        """The codes of some rows."""
        return np.take(self.codes, rows, axis=1)


def code_numbers(name: str, numbers: Floats) -> tuple[Column, Codes]:
    """Cut numbers at their quantiles, more finely in the tails, where the best rows often are."""
    size = len(numbers) - int(np.isnan(numbers).sum())
    ordered = np.sort(numbers)[:size]
    starts = np.flatnonzero(np.r_[size > 0, ordered[1:] != ordered[:-1]])
    if len(starts) > _EVEN_CUTS:
        tail = np.geomspace(1, size / _EVEN_CUTS, _TAIL_CUTS)
        wanted = np.r_[np.arange(_EVEN_CUTS) * size / _EVEN_CUTS, tail, size - tail].astype(np.intp)
        # A cut inside a run of equal numbers moves to both ends of the run.
        run = np.searchsorted(starts, wanted, side="right") - 1
        long = np.diff(starts, append=size)[run] > size / _EVEN_CUTS
        starts = starts[np.unique(np.r_[run, np.minimum(run[long] + 1, len(starts) - 1)])]
    counts = np.diff(starts, append=size)
    cuts = np.full(2**_CUT_BITS, np.nan)
    cuts[1 : len(starts) + 1] = ordered[starts]
    codes = _count_below(cuts, numbers)
    column = Column(name, np.r_[len(numbers) - size, counts], ordered[starts + counts // 2])
    return column, codes


def code_categories(name: str, labels: pl.Series) -> tuple[Column, Codes]:
    """Number labels from the most frequent; the rarest of very many count as blank."""
    tally = labels.drop_nulls().rename("label").value_counts()
    kept = tally.sort("count", "label", descending=[True, False]).head(MAX_CATEGORIES)["label"]
    numbered = labels.cast(pl.Enum(kept), strict=False).to_physical().cast(pl.UInt16) + 1
    codes = numbered.fill_null(GAP).to_numpy()
    return Column(name, np.bincount(codes, minlength=len(kept) + 1), None), codes


@kernel
def _count_below(cuts: Floats, numbers: Floats) -> Codes:
    """`searchsorted` in 511 cuts, a block of numbers at a time so that no branch is mispredicted.

    The cuts are padded with NaN, which no number reaches; a NaN number reaches none and is a gap.
    """
    codes = np.zeros(len(numbers), np.uint16)
    for start in range(0, len(numbers), 1024):
        block, found = numbers[start : start + 1024], codes[start : start + 1024]
        for bit in range(_CUT_BITS - 1, -1, -1):
            for row in range(len(block)):
                probe = np.uint16(found[row] | 1 << bit)
                found[row] = probe if cuts[probe] <= block[row] else found[row]
    return codes
