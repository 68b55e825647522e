"""Which mark stands between the cells of a text."""

import re
from itertools import islice

SAMPLE_LINES = 60
WORD = r'"[^"]*"|\S+'
_SEPARATORS = ["\t", ";", ",", "|"]  # the earlier, the less likely to be a part of cells
_MOST_TITLES = 10
_DECIMAL = r"(?<!\S)[-+]?[\d.]+,\d+(e[-+]?\d+)?%?(?!\S)"
_DATABASE_NAMES = r"[a-z]{2,4}\|\S+ +[a-z]{2,4}\|\S"  # sp|P04637|P53_HUMAN, and another


def with_separator(text: str) -> tuple[str, str]:
    """The text without what isn't cells, and its separator: "" if that is spaces, or nothing."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "```" in text or "---" in text[: 2**20]:  # pasted from Markdown or a terminal
        text = re.sub(r"(?m)^(```\w*|[|:+ ]*+---[-|:+ ]*+)[ \t]*$", "", text)
    if declared := re.match(r"sep=(.)\n", text):  # Excel's own hint
        return text[declared.end() - 1 :], declared[1]
    lines = re.finditer(r"(?m)^(?![#%](\s|[#%]|$)).*\S.*$", text)
    return text, _separator([line.group() for line in islice(lines, SAMPLE_LINES)])


def _separator(sample: list[str]) -> str:
    bare = [re.sub(r'"[^"]*"', '""', line) for line in sample]
    # A title above the table has punctuation of its own.
    titles = min(len(sample) // 3, _MOST_TITLES)
    present = [mark for mark in _SEPARATORS if any(mark in line for line in bare[titles:])]
    if present == [","] and _commas_are_decimal(bare, titles):
        return ""
    if present == ["|"] and all(re.match(_DATABASE_NAMES, line) for line in bare[titles:]):
        return ""
    if len(present) > 1:
        present = [_steadiest(bare, present, titles) or _sniffed(sample[titles:], present)]
    found = "".join(present)
    return found if found and 2 * sum(found in line for line in sample) >= len(sample) else ""


def _steadiest(lines: list[str], marks: list[str], titles: int) -> str:
    """The mark that the header and every row have equally often, if one clearly does."""
    steady_from, found_from = {}, {}
    for mark in marks:
        counts = [line.count(mark) for line in lines]
        ends = list(enumerate(counts, start=1))
        steady_from[mark] = max((at for at, n in ends if n != counts[-1] or not n), default=0)
        found_from[mark] = max((at for at, n in ends if not n), default=0)
    if all(re.search(r"[,;|]\t|\t[,;|]", line) for line in lines[titles:]):
        steady_from.pop("\t", None)  # the tabs only line the columns up
    best = min(steady_from, key=steady_from.__getitem__)
    return best if steady_from[best] <= min(titles, *found_from.values()) else ""


def _sniffed(lines: list[str], marks: list[str]) -> str:
    import clevercsv  # only where there is doubt: it is slow to import

    body = "".join(f"{line[:2000]}\n" for line in lines)
    if "," in marks and not re.search(r"(?<!\d),|,(?!\d)", body):
        others = [mark for mark in ("\t", ";") if all(mark in line for line in lines)]
        marks = others or marks  # the commas are all within numbers
    dialect = clevercsv.Detector().detect(body, delimiters=marks)
    return str(dialect.delimiter or "") if dialect else max(marks, key=body.count)


def _commas_are_decimal(lines: list[str], titles: int) -> bool:
    """Whether spaces make the columns, and every comma of the table is in a number of its own."""
    rest = [re.sub(_DECIMAL, "", line) for line in lines]
    return (
        all(len(line.split()) > 1 for line in lines[titles:])
        and not any("," in line for line in rest[titles:])
        and not any(re.search(r",\S", line) for line in rest)
    )
