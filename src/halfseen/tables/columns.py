"""The one typer: what a column holds, and whether it only names the rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import warn
from halfseen.core.options import option
from halfseen.core.parallel import run_threads
from halfseen.tables import cells
from halfseen.tables.table import Table
from halfseen.tables.times import are_dates, read_times

Values: TypeAlias = Floats | pl.Series

_BLOCK_CELLS = 500_000  # columns are typed this many cells at a time
_FIRST_CELLS = 200  # these settle most questions about a column
_DISTINCT_SHARE = 0.9  # names may repeat a little, by mistake
_MOST_GRADES = 64
_CHANCE_REPEATS = 10
_TRUE = ["True", "TRUE", "true"]
_FALSE = ["False", "FALSE", "false"]
_PLAIN_START = re.compile(r"(?i)[-+.\d]|(true|false|na)$")
_CODE = r"^0\d\d+$"  # such as 007, which makes names of its whole column
_ID_TITLE = re.compile(r"(?i:(^|[\W_])(u?u?id|code|key))$|[a-z](Id|ID)$")
_ROW_TITLE = re.compile(r"(?i)(^|[\W_])row$|#$|^index$")


@dataclass(frozen=True)
class Column:
    """Numbers, yes or no as 1 or 0, and times in seconds are floats; the other kinds are text."""

    name: str
    kind: Literal["number", "flag", "time", "category", "text"]  # text almost never repeats
    values: Values
    is_label: bool = False  # it names the rows
    is_counter: bool = False  # it counts them, under a title that doesn't say so
    doubt: str = ""

    @property
    def gaps(self) -> Mask:
        values = self.values
        return values.is_null().to_numpy() if isinstance(values, pl.Series) else np.isnan(values)


def type_column(table: Table, name: str | int) -> Column:
    return type_columns(table, [table.require(name)])[0]


def type_columns(table: Table, names: Iterable[str]) -> list[Column]:
    """Type the columns of these exact titles, as the user set or else as their cells show."""
    names, size = list(names), max(_BLOCK_CELLS // max(len(table), 1), 1)
    blocks = [names[start : start + size] for start in range(0, len(names), size)]
    typed = run_threads(lambda block: _type_block(table, block), blocks, "Reading")
    columns = [column for block in typed for column in block]
    for column in columns:
        if column.doubt:
            warn(column.doubt)
    return columns


def level_names(table: Table, name: str | int) -> pl.Series:
    """The column as categories, each under its commonest spelling, to show to the user."""
    levels = type_column(table.with_types({name: "category"}), name).values
    pairs = pl.DataFrame({"text": table.text(name), "level": levels}).drop_nulls()
    counts = pairs.group_by("text", "level").len().sort("len", "text", descending=[True, False])
    usual = counts.unique("level", keep="first")
    return pl.Series(levels).replace_strict(usual["level"], usual["text"], return_dtype=pl.String)


def _type_block(table: Table, names: list[str]) -> list[Column]:
    plain = _plain_columns(table, [name for name in names if name not in table.types])
    found = [plain.get(name) or _typed(table, name) for name in names]
    return [column if column.name in table.types else _with_role(table, column) for column in found]


def _plain_columns(table: Table, names: list[str]) -> dict[str, Column]:
    """The columns of text that are as programs write them. Most are, so one cast serves all."""
    columns = [column for name in names if (column := table.frame[name]).dtype == pl.String]
    columns = [column for column in columns if len(column) and _PLAIN_START.match(column[0] or "0")]
    if not columns:
        return {}
    text, filled = pl.concat(columns, rechunk=False), [column.count() for column in columns]

    def count(cells: pl.Series) -> Ints:
        return np.asarray(cells.fill_null(False).to_numpy().reshape(len(columns), -1).sum(axis=1))

    values = text.cast(pl.Float64, strict=False).to_numpy(writable=True).reshape(len(columns), -1)
    unread = filled - np.isfinite(values).sum(axis=1)
    are_flags = np.zeros(len(columns), bool)
    if unread.any():
        are_flags = (count(text.is_in(_TRUE + _FALSE)) == len(table)) & (unread > 0)
        unread -= count(text == "NA")
    if are_flags.any():
        values[are_flags] = text.is_in(_TRUE).to_numpy().reshape(values.shape)[are_flags]
    not_plain = rf"{_CODE}|\." if table.decimal_comma else _CODE  # the point may mark thousands
    if not unread.all() and (odd := text.str.contains(not_plain)).any():
        unread += count(odd)
    return {
        column.name: Column(column.name, "flag" if is_flag else "number", numbers)
        for column, numbers, is_flag, faults in zip(columns, values, are_flags, unread, strict=True)
        if is_flag or not faults
    }


def _typed(table: Table, name: str) -> Column:
    given, kind = table.types.get(name), table.frame[name].dtype
    if given == "number":
        return Column(name, "number", table.numbers(name))
    if given == "time" or (not given and kind in (pl.Date, pl.Datetime)):
        return Column(name, "time", _seconds(table, name))
    if not given and kind.is_temporal():
        return Column(name, "number", table.frame[name].to_physical().cast(float).to_numpy())
    if not given and (kind.is_numeric() or kind == pl.Boolean):
        return Column(name, "flag" if kind == pl.Boolean else "number", table.read_numbers(name)[0])
    text = table.text(name)
    if given == "text":
        return Column(name, "text", text, is_label=True)
    # Each spelling is read once: a column of categories has few.
    spellings = text.drop_nulls().unique(maintain_order=True)
    words = _without_gaps(spellings)
    if given and words.cast(pl.Float64, strict=False).count() < words.count():
        words = spellings.str.normalize("NFKC")  # among words that are set as levels, NA is one
    found = None if given else _as_values(table, text, spellings, words)
    if isinstance(found, Column):
        return found
    levels = cells.categories(words)
    values = text.replace_strict(spellings, levels, default=None, return_dtype=pl.String)
    distinct = levels.drop_nulls().n_unique()
    is_text = not given and distinct > max(_DISTINCT_SHARE * values.count(), 1)
    return Column(name, "text" if is_text else "category", values, doubt=found or "")


def _without_gaps(spellings: pl.Series) -> pl.Series:
    words = spellings.str.normalize("NFKC").str.strip_chars()
    is_level = (words.str.to_lowercase() == "none") | (words == "Na")  # no treatment; sodium
    if "+" in words:
        is_level |= words == "-"
    if words.str.contains("^[A-Z]{2}$").all():
        is_level |= words == "NA"  # North America, or Namibia
    return words.set((cells.is_missing(words) & ~is_level) | (words == ""), None)


def _as_values(
    table: Table, text: pl.Series, spellings: pl.Series, words: pl.Series
) -> Column | str | None:
    """The column if it holds yes and no, times or numbers; otherwise any doubt about that."""
    name, filled = text.name, words.drop_nulls()
    if len(filled) < _FIRST_CELLS and _are_flags(filled):
        flags = text.replace_strict(spellings, cells.parse_flags(words), default=None)
        return Column(name, "flag" if len(filled) else "number", flags.cast(float).to_numpy())
    sample = filled.head(_FIRST_CELLS)
    if not sample.str.contains(r"\d").any():
        return None
    if are_dates(sample, table.options.get("time_format")):
        try:
            return Column(name, "time", _seconds(table, name))
        except InputError as error:
            return f"{error} For now, the column is read as text."
    if filled.str.contains(_CODE).any() or not sample.str.contains(r"^\W*\d").any():
        return None
    numbers, unread = table.read_numbers(name)
    known, strays = numbers[~np.isnan(numbers)], text.gather(unread)
    levels = len(np.unique(known))
    if len(known) < len(strays) and levels <= strays.n_unique():
        return None
    if not len(strays):
        return Column(name, "number", numbers)
    shown = f"{table.where(unread[0])}: {listing(strays.unique(maintain_order=True), 5)}"
    # Grades such as 1 to 22, X and Y, or 2, 3 and 4+, all recur. A typo doesn't.
    are_few = levels <= min(_MOST_GRADES, len(known) / 2) and are_whole(known)
    are_grades = are_few and strays.is_duplicated().all()
    read, other = ("categories", "number") if are_grades else ("gaps", "category")
    doubt = (
        f"{shown} among the numbers of {name!r}: read as {read}. If that is wrong, correct them "
        f"or give {option('types', {name: other})}."
    )
    return doubt if are_grades else Column(name, "number", numbers, doubt=doubt)


def _are_flags(words: pl.Series) -> bool:
    """T and F are yes and no, but T, F and N are three things."""
    letters = words.filter(words.str.contains("^[A-Za-z]$")).str.to_lowercase().unique()
    return not cells.parse_flags(words).has_nulls() and cells.parse_flags(letters).is_unique().all()


def _seconds(table: Table, name: str) -> Floats:
    values = table.frame[name]
    gaps = values.is_null() if values.dtype.is_temporal() else cells.is_missing(table.text(name))
    filled = ~gaps.to_numpy()
    column = replace(table, frame=table.frame[[name]])
    seconds = np.full(len(table), np.nan)
    seconds[filled] = read_times(column.take(filled), name).seconds
    return seconds


def _with_role(table: Table, column: Column) -> Column:
    name, values = column.name, column.values
    if name in table.labels or column.kind == "text":
        return replace(column, is_label=True)
    if isinstance(values, pl.Series) or column.kind != "number":
        return column
    is_id = _ID_TITLE.search(name)
    if (is_id or _ROW_TITLE.search(name)) and are_whole(values):
        known = values[~np.isnan(values)]
        if len(np.unique(known)) > max(_DISTINCT_SHARE * len(known), 1):
            return replace(column, is_label=True)
        if is_id:  # numbers that stand for suppliers or plates have no order
            codes = pl.Series(name, values).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
            return replace(column, kind="category", values=codes)
    may_count = table.options.get("row_labels") is not False
    return replace(column, is_counter=True) if may_count and _counts_rows(values) else column


def _counts_rows(values: Floats) -> bool:
    """Row numbers in any order, even with some rows filtered out."""
    first = values[:10].tolist()
    could_differ = len(set(first)) == max(len(first), 2) and np.ptp(values) >= len(values) - 1
    if not could_differ or not are_whole(values):
        return False
    steps, is_long = np.diff(np.sort(values)), len(values) >= _FIRST_CELLS
    if np.all(steps == 1):
        return is_long or values.min() in (0, 1)
    # Measurements this close together would have repeated by chance, unless they are on a grid.
    crowded = len(values) > 2 * _CHANCE_REPEATS * np.median(steps)
    return bool(is_long and crowded and steps.min() == 1)


def are_whole(numbers: Floats) -> bool:
    """Gaps aside."""
    return not any(np.any(part > np.floor(part)) for part in (numbers[:_FIRST_CELLS], numbers))
