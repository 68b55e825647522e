"""The outcome column of a user's sheet: what came out, and which rows are under way."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.bandits.checks import MAX_MAGNITUDE
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import warn
from halfseen.tables import Table, cells

PENDING = ["pending", "under way", "underway", "in progress", "running", "queued", "ordered"]
_HIT_WORDS = ["hit", "active", "positive", "pos", "success", "pass", "won"]
_MISS_WORDS = ["miss", "inactive", "negative", "neg", "failure", "fail", "lost", "no hit"]
_WORDS = dict.fromkeys(_HIT_WORDS, "yes") | dict.fromkeys(_MISS_WORDS, "no")
_SIGNS = {"+": "yes", "-": "no", "−": "no", "–": "no"}


@dataclass(frozen=True)
class Outcomes:
    """`values` is NaN for rows with no outcome. A yes/no outcome is 1 for a hit."""

    name: str
    values: Floats
    pending: NDArray[np.bool_]
    minimize: bool

    @property
    def tried(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.values))

    @property
    def untried(self) -> Ints:
        return np.flatnonzero(np.isnan(self.values) & ~self.pending)

    @property
    def binary(self) -> bool:
        return bool(np.all((self.values == 0) | (self.values == 1) | np.isnan(self.values)))

    @property
    def sign(self) -> float:
        return -1.0 if self.minimize else 1.0


def read_outcomes(table: Table, outcome: str, minimize: bool) -> Outcomes:
    """Yes/no in the usual spellings, or numbers; blank if not tried, `pending` if under way."""
    name = table.find(str(outcome))
    if name is None:
        raise table.lacks(
            f"no column {listing([outcome])}. If nothing was tried yet, add an empty one."
        )
    if not len(table):
        raise InputError(f"{table.name} has a header and no rows.")
    pending = np.zeros(len(table), np.bool_)
    values: Floats
    if table.frame[name].dtype.is_numeric() or table.frame[name].dtype == pl.Boolean:
        values = table.numbers(name)
    else:
        text = table.text(name).str.strip_chars().replace("", None)
        is_pending = text.str.to_lowercase().is_in(PENDING).fill_null(False)
        values = _read_results(table, text.set(is_pending, None))
        pending = is_pending.to_numpy()
    if (huge := np.abs(values) > MAX_MAGNITUDE).any():
        raise InputError(
            f"{table.where(int(huge.argmax()))}: the outcome is beyond ±{MAX_MAGNITUDE:g}. "
            "Correct it, or use a larger unit."
        )
    return Outcomes(name, values, pending, minimize)


def _read_results(table: Table, text: pl.Series) -> Floats:
    words = text.str.to_lowercase().replace(_WORDS)
    if (words == "+").any():
        words = words.replace(_SIGNS)
    elif (words == "-").any() and words.has_nulls() and cells.is_missing(words).all():
        raise InputError(
            f"{table.where((words == '-').arg_max() or 0)}: '-' in column {text.name!r} may mean "
            "a miss or not tried. Write 'no' for a miss, and leave the cell blank for not tried."
        )
    flags = cells.parse_flags(words)
    unread = flags.is_null() & ~cells.is_missing(words)
    if not unread.any():
        if flags.min() == 1:
            flags = flags.set(_unmarked_misses(table, words), 0.0)
        return flags.to_numpy(writable=True)
    in_words = flags.is_not_null() & words.str.contains(r"^\D")
    if in_words.sum() >= unread.sum() or not words.str.contains(r"\d").any():
        row = unread.arg_max() or 0
        raise InputError(
            f"{table.where(row)}: {listing([text[row]])} in column {text.name!r} is not an "
            "outcome. Use yes and no, or numbers; 'pending' if under way; a blank if not tried."
        )
    return replace(table, frame=table.frame.with_columns(text)).numbers(text.name)


def _unmarked_misses(table: Table, words: pl.Series) -> pl.Series:
    """Beside hits and no miss, "none" or a dash is the miss, provided that blanks mark the rest."""
    marked = words.is_in(["none", "-"]).fill_null(False)
    if not marked.any() or not (cells.is_missing(words) & ~marked).any():
        return marked & False
    warn(
        f"{table.name}: {listing(words.filter(marked).unique())} in column {words.name!r} is read "
        "as a miss. If it means not tried, leave those cells blank."
    )
    return marked


@dataclass(frozen=True)
class Scale:
    """Numeric outcomes to a standardised target whose higher values are better, and back."""

    sign: float
    logarithmic: bool
    centre: float
    spread: float

    @classmethod
    def fit(cls, values: Floats, sign: float) -> tuple["Scale", Floats]:
        """Take logs of outcomes that span orders of magnitude, and rein in wild ones."""
        logarithmic = _spans_magnitudes(values)
        target = sign * (np.log(values) if logarithmic else values)
        low, high = np.quantile(target, [0.1, 0.9])
        if high > low:
            # A failure written as -999 must not drown the rest. Good extremes are what we seek.
            worst = target[target >= low - 2 * (high - low)].min()
            target = np.clip(target, worst, high + 10 * (high - low))
        spread = float(target.std()) or 1.0
        scale = cls(sign, logarithmic, float(target.mean()), spread)
        return scale, (target - scale.centre) / spread

    def outcomes(self, target: Floats, noise: float) -> Floats:
        """The expected outcomes, given the targets' means and their variance around those."""
        values = self.sign * (self.centre + self.spread * target)
        if self.logarithmic:
            return np.exp(np.minimum(values + noise * self.spread**2 / 2, np.log(MAX_MAGNITUDE)))
        return values


def _spans_magnitudes(values: Floats) -> bool:
    if values.min() <= 0:
        return False
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return bool(high > 20 * low and high - middle > 3 * (middle - low))
