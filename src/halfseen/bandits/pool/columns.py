"""Which columns of a sheet to learn from, and whether as numbers or as categories."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from halfseen.bandits.pool.levels import Floats, Rows
from halfseen.core.errors import InputError, listing
from halfseen.core.parallel import run_threads
from halfseen.core.progress import note
from halfseen.tables import Table, cells
from halfseen.tables.times import read_times

Values = Floats | pl.Series

_SAMPLE = 200
_NUMERIC_SHARE = 0.8
_LONG_RUN = 200
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid|cid|sku|code|key))$|[a-z](Id|ID)$")
_COUNTER_NAME = re.compile(
    r"(?i)(^|[\W_])(row|index|idx|no|nr|num|number|serial)\.?$|#$|^(column_1|unnamed.*)$"
)
_DATE = r"\w[-/., ]+\w+[-/., ]+\d\d"


@dataclass(frozen=True)
class Columns:
    """Numbers are arrays with NaN for gaps, and categories are text series."""

    used: dict[str, Values]
    left_out: dict[str, str]  # the reason for each


def read_columns(
    table: Table, outcome: str, ignore: Collection[str], use: Collection[str], untried: Rows
) -> Columns:
    """Type every column but the outcome. `use` overrules the test for identifiers."""
    left_out = dict.fromkeys(map(table.require, ignore), "ignored")
    forced = set(map(table.require, use))
    names = [name for name in table.columns if name != outcome and name not in left_out]

    def read(name: str) -> tuple[Values, str | None]:
        values = _read(table, name)
        reason = _uselessness(values, untried)
        if not reason and name not in forced and _is_identifier(name, values, len(names) == 1):
            reason = "an identifier"
        elif _ID_NAME.search(name) and name not in forced and isinstance(values, np.ndarray):
            # Numbers that stand for suppliers or plates have no order.
            whole = np.all(np.isnan(values) | (values % 1 == 0))
            values = pl.Series(values).fill_nan(None).cast(pl.String) if whole else values
        return values, reason

    used = {}
    for name, (values, reason) in zip(names, run_threads(read, names, "Reading"), strict=True):
        if reason:
            left_out[name] = reason
        else:
            used[name] = values
    _refuse_captions(table, used)
    for reason in sorted(set(left_out.values()) - {"ignored"}):
        named = listing(name for name in left_out if left_out[name] == reason)
        note(f"Not learned from, being {reason}: {named}.")
    return Columns(used, left_out)


def _refuse_captions(table: Table, used: dict[str, Values]) -> None:
    """A row of units or a footnote is not something to try, and would shift the row numbers."""
    numeric = {name: values for name, values in used.items() if isinstance(values, np.ndarray)}
    for row in (0, len(table) - 1):
        if len(numeric) < 2 or not all(np.isnan(values[row]) for values in numeric.values()):
            continue
        typed = table.frame[row, list(numeric)].select(pl.selectors.string())
        if not all(cells.is_missing(cell).all() for cell in typed):
            raise InputError(
                f"{table.where(row)} has words and no number in the columns of numbers. If it is "
                "a row of units or a note, delete it; otherwise leave those cells blank."
            )


def _read(table: Table, name: str) -> Values:
    column = table.frame[name]
    if column.dtype.is_temporal():
        column = column.to_physical()
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return _finite(column)
    text = table.text(name)
    if (plain := text.cast(pl.Float64, strict=False)).null_count() == text.null_count():
        return _finite(plain)
    # Each spelling is read once: a column of categories has few.
    spellings = text.drop_nulls().unique(maintain_order=True)
    words = spellings.str.normalize("NFKC").str.strip_chars()
    gaps = (cells.is_missing(words) & (words.str.to_lowercase() != "none")) | (words == "")
    words = words.set(gaps, None)
    meanings = _as_numbers(table, text, words)
    if meanings is None:
        # Letter case is a slip in a word, but not in a formula (Co, CO) or a genotype (Aa, AA).
        is_word = words.str.contains(r"(?i)^(no|\p{L}[^()\[\]=#\d]{2,}\d*)$").fill_null(False)
        meanings = words.str.to_lowercase().str.strip_suffix(".").zip_with(is_word, words)
    read = text.replace_strict(spellings, meanings, default=None)
    return read if read.dtype == pl.String else _finite(read)


def _as_numbers(table: Table, text: pl.Series, words: pl.Series) -> pl.Series | None:
    """The spellings as numbers, if they are flags, dates, or numbers with a few strays."""
    sample = words.drop_nulls().head(_SAMPLE)
    if len(sample) < _SAMPLE and (flags := cells.parse_flags(words)).count() == words.count():
        return flags
    if not sample.str.contains(r"\d").any():
        return None

    def sheet(kept: pl.Series) -> Table:
        places = (text.is_first_distinct() & text.is_not_null()).to_numpy()
        return replace(table, frame=kept.to_frame(), rows=table.rows[places])

    if sample.str.contains(_DATE).all():
        filled = words.is_not_null().to_numpy()
        seconds = np.full(len(words), np.nan)
        with suppress(InputError):  # dates that can be read in two ways are only labels
            seconds[filled] = read_times(sheet(words).take(filled), text.name).clock
            return pl.Series(seconds)
    decimal_comma = table.decimal_comma
    if cells.parse_numbers(sample, decimal_comma)[0].count() < _NUMERIC_SHARE * len(sample):
        return None
    numbers, _ = cells.parse_numbers(words, decimal_comma)
    strays = words.filter(numbers.is_null()).drop_nulls()
    if len(strays):
        note(f"Column {text.name!r} holds numbers; taken as gaps: {listing(strays, 5)}.")
    readable = words.set(numbers.is_null() | numbers.is_infinite(), None)
    return pl.Series(sheet(readable).numbers(text.name))  # it refuses ambiguous commas


def _finite(column: pl.Series) -> Floats:
    numbers = column.cast(pl.Float64).to_numpy()
    return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers


def _uselessness(values: Values, untried: Rows) -> str | None:
    gaps = np.isnan(values) if isinstance(values, np.ndarray) else values.is_null().to_numpy()
    if gaps.all() or (not gaps.any() and (values == values[0]).all()):
        return "the same in every row"
    if len(untried) and gaps[untried].all():
        return "blank in every untried row"  # notes or readings that come with the outcome
    return None


def _is_identifier(name: str, values: Values, alone: bool) -> bool:
    if isinstance(values, pl.Series):
        return values.drop_nulls().n_unique() > 0.9 * values.count() and values.count() > 1
    known = values[~np.isnan(values)]
    if np.any(known[:_SAMPLE] % 1) or np.any(known % 1):
        return False
    steps = np.diff(np.sort(known))
    if _ID_NAME.search(name) or _COUNTER_NAME.search(name):
        return bool(np.count_nonzero(steps) >= 0.9 * len(steps))
    if alone or len(known) < len(values) or not steps.all():
        return False  # a lone column of 1, 2, 3, ... is a dose or a position
    counts_up = bool(np.all(steps == 1))
    if len(known) < _LONG_RUN:
        return counts_up and known.min() in (0, 1)
    return counts_up or bool(np.all(np.diff(known) > 0) and np.ptp(steps) > 0)
