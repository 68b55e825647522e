"""Text to cells: the separator, quotes, and rows of unequal length."""

import csv
import io
import re
from pathlib import Path

import polars as pl

from halfseen.core.errors import InputError

MAX_COLUMNS = 50_000
SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 2**20
COMMENT = r"^[#%](\s|[#%]|$)"
_ALWAYS_PADDED = 2**25  # cells, once short rows are filled out to the longest
_WORD = r'"[^"]*"|\S+'
_SEPARATORS = [",", ";", "\t", "|"]


def text_cells(text: str, path: str | Path, split_spaces: bool) -> tuple[pl.DataFrame, str]:
    """The cells, and the separator between them."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if declared := re.match(r"sep=(.)\n", text):  # Excel's own hint
        text = text[declared.end() - 1 :]
    if "```" in text or "---" in text[:_SAMPLE_CHARACTERS]:  # pasted from Markdown or a terminal
        text = re.sub(r"(?m)^(```\w*|[|:+ ]*+---[-|:+ ]*+)[ \t]*$", "", text)
    lines = (match.group() for match in re.finditer(r"(?m)^(?![#%](\s|[#%]|$)).*\S.*$", text))
    sample = [line for line, _ in zip(lines, range(SAMPLE_LINES), strict=False)]
    separator = declared.group(1) if declared else _separator(sample)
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


def _separator(sample: list[str]) -> str:
    # The later lines only: a title above the table has punctuation of its own.
    later = [line[:2000] for line in sample[min(len(sample) // 3, 10) :]]
    body = "\n".join(later) + "\n"
    tabs = {line.count("\t") for line in sample}
    if (
        len(sample) > 1
        and len(tabs) == 1
        and tabs != {0}
        and not re.search(r"[,;|]\t|\t[,;|]", body)
    ):
        return "\t"  # a tab on every row is no accident, as a comma within names may be
    unquoted = re.sub(r'"[^"\n]*"', "", body)
    present = [mark for mark in _SEPARATORS if mark in unquoted]
    if present == [","] and _commas_are_decimal(sample, later):
        return ""
    steady = [mark for mark in present if len({line.count(mark) for line in later}) == 1]
    if set(steady) - {","} and not re.search(r"(?<!\d),|,(?!\d)", unquoted):
        present = [mark for mark in present if mark != ","]  # they are all within numbers
    if len(present) > 1:
        import clevercsv  # only where there is a choice: it is slow to import

        dialect = clevercsv.Detector().detect(body, delimiters=present)
        present = [str(dialect.delimiter or "") if dialect else max(present, key=body.count)]
    found = "".join(present)
    return found if found and 2 * sum(found in line for line in sample) >= len(sample) else ""


def _commas_are_decimal(sample: list[str], later: list[str]) -> bool:
    """Whether spaces make the columns, and every comma sits in a number of its own."""
    widths = {len(re.findall(_WORD, line)) for line in later}
    rest = [re.sub(r"(?<!\S)[-+]?[\d.]+,\d+(e[-+]?\d+)?%?(?!\S)", "", line) for line in sample]
    return min(widths) > 1 and not any(re.search(r",\S|\d,", line) for line in rest)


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
    tokens = lines.str.extract_all(_WORD)
    width = max(1, int(tokens.list.len().to_numpy().max()))
    _check_width(path, width, text)
    cells = tokens.list.to_struct(fields=[f"c{index}" for index in range(width)]).struct.unnest()
    return cells.select(pl.all().str.strip_chars('"')) if '"' in text else cells


def _check_width(path: str | Path, width: int, text: str) -> None:
    padded = width * (1 + text.count("\n"))
    if width > MAX_COLUMNS + 1 or padded > _ALWAYS_PADDED + 20 * len(text):
        raise InputError(
            f"{path} has a row of some {width:,} cells: far more than its other rows, or than the "
            f"limit of {MAX_COLUMNS:,}. Write a network this large as one pair to a row."
        )
