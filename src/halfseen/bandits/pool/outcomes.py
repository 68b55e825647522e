"""The outcome column of a user's sheet: what came out, and which rows are under way."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.bandits.checks import MAX_MAGNITUDE
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import warn
from halfseen.tables import Table, cells

PENDING = ["pending", "under way", "underway", "in progress", "running", "queued", "ordered"]
_HIT_WORDS = ["hit", "active", "positive", "pos", "success", "pass", "won"]
_MISS_WORDS = ["miss", "inactive", "negative", "neg", "failure", "fail", "lost", "no hit"]
_WORDS = dict.fromkeys(_HIT_WORDS, "yes") | dict.fromkeys(_MISS_WORDS, "no")
_SIGNS = {"+": "yes", "-": "no", "−": "no", "–": "no"}

_MOST_PENALTIES = 3  # a laboratory may have a code for each kind of failure
_FEWEST_ORDINARY = 4  # distinct values, to know their span
_PENALTY_GAP = 2.0  # in spans of the ordinary values, for a value that recurs
_DWARFING_GAP = 8.0  # in sizes of the largest ordinary value, for any value
_FEWEST_HITS = 5  # a measurement would hardly be exactly 1 so often, and otherwise 0

Spelling = Literal["digits", "words", "per cent"]


class Mark(IntEnum):
    """What a cell says besides its value. In a row of several outcomes the highest mark counts."""

    NONE = 0
    PENDING = 1
    AT_LEAST = 2
    AT_MOST = 3
    FAILED = 4
    SKIPPED = 5


_MARKS = (
    dict.fromkeys(PENDING, Mark.PENDING)
    | dict.fromkeys(["failed", "failed run"], Mark.FAILED)
    | dict.fromkeys(["skip", "skipped"], Mark.SKIPPED)
)
_BOUND_SIGNS = {Mark.AT_LEAST: ">", Mark.AT_MOST: "<"}
_AT_LEAST, _AT_MOST = r"^(>=?|≥)\s*", r"^(<=?|≤)\s*"


@dataclass(frozen=True)
class Outcomes:
    """`values` is NaN for rows with no outcome. A yes/no outcome is 1 for a hit."""

    name: str
    values: Floats
    marks: NDArray[np.int8]
    minimize: bool
    limit: float | None = None  # that a requirement sets on the bad side
    spelling: Spelling = "digits"
    is_number: bool = False  # an option says that it is measured, whatever its values so far
    seeks_best: bool = False  # its single best row is sought, so it is likely to be measured

    @cached_property
    def tried(self) -> Ints:
        """The rows with a value, and those that failed."""
        return np.flatnonzero(~np.isnan(self.values) | (self.marks == Mark.FAILED))

    @cached_property
    def binary(self) -> bool:
        """Whether this is a yes/no outcome, as far as its cells so far and the options tell."""
        return not self.seeks_best if self.is_ambiguous else self._may_be_binary

    @cached_property
    def is_ambiguous(self) -> bool:
        """Whether its few 0s and 1s could as well be small measurements."""
        if self.spelling == "words" or not self._may_be_binary or np.isnan(self.values).all():
            return False
        return bool(np.count_nonzero(self.values == 1) < _FEWEST_HITS)

    @cached_property
    def _may_be_binary(self) -> bool:
        values = self.values[~np.isnan(self.values)]
        if not np.all((values == 0) | (values == 1)):
            return False
        if self.spelling == "words" or not len(values):
            return True
        has_bounds = np.isin(self.marks[self.tried], list(_BOUND_SIGNS)).any()
        return not (self.is_number or self.spelling == "per cent" or has_bounds)

    @property
    def sign(self) -> float:
        return -1.0 if self.minimize else 1.0

    def spelled(self, row: int) -> str:
        """One row's outcome, for people to read."""
        value, mark = self.values[row], Mark(self.marks[row])
        if np.isnan(value):
            return mark.name.lower() if mark else ""
        return f"{_BOUND_SIGNS.get(mark, '')}{value:.6g}"

    @cached_property
    def penalties(self) -> Floats:
        """Values that stand for a failed run, such as -999."""
        values = self.values[~np.isnan(self.values) & (self.marks == Mark.NONE)]
        return self.sign * _penalties(self.sign * values)

    @cached_property
    def ordinary(self) -> Floats:
        """The values, with the worst ordinary one in place of penalties and failed runs."""
        values = self.values.copy()
        lost = (self.marks == Mark.FAILED) | np.isin(values, self.penalties)
        values[lost] = np.nan
        if lost.any() and not np.isnan(values).all():
            miss = 1.0 if self.minimize else 0.0
            values[lost] = miss if self.binary else self.sign * self._worst(self.sign * values)
        return values

    def _worst(self, signed: Floats) -> float:
        """The worst ordinary value, or less where that would hide that a run was lost."""
        worst, best = float(np.nanmin(signed)), float(np.nanmax(signed))
        if self.limit is not None and worst >= (limit := self.sign * self.limit):
            return limit - (best - limit or 1.0)
        return worst if worst < best else worst - (abs(worst) or 1.0)

    @property
    def sides(self) -> Floats:
        """1 for a row that is better than its value says, -1 for one that is worse, else 0."""
        marked = [self.marks == mark for mark in (Mark.AT_LEAST, Mark.AT_MOST, Mark.FAILED)]
        return np.select(marked, [self.sign, -self.sign, -1.0])

    def only(self, shown: Mask) -> "Outcomes":
        """As if the other rows had not been tried."""
        marks = np.where(shown | (self.marks == Mark.SKIPPED), self.marks, np.int8(Mark.NONE))
        return replace(self, values=np.where(shown, self.values, np.nan), marks=marks)


def _penalties(values: Floats) -> Floats:
    """The few lowest values, if they lie far below all the others. Higher values are better."""
    levels, counts = np.unique(values, return_counts=True)
    for count in range(min(_MOST_PENALTIES, len(levels) - 2), 0, -1):
        lowest, rest = levels[:count], levels[count:]
        gap, span = rest[0] - lowest[-1], rest[-1] - rest[0]
        # A yield of 0 recurs too, and is a measurement.
        recur = counts[:count].min() > 1 and lowest.all() and len(rest) >= _FEWEST_ORDINARY
        dwarf = gap > _DWARFING_GAP * np.abs(rest).max() and (count == 1 or recur)
        if dwarf or (recur and gap > _PENALTY_GAP * span):
            return lowest
    return levels[:0]


def read_marked_outcomes(table: Table, name: str, minimize: bool) -> Outcomes:
    """As `read_outcomes`, with `failed`, `skip` and bounds such as >100 too."""
    if table.frame[name].dtype.is_numeric() or table.frame[name].dtype == pl.Boolean:
        return read_outcomes(table, name, minimize)
    text = table.text(name).str.strip_chars()
    marks = text.str.to_lowercase().replace_strict(_MARKS, default=Mark.NONE, return_dtype=pl.Int8)
    marks = marks.fill_null(Mark.NONE)
    text = text.set(marks != Mark.NONE, None)
    for sign, mark in ((_AT_LEAST, Mark.AT_LEAST), (_AT_MOST, Mark.AT_MOST)):
        is_bound = text.str.contains(rf"{sign}[-+−]?[.,]?\d").fill_null(False)
        marks, text = marks.set(is_bound, mark), text.str.replace(sign, "").zip_with(is_bound, text)
    plain = read_outcomes(replace(table, frame=table.frame.with_columns(text)), name, minimize)
    return replace(plain, marks=marks.to_numpy())


def read_outcomes(table: Table, outcome: str, minimize: bool) -> Outcomes:
    """Yes/no in the usual spellings, or numbers; blank if not tried, `pending` if under way."""
    name = table.find(str(outcome))
    if name is None:
        raise table.lacks(
            f"no column {listing([outcome])}. If nothing was tried yet, add an empty one."
        )
    if not len(table):
        raise InputError(f"{table.name} has a header and no rows.")
    marks = np.zeros(len(table), np.int8)
    values: Floats
    spelling: Spelling
    if table.frame[name].dtype.is_numeric() or table.frame[name].dtype == pl.Boolean:
        values = table.numbers(name)
        spelling = "words" if table.frame[name].dtype == pl.Boolean else "digits"
    else:
        text = table.text(name).str.strip_chars().replace("", None)
        is_pending = text.str.to_lowercase().is_in(PENDING).fill_null(False)
        values = _read_results(table, text.set(is_pending, None))
        marks[is_pending.to_numpy()] = Mark.PENDING
        spelling = _spelling(text.filter(~np.isnan(values)))
    if (huge := np.abs(values) > MAX_MAGNITUDE).any():
        raise InputError(
            f"{table.where(int(huge.argmax()))}: the outcome is beyond ±{MAX_MAGNITUDE:g}. "
            "Correct it, or use a larger unit."
        )
    kind = table.types.get(name)
    if kind == "category":
        spelling = "words"
    return Outcomes(name, values, marks, minimize, spelling=spelling, is_number=kind == "number")


def _spelling(results: pl.Series) -> Spelling:
    if results.str.ends_with("%").any():
        return "per cent"
    return "digits" if results.str.contains(r"\d").all() else "words"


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
