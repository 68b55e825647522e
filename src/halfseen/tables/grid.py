"""A file to a grid of text cells, before anything is known of headers or types."""

import codecs
import csv
import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_EXPANSION = 300  # real tables shrink 3 to 30 times; a matrix of zeros, about 200
MAX_COLUMNS = 50_000
_ALWAYS_UNPACKED = 2**28
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 2**20
_ALWAYS_PADDED = 2**25  # cells, once short rows are filled out to the longest
_COMMENT = r"^[#%](\s|[#%]|$)"
_WORD = r'"[^"]*"|\S+'
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_NOT_READ = {
    "JSON": rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[',
    "a web page": rb"(?i)\s*<(!doctype html|html)\b",
    "Graphviz DOT": rb"\s*(strict )?(di)?graph\b[^\n,;]*\s*\{",
    "a NumPy array": rb"\x93NUMPY",
    "a bzip2, xz or zstd archive": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd",
    "a PDF": rb"%PDF-\d",
}


class Grid(NamedTuple):
    cells: pl.DataFrame  # text, trimmed; null where blank; no empty row or column
    rows: NDArray[np.int64]  # each row's number in the file, from 1
    separator: str  # empty for a workbook


def read_bytes(path: str | Path) -> bytes:
    """The file's content, unpacked if it is gzip."""
    try:
        with Path(path).open("rb") as file:
            if Path(path).stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB.")
            data = file.read()
        if data.startswith(b"\x1f\x8b"):
            limit = _unpacked_limit(len(data))
            with gzip.open(io.BytesIO(data)) as packed:
                data = packed.read(limit + 1)
            _check_unpacked(path, len(data), limit)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Can't read {path}: {getattr(error, 'strerror', 0) or error}.") from error
    if not data or data.isspace():
        raise InputError(f"{path} is empty.")
    return data


def read_text(path: str | Path) -> str:
    return decode(read_bytes(path), path)


def decode(data: bytes, path: str | Path) -> str:
    from charset_normalizer import from_bytes

    # The first that fits, not the best-scored: valid UTF-8 with a − or a ‘ may score as cp1252.
    fitting = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    match = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return text


def read_grid(path: str | Path, *, split_spaces: bool = True) -> Grid:
    return parse_grid(read_bytes(path), path, split_spaces=split_spaces)


def parse_grid(data: bytes, path: str | Path, *, split_spaces: bool = True) -> Grid:
    """Cells of a text file or a workbook. `split_spaces` lets spaces separate the columns."""
    for kind, opening in _NOT_READ.items():
        if re.match(opening, data[:1000].removeprefix(codecs.BOM_UTF8)):
            raise InputError(f"{path} looks like {kind}, which is not read. Save it as plain CSV.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        cells, separator = _workbook_cells(data, path), ""
    else:
        cells, separator = _text_cells(decode(data, path), path, split_spaces)
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    filled = cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    is_comment = cells.to_series().str.contains(_COMMENT).fill_null(False)
    # "% change" may head a column, so a marked row is a comment only if it leaves cells out.
    usual = filled.filter(~is_comment & (filled > 0)).head(_SAMPLE_LINES).mode().max()
    keep = (filled > 0) & ~(is_comment & ((filled < (usual or 0)) | (filled == 1)))
    if not keep.any():
        raise InputError(f"{path} is empty.")
    if not keep.all():
        cells = cells.filter(keep)
    cells = cells.select(column for column in cells if column.null_count() < cells.height)
    return Grid(cells, np.flatnonzero(keep.to_numpy()) + 1, separator)


def _unpacked_limit(packed_size: int) -> int:
    return min(MAX_BYTES, max(_ALWAYS_UNPACKED, MAX_EXPANSION * packed_size))


def _check_unpacked(path: str | Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path} unpacks to more than its limit of {limit >> 20:,} MiB.")


def _workbook_cells(data: bytes, path: str | Path) -> pl.DataFrame:
    import fastexcel

    try:
        if data.startswith(b"PK"):
            size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            _check_unpacked(path, size, _unpacked_limit(len(data)))
        book = fastexcel.read_excel(data)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height and sheet.width and sheet.visible == "visible":
                return pl.DataFrame(sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a readable workbook. Save it as xlsx or CSV; if it is a zip, unpack it."
        ) from error
    raise InputError(f"{path} is empty.")


def _text_cells(text: str, path: str | Path, split_spaces: bool) -> tuple[pl.DataFrame, str]:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if declared := re.match(r"sep=(.)\n", text):  # Excel's own hint
        text = text[declared.end() - 1 :]
    if "```" in text or "---" in text[:_SAMPLE_CHARACTERS]:  # pasted from Markdown or a terminal
        text = re.sub(r"(?m)^(```\w*|[|:+ ]*+---[-|:+ ]*+)[ \t]*$", "", text)
    lines = (match.group() for match in re.finditer(r"(?m)^(?![#%](\s|[#%]|$)).*\S.*$", text))
    sample = [line for line, _ in zip(lines, range(_SAMPLE_LINES), strict=False)]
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
    lines = lines.set(lines.str.contains(_COMMENT), "")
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
