"""Text to a grid: the separator, quotes, comments, and rows of unequal length."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.tables.grid import Grid, stacked, tidied
from halfseen.tables.source import Source

MAX_COLUMNS = 50_000
COMMENT = r"[#%](\s|[#%]|$)"  # "#tag" is a name
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 2**20
_ALWAYS_PADDED = 2**25  # cells, once short rows are filled out to the longest
_MARKS = "\t;,|"  # the earlier, the less likely to be a part of cells
_UNUSED_MARK = "\x1f"  # no text holds it
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "\\s+": " ", "none": _UNUSED_MARK}
_QUOTED = r'"(?:[^"]|"")*"'
_DECIMAL_COMMA = r"(?<![^\s;|])[-+−]?[\d.]+,\d+([eE][-+]?\d+)?%?(?![^\s;|])"


def split_text(source: Source, sep: str | None, skip: int | None) -> Grid:
    """The cells of a text, below its first `skip` lines."""
    text = source.text
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if re.search(r"```|\| ?:?---|---:? ?\||\n---", text[:_SAMPLE_CHARACTERS]):  # pasted Markdown
        text = re.sub(r"(?m)^(```\w*|[|:+ ]*+---[-|:+ ]*+)[ \t]*$", "", text)
    if declared := re.match(r"sep=(.)(?=\n)", text):  # Excel's own hint
        sep, text = sep or declared[1], text[declared.end() :]
    if re.search(r'\\"(?![\s,;|"]|$)', text[:_SAMPLE_CHARACTERS]):  # as R escapes a quote
        text = text.replace('\\"', '""')
    above, text = _preamble(text, skip or 0)
    lines = _first_lines(text)
    separator = given_separator(sep) if sep else _separator(list(lines.values()), source)
    if len(separator.encode()) > 1:  # polars splits at one byte
        text, separator = text.replace(separator, _UNUSED_MARK), _UNUSED_MARK
        lines = _first_lines(text)
    if not sep and source.suffix == ".csv" and separator in ";\t|":
        note(f"{source.name}: cells are split at {separator!r}.")
    if len(above) > (skip or 0) and _holds_titles(above[-1], list(lines.values()), separator):
        titles = above.pop()
        text = f"{titles.lstrip('# ') if separator == ' ' else titles}\n{text}"
        lines = _first_lines(text)
    cells, lengths, comments = _split(text, separator, lines, source.name)
    rows = np.arange(cells.height) + len(above) + 1
    comments = [line for line in above if re.match(COMMENT, line)] + comments
    lengths = {number + len(above): length for number, length in lengths.items()}
    grid = tidied(Grid(cells, rows, source.name, separator, comments, lengths))
    return _without_comments(grid) if "#" in text or "%" in text else grid


def _preamble(text: str, skip: int) -> tuple[list[str], str]:
    """The lines to skip, with the blank ones and comments that follow; and the rest."""
    *above, text = f"{text}\n".split("\n", skip) if skip else [text]
    top = re.match(rf"(?m)(?:[ \t]*\n|(?={COMMENT}).*\n?)*", text)
    end = top.end() if top else 0
    return above + text[:end].removesuffix("\n").split("\n") if end else above, text[end:]


def _first_lines(text: str) -> dict[int, str]:
    """The first rows that hold cells, by their numbers, with what stands in quotes left out."""
    sample = text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or None]
    bare = re.sub(rf"(?<![^\s,;|]){_QUOTED}", '""', sample).split("\n")
    rows = enumerate(bare, start=1)
    filled = ((at, line) for at, line in rows if line.strip() and not re.match(COMMENT, line))
    return dict(islice(filled, _SAMPLE_LINES))


def given_separator(sep: str) -> str:
    """The mark that a value of the option `sep` stands for."""
    separator = _NAMED.get(sep, sep)
    if re.search(r'["\n\r]|[^\W_]{2}', separator):
        raise InputError(f"{option('sep')} is a mark, or tab, space or none; not {sep!r}.")
    return separator


def _separator(lines: list[str], source: Source) -> str:
    """The mark that most rows hold, and hold equally often. Failing that, spaces."""
    if lines and all(re.match(r"\d+::", line) for line in lines):  # as MovieLens writes
        return "::"
    marks = [mark for mark in _MARKS if 2 * sum(mark in line for line in lines) >= len(lines)]
    if source.suffix in (".tsv", ".tab", ".sif") and any("\t" in line for line in lines):
        return marks[0] if marks else "\t"  # the name declares tabs, however few rows have one
    body = lines[len(lines) // 3 :]  # a title above the table has punctuation of its own
    marks = [mark for mark in marks if any(mark in line for line in body)]
    are_spaced = all(len(line.split()) > 1 for line in body)
    if are_spaced and len({len(line.split()) for line in lines}) == 1:  # spaces fit every row
        marks = [mark for mark in marks if mark == "\t" or all(mark in line for line in body)]
    rest = [re.sub(_DECIMAL_COMMA, "", line) for line in lines]
    are_decimal = not any(re.search(r",\S", line) for line in rest)
    if are_decimal and not any("," in line for line in rest[-len(body) :]):
        marks = [mark for mark in marks if mark != "," or (len(marks) == 1 and not are_spaced)]
    if are_spaced and all(word.count("|") == 2 for line in body for word in line.split()):
        marks = [mark for mark in marks if mark != "|"]  # names such as sp|P04637|P53_HUMAN
    if len(marks) > 1 and all(re.search(r"[,;|]\t|\t[,;|]", line) for line in body):
        marks = [mark for mark in marks if mark != "\t"]  # the tabs only line the columns up
    steady = {mark: _usual(line.count(mark) for line in lines if mark in line)[1] for mark in marks}
    best = [mark for mark in marks if steady[mark] == max(steady.values())]
    if best[:2] == [";", ","]:
        warn(f"{source.name}: split at semicolons. For commas, give {option('sep', ',')}.")
    return best[0] if best else " "


def _usual(counts: Iterable[int]) -> tuple[int, int]:
    """The commonest count, and how often it comes."""
    return Counter(counts).most_common(1)[0]


def _holds_titles(comment: str, lines: list[str], separator: str) -> bool:
    """Whether the comment just above the rows names their columns, as NumPy's and SNAP's do."""
    if not lines or not comment.strip():
        return False
    if separator == " ":
        titles = re.fullmatch(r"#( +[^\W\d][^\s:]*)+ *", comment)
        are_numbers = not re.search(r"[a-df-zA-DF-Z]", lines[0])
        return bool(titles) and are_numbers and len(comment.split()) == len(lines[0].split()) + 1
    comment = re.sub(_QUOTED, '""', comment)
    is_prose = comment.count(f"{separator} ") == comment.count(separator)
    is_as_wide = 0 < comment.count(separator) == lines[0].count(separator)
    return is_as_wide and (not is_prose or f"{separator} " in lines[0])


def _split(
    text: str, separator: str, lines: dict[int, str], name: str
) -> tuple[pl.DataFrame, dict[int, int], list[str]]:
    """The cells, the number of them in each of the first rows, and the comments that were cut."""
    comments = []
    if separator == " " and ("#" in text or "%" in text):
        comments = [match.group() for match in re.finditer(rf"(?m)^(?={COMMENT}).*", text)]
        text = re.sub(rf"(?m)^(?={COMMENT}).*", "", text) if comments else text
    if separator == " " and _is_aligned(text, list(lines.values())):
        words = pl.read_lines(text.encode()).to_series().str.extract_all(rf"{_QUOTED}|\S+")
        width = _checked(int(words.list.len().to_numpy().max(initial=1)), text, name)
        cells = words.list.to_struct(fields=list(map(str, range(width)))).struct.unnest()
        if '"' in text:
            cells = cells.select(pl.all().str.replace('^"(.*)"$', "$1").str.replace_all('""', '"'))
        lengths = {number: len(line.split()) for number, line in lines.items()}
    else:
        try:
            is_strict = separator == " " or f'{separator} "' not in text
            cells = _parsed(
                text if is_strict else _requoted(text, separator, name), separator, name
            )
        except pl.exceptions.ComputeError:
            cells = _parsed(_requoted(text, separator, name), separator, name)
        lengths = {number: line.count(separator) + 1 for number, line in lines.items()}
    if not text.isascii() or any(mark in text for mark in ' \t"' if mark != separator):
        cells = cells.select(pl.all().str.strip_chars().replace("", None))
    return cells, lengths, comments


def _is_aligned(text: str, lines: list[str]) -> bool:
    """Whether a run of spaces is one separator. If not, two spaces stand around a blank cell."""
    if "\t" in text:
        return True
    if "  " not in text and "\n " not in text:
        return text.startswith(" ") and len({line.count(" ") for line in lines}) > 1
    rows = pl.read_lines(text.encode()).to_series().str.replace_all(_QUOTED, '""')
    rows = rows.filter(rows != "")
    is_even = rows.str.count_matches(" ", literal=True).n_unique() == 1
    return not is_even or rows.str.count_matches(r"\S+").n_unique() == 1


def _parsed(text: str, separator: str, name: str) -> pl.DataFrame:
    def parse(width: int) -> pl.DataFrame:
        head = separator.join(f'"{index}"' for index in range(_checked(width, text, name)))
        data = f"{head}\n{text}".encode()
        return pl.read_csv(
            data, separator=separator, infer_schema=False, truncate_ragged_lines=True
        )

    def widest(part: str) -> int:
        lines = pl.read_lines(part.encode()).to_series()
        return 1 + int(lines.str.count_matches(separator, literal=True).to_numpy().max(initial=0))

    # A spare column shows rows that are longer than the first ones, which polars would cut.
    cells = parse(widest(text[:_SAMPLE_CHARACTERS]) + 1)
    return parse(widest(text) + 1) if cells.to_series(-1).count() else cells


def _requoted(text: str, separator: str, name: str) -> str:
    """The text with quotes as polars demands them: it refuses 5" and a space before a quote."""
    out = io.StringIO()
    text = re.sub(r'(?m)^([#%] [^"\n]*)".*', r"\1", text)
    text = re.sub(f'" +(?=[{re.escape(separator)}\n])', '"', text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        csv.writer(out, delimiter=separator, lineterminator="\n").writerows(reader)
    except csv.Error as error:
        raise InputError(
            f"{name}, row {reader.line_num} or above: a quote is not closed where it should be "
            f"({error}). Close it, or double it inside a quoted cell. If the separator is not "
            f"{separator!r}, give {option('sep')}."
        ) from error
    return out.getvalue()


def _checked(width: int, text: str, name: str) -> int:
    padded = width * (1 + text.count("\n"))
    if width > MAX_COLUMNS + 1 or padded > _ALWAYS_PADDED + 20 * len(text):
        raise InputError(
            f"{name} has a row of some {width:,} cells: far more than its other rows, or than the "
            f"limit of {MAX_COLUMNS:,}."
        )
    return width


def _without_comments(grid: Grid) -> Grid:
    """Among the rows, one that begins with "# " is a comment only if it leaves cells out."""
    marked = stacked(grid.cells[:, :1]).str.contains(f"^{COMMENT}").fill_null(False).to_numpy()
    if not marked.any():
        return grid
    filled = grid.cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    usual = _usual([*filled[~marked][:_SAMPLE_LINES], 2])[0]
    is_comment = marked & (filled < max(usual, 2))
    is_comment[0] = False  # it holds the titles
    found = [grid.separator.join(filter(None, row)) for row in grid.cells.filter(is_comment).rows()]
    if found:
        first = grid.rows[is_comment][0]
        note(f"{grid.name}: comment rows passed over: {len(found):,}, from row {first}.")
    return replace(grid.take(~is_comment), comments=[*grid.comments, *found])
