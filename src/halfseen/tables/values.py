"""One column of a table as numbers or as categories, however its cells were typed."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.tables import cells
from halfseen.tables.identifiers import Values, are_whole, has_leading_zeros
from halfseen.tables.sources import as_table
from halfseen.tables.table import Table
from halfseen.tables.times import read_times

_SAMPLE = 200
_NUMERIC_SHARE, _MOST_GRADES = 0.8, 64
_DATE = r"\w[-/., ]+\w+[-/., ]+\d\d"
_UNIT = r"^[-+−]?[\d.,]+( ?[\p{L}°][\p{L}°/]*)$"
_WORD = r"(?i)^(no|\p{L}[^()\[\]=#\d]{2,}\d*)$"


def read_values(table: Table, name: str) -> tuple[Values, bool]:
    """Numbers with NaN for gaps, or categories as text; and whether the numbers are times."""
    column = table.frame[name]
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean:
        numbers = column.to_physical() if column.dtype.is_temporal() else column
        return _finite(numbers), column.dtype.is_temporal()
    text = table.text(name)
    are_names = has_leading_zeros(text)
    plain = text.cast(pl.Float64, strict=False)
    marks_thousands = table.decimal_comma and text.str.contains(".", literal=True).any()
    if plain.null_count() == text.null_count() and not (are_names or marks_thousands):
        return _finite(plain), False
    # Each spelling is read once: a column of categories has few.
    spellings = text.drop_nulls().unique(maintain_order=True)
    words = spellings.str.normalize("NFKC").str.strip_chars()
    is_level = (words.str.to_lowercase() == "none") | (words == "Na")  # no treatment; sodium
    if words.str.contains("^[A-Z]{2}$").all():
        is_level |= words == "NA"  # North America, or Namibia
    words = words.set((cells.is_missing(words) & ~is_level) | (words == ""), None)
    has_digits = words.drop_nulls().head(_SAMPLE).str.contains(r"\d").any()
    meanings = times = _as_times(words) if has_digits else None
    if meanings is None:
        meanings = _as_flags(words)
    if meanings is None and has_digits and not are_names:
        meanings = _as_numbers(table, spellings, words)
    read = text.replace_strict(
        spellings, categories(words) if meanings is None else meanings, default=None
    )
    return (read if meanings is None else _finite(read)), times is not None


def categories(words: pl.Series) -> pl.Series:
    """Letter case is a slip, except among formulas (Co, CO) and genotypes (Aa, AA)."""
    folded = words.str.to_lowercase().str.strip_suffix(".")
    is_word = words.str.contains(_WORD).fill_null(False)
    is_mixed = words.str.contains(r"\p{Lu}") & words.str.contains(r"\p{Ll}")
    return folded.zip_with(is_word, words) if (is_mixed & ~is_word).any() else folded


def _as_times(words: pl.Series) -> pl.Series | None:
    if words.drop_nulls().head(_SAMPLE).str.contains(_DATE).all():
        filled = words.is_not_null().to_numpy()
        seconds = np.full(len(words), np.nan)
        with suppress(InputError):  # dates that can be read in two ways are only labels
            seconds[filled] = read_times(as_table({"time": words.drop_nulls()}), "time").clock
            return pl.Series(seconds)
    return None


def _as_flags(words: pl.Series) -> pl.Series | None:
    if words.filter(words.str.contains("^[A-Za-z]$")).str.to_lowercase().n_unique() > 2:
        return None  # T, F and N are three things
    if len(words) < _SAMPLE and (flags := cells.parse_flags(words)).count() == words.count():
        return flags
    return None


def _as_numbers(table: Table, spellings: pl.Series, words: pl.Series) -> pl.Series | None:
    """The spellings as numbers, if they are numbers with one unit or with a few strays."""
    sample = words.drop_nulls().head(_SAMPLE)
    units = sample.str.extract(_UNIT)
    if units.n_unique() == 1 and units[0]:
        words, sample = words.str.strip_suffix(units[0]), sample.str.strip_suffix(units[0])
    if cells.parse_numbers(sample, table.decimal_comma)[0].count() < _NUMERIC_SHARE * len(sample):
        return None
    numbers, doubtful = cells.parse_numbers(words, table.decimal_comma)
    strays = words.filter(numbers.is_null()).drop_nulls()
    are_grades = len(words) <= _MOST_GRADES and are_whole(numbers.to_numpy())
    if len(strays) and are_grades and strays.str.contains("^[A-Z]{1,2}$").all():
        return None  # chromosomes 1 to 22, X and Y
    if len(strays):
        note(f"Column {words.name!r} holds numbers; taken as gaps: {listing(strays, 5)}.")
    if doubtful is not None:  # refused, unless the rest of the table shows what 1,234 means
        readable = words.set(numbers.is_null() | numbers.is_infinite(), None)
        column = table.text(words.name).replace_strict(spellings, readable, default=None)
        replace(table, frame=table.frame.with_columns(column)).numbers(words.name)
    return numbers


def _finite(column: pl.Series) -> Floats:
    numbers = column.cast(pl.Float64).to_numpy()
    return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers
