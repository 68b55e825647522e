"""What a cell's text means: a gap, a number, yes or no, a category, a title."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

MISSING = ["na", "n/a", "nan", "null", "none", "#n/a", "<na>", "?", "-", "--", "–", "—", "."]
YES = ["1", "true", "t", "yes", "y", "oui", "ja", "si", "sí", "vrai", "wahr"]
NO = ["0", "false", "f", "no", "n", "non", "nein", "faux", "falsch"]
FORMULA_START = r"'*[=+\-@\t\r]"

_UNIT = r"^[-+−]?[\d.,]+( ?[\p{L}°][\p{L}°/]*)$"
_WORD = r"(?i)^(no|\p{L}[^()\[\]=#\d]{2,}\d*)$"


def is_missing(text: pl.Series) -> pl.Series:
    """Blank, or one of the usual spellings of a gap."""
    return text.str.to_lowercase().is_in(MISSING).fill_null(True)


def as_text(column: pl.Series) -> pl.Series:
    """A column of any type as text. Lists and bytes have none."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return pl.repeat(None, len(column), dtype=pl.String, eager=True).alias(column.name)
    if column.dtype.is_float():
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.dt.to_string("iso") if column.dtype == pl.Duration else column.cast(pl.String)


def plain_numbers(text: pl.Series) -> pl.Series:
    """Floats with either decimal mark and nothing else; null where a cell is no such number."""
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def parse_numbers(text: pl.Series, comma_is_decimal: bool) -> tuple[pl.Series, int | None]:
    """Floats, null where a cell is no number; and a row that can be read two ways, if any.

    The column as a whole decides between 1,234.5 and 1.234,5. Where it gives no clue, as with
    only cells like 1,234 or 1.234, `comma_is_decimal` does.
    """
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() == text.null_count() and not comma_is_decimal:
        return values, None
    with_point, with_comma = parse_both_ways(text)
    surplus = with_comma.count() - with_point.count()
    doubtful = (with_point != with_comma).fill_null(False) & (surplus == 0)
    use_comma = surplus > 0 or (surplus == 0 and comma_is_decimal)
    return with_comma if use_comma else with_point, doubtful.arg_max() if doubtful.any() else None


def parse_both_ways(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The numbers if the decimal mark is a point, and if it is a comma."""
    text = text.str.replace_all(r"\b[\s'’](\d{3})", "$1").str.replace_all(r"[$€£¥]\s?|\s$", "")
    text = text.str.strip_chars().str.replace_many([*"−０１２３４５６７８９．"], [*"-0123456789."])
    text = text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]*\d)-$", "-$1$2")
    units = text.filter(text.str.contains(r"\d")).str.extract(_UNIT).unique()
    if len(units) == 1 and units[0] and text.count() > 1:  # every number has the same unit
        text = text.str.strip_suffix(units[0])
    scale = text.str.ends_with("%").replace_strict({True: 100.0, False: 1.0}, default=1.0)
    text = text.str.strip_suffix("%").str.strip_chars()
    return _with_marks(text, ",", ".") / scale, _with_marks(text, ".", ",") / scale


def decimal_mark(text: pl.Series) -> str:
    """The decimal mark that these cells show beyond doubt, or "" if they show none."""
    clear = r"^[+-]?((0|\d{{4,}})\{0}\d+|[\d\{1}]+\{0}(\d\d?|\d{{4,}}))$"
    shown = {marks[0]: text.str.contains(clear.format(*marks)).sum() for marks in (".,", ",.")}
    return max(shown, key=lambda mark: shown[mark]) if any(shown.values()) else ""


def _with_marks(text: pl.Series, group: str, decimal: str) -> pl.Series:
    grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{decimal}\d*)?$")
    valid = grouped | ~text.str.contains(group, literal=True)
    plain = text.str.replace_all(group, "", literal=True).str.replace(decimal, ".", literal=True)
    return plain.cast(pl.Float64, strict=False).set(~valid.fill_null(False), None)


def parse_flags(text: pl.Series) -> pl.Series:
    """1 for yes, 0 for no, and null for anything else."""
    meaning = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
    words = text.str.to_lowercase().str.replace(r"^([01])([.,]0*)?(e[+-]?0+)?$", "$1")
    return words.replace_strict(meaning, default=None, return_dtype=pl.Float64)


def categories(words: pl.Series) -> pl.Series:
    """Letter case is a slip, except among formulas (Co, CO) and genotypes (Aa, AA)."""
    words = words.str.replace_all(r"\s+", " ").str.replace(r"(.)[. ]+$", "$1")
    folded = words.str.to_lowercase()
    is_word = words.str.contains(_WORD).fill_null(False)
    is_mixed = words.str.contains(r"\p{Lu}") & words.str.contains(r"\p{Ll}")
    return folded.zip_with(is_word, words) if (is_mixed & ~is_word).any() else folded


def fold(title: str) -> str:
    """A title reduced to what people mean by it."""
    return re.sub(r"^# ?(?=.)|[\s_\-]+", "", title).casefold()


def column_names(titles: Sequence[str | None]) -> list[str]:
    """The titles, filled in, made distinct and safe to pass to polars."""
    seen: Counter[str] = Counter()
    for number, title in enumerate(titles, start=1):
        title = title or f"column_{number}"
        if title == "*" or (title[0], title[-1]) == ("^", "$"):
            title += " "  # or polars would take the name for a pattern
        while title in seen:
            seen[title] += 1
            title = f"{title}_{seen[title]}"
        seen[title] = 1
    return list(seen)
