"""Text to cells: quotes, and rows of unequal length."""

import csv
import io
import re
from pathlib import Path

import polars as pl

from halfseen.core.errors import InputError
from halfseen.networks.io.old.separators import WORD, with_separator

MAX_COLUMNS = 50_000
_SAMPLE_CHARACTERS = 2**20
COMMENT = r"^[#%](\s|[#%]|$)"
_ALWAYS_PADDED = 2**25  # cells, once short rows are filled out to the longest


def text_cells(text: str, path: str | Path, split_spaces: bool) -> tuple[pl.DataFrame, str]:
    """The cells, and the separator between them."""
    text, separator = with_separator(text)
    if not separator:
        return _spaced_cells(text, path, split_spaces), " "
    try:
        spaced_quotes = f'{separator} "' in text
        body = _requoted(text, separator, path) if spaced_quotes else text
        return _separated_cells(body, separator, path), separator
    except pl.exceptions.ComputeError:
        return _separated_cells(_requoted(text, separator, path), separator, path), separator


def _separated_cells(text: str, separator: str, path: str | Path) -> pl.DataFrame:
    def parse(width: int) -> pl.DataFrame:
        _check_width(path, width, text)
        head = separator.join(f"c{index}" for index in range(width))
        return pl.read_csv(
            f"{head}\n{text}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )

    def widest(part: str) -> int:
        lines = pl.read_lines(part.encode()).to_series()
        return 1 + int(lines.str.count_matches(separator, literal=True).to_numpy().max(initial=0))

    # A spare column shows rows that are longer than the first ones, which polars would cut.
    cells = parse(widest(text[:_SAMPLE_CHARACTERS]) + 1)
    return parse(widest(text) + 1) if cells.to_series(-1).count() else cells


def _requoted(text: str, separator: str, path: str | Path) -> str:
    """The text with quotes as polars demands them: it refuses 5" and a space before a quote."""
    out = io.StringIO()
    text = re.sub(r'(?m)^([#%] [^"\n]*)".*', r"\1", text)
    text = re.sub(f'" +(?=[{re.escape(separator)}\n])', '"', text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        csv.writer(out, delimiter=separator, lineterminator="\n").writerows(reader)
    except csv.Error as error:
        raise InputError(
            f"{path}, row {reader.line_num} or above: a quote is not closed where it should be "
            f"({error}). Close it, or double it inside a quoted cell."
        ) from error
    return out.getvalue()


def _spaced_cells(text: str, path: str | Path, split: bool) -> pl.DataFrame:
    lines = pl.read_lines(text.encode()).to_series()
    lines = lines.set(lines.str.contains(COMMENT), "")
    if not split:
        return lines.str.strip_chars().str.replace(r'^"(.*)"$', "$1").to_frame("c0")
    tokens = lines.str.extract_all(WORD)
    width = int(tokens.list.len().to_numpy().max(initial=1))
    _check_width(path, width, text)
    cells = tokens.list.to_struct(fields=[f"c{index}" for index in range(width)]).struct.unnest()
    return cells.select(pl.all().str.strip_chars('"')) if '"' in text else cells


def _check_width(path: str | Path, width: int, text: str) -> None:
    padded = width * (1 + text.count("\n"))
    if width > MAX_COLUMNS + 1 or padded > _ALWAYS_PADDED + 20 * len(text):
        raise InputError(
            f"{path} has a row of some {width:,} cells: far more than its other rows, or than the "
            f"limit of {MAX_COLUMNS:,}."
        )
