"""What a cell's text means: a gap, a number, yes or no."""

import polars as pl

MISSING = ["na", "n/a", "nan", "null", "none", "#n/a", "<na>", "?", "-", "--", "–", "—", "."]
YES = ["1", "true", "t", "yes", "y", "oui", "ja", "si", "sí", "vrai", "wahr"]
NO = ["0", "false", "f", "no", "n", "non", "nein", "faux", "falsch"]

_FORMULA_START = r"'*[=+\-@\t\r]"


def is_missing(text: pl.Series) -> pl.Series:
    """Blank, or one of the usual spellings of a gap."""
    return text.str.to_lowercase().is_in(MISSING).fill_null(True)


def parse_numbers(text: pl.Series, comma_is_decimal: bool) -> tuple[pl.Series, int | None]:
    """Floats, null where a cell is no number; and a row that can be read two ways, if any.

    The column as a whole decides between 1,234.5 and 1.234,5. Where it gives no clue, as with
    only cells like 1,234 or 1.234, `comma_is_decimal` does.
    """
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() == text.null_count() and not comma_is_decimal:
        return values, None
    text = text.str.replace_all(r"\b[\s'’](\d{3})", "$1").str.replace_all(r"[$€£¥]\s?|\s$", "")
    text = (
        text.str.strip_chars()
        .str.replace("−", "-")
        .str.replace(r"^\(([\d.,]+)\)$|^([\d.,]*\d)-$", "-$1$2")
    )
    scale = 1 + 99 * text.str.ends_with("%").cast(pl.Float64)
    text = text.str.strip_suffix("%").str.strip_chars()
    with_point = _with_marks(text, group=",", decimal=".")
    with_comma = _with_marks(text, group=".", decimal=",")
    surplus = with_comma.count() - with_point.count()
    doubtful = (with_point != with_comma).fill_null(False) & (surplus == 0)
    use_comma = surplus > 0 or (surplus == 0 and comma_is_decimal)
    values = (with_comma if use_comma else with_point) / scale
    return values, doubtful.arg_max() if doubtful.any() else None


def decimal_mark(text: pl.Series) -> str:
    """The decimal mark that these cells show beyond doubt, or "" if they show none."""
    shown = {
        mark: text.str.contains(rf"^[+-]?(0\{mark}\d+|[\d\{group}]+\{mark}(\d\d?|\d{{4,}}))$").sum()
        for mark, group in ((".", ","), (",", "."))
    }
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


def shield_formulas(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run. Numbers need none."""
    risky = text.str.contains(f"^{_FORMULA_START}") & ~text.str.contains(r"^[+-][\d.,]*$")
    return text.zip_with(~risky.fill_null(False), "'" + text) if risky.any() else text


def unshield_formulas(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'({_FORMULA_START})", "$1")
