"""Which two columns of an edge list are the ends of its pairs."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.notes import warn
from halfseen.core.options import option
from halfseen.networks.io.options import Options
from halfseen.tables import Table
from halfseen.tables.cells import fold, is_missing
from halfseen.tables.table import is_counter
from halfseen.tables.times import are_dates

# Two titles that differ only in one of these pairs of words name the two ends.
_END_WORDS = [
    ("source", "target"), ("from", "to"), ("src", "dst"), ("origin", "destination"), ("u", "v"),
    ("i", "j"), ("1", "2"), ("a", "b"),
]  # fmt: skip
_OUR_TITLES = ("link", "weight", "probability", "time")  # these never hold nodes
_MOST_COLUMNS = 40  # the ends stand among the first columns
_SAMPLE_ROWS = 100_000
# The share of their names that two columns must have in common to pass for the ends. Numbers
# need more, since counts overlap with numbered nodes by chance.
_SHARED_WORDS = 0.1
_SHARED_NUMBERS = 0.5


class _Candidate(NamedTuple):
    title: str
    names: pl.Series  # distinct
    is_text: bool
    repeats: bool


def titled_ends(titles: Sequence[str | None]) -> tuple[int, int] | None:
    """The places of two titles such as `source` and `target`, or `Gene A` and `Gene B`."""
    words = [_words(title or "") for title in titles[:_MOST_COLUMNS]]
    if ["source"] in words and ["target"] in words:
        return words.index(["source"]), words.index(["target"])
    for at, title in enumerate(words):
        for first, second in _END_WORDS:
            twin = [second if word == first else word for word in title]
            third = [{"1": "3", "a": "c"}.get(word, word) for word in title]  # V1, V2, V3, ...
            if twin != title and twin in words and (third == title or third not in words):
                return at, words.index(twin)
    return None


def _words(title: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", title).casefold())


def choose_ends(table: Table, free: list[str], options: Options) -> tuple[str, str]:
    """The ends: as the options or the titles say, or else as the only reading of the cells."""
    source, target = (table.require(c) if c else None for c in (options.source, options.target))
    if source and target:
        if source == target:
            raise InputError(f"{option('source')} and {option('target')} name the same column.")
        return source, target
    folded = [fold(title) for title in free]
    if not (source or target) and "source" in folded and "target" in folded:
        return free[folded.index("source")], free[folded.index("target")]
    titles = [title for title in free if fold(title) not in _OUR_TITLES]
    if len(unlabelled := [title for title in titles if title not in table.labels]) > 1:
        titles = unlabelled
    if len(titles) < 2:
        raise table.lacks("only one column of nodes, and a pair needs two.")
    if len(titles) > 2 and len(found := _candidates(table, titles)) > 1:
        titles = [candidate.title for candidate in found]
        if len(found) > 2 and not (source or target):
            return _among_several(table, found)
    if given := source or target:
        others = [title for title in titles if title != given]
        if len(others) > 1:
            raise _which(table, [(source or other, target or other) for other in others[:3]])
        return source or others[0], target or others[0]
    first, second = titled_ends(titles[:2]) or (0, 1)
    return titles[first], titles[second]


def _candidates(table: Table, titles: list[str]) -> list[_Candidate]:
    """The columns that could hold names: words or whole numbers, in most rows."""
    step, found = max(1, len(table) // _SAMPLE_ROWS), []
    sample = Table(table.frame.gather_every(step), table.name, table.rows[::step])
    for title in titles[:_MOST_COLUMNS]:
        if (kind := sample.frame[title].dtype).is_nested() or kind == pl.Binary:
            continue
        cells = sample.text(title).drop_nulls()
        names = cells.unique(maintain_order=True)
        values = names.str.replace(",", ".").cast(pl.Float64, strict=False)
        is_text = 2 * values.count() < (~is_missing(names)).sum()
        are_values = are_dates(names.head(200), None) if is_text else (values % 1 > 0).any()
        if 2 * len(cells) > len(sample) and not are_values:
            names = names if is_text else values.drop_nulls().unique()
            found.append(_Candidate(title, names, is_text, len(names) < len(cells)))
    return found


def _shared(one: _Candidate, other: _Candidate) -> float:
    """The share of their names that two columns have in common."""
    if one.is_text != other.is_text:
        return 0.0
    both = int(one.names.is_in(other.names.implode()).sum())
    return both / max(1, len(one.names) + len(other.names) - both)


def _among_several(table: Table, found: list[_Candidate]) -> tuple[str, str]:
    """Two columns that share their names are the ends. Failing that, the first two are."""
    titled = titled_ends([candidate.title for candidate in found]) if table.has_header else None
    rivals = [(found[titled[0]], found[titled[1]])] if titled else []
    if titled:
        # Further right, `from` and `to` may be years; after a `name`, `friend 1` is a neighbour.
        before, (source, target) = found[: min(titled)], rivals[0]
        if len(before) < 2 and not any(each.is_text and _shared(each, source) for each in before):
            return source.title, target.title
    if is_counter(table.frame[found[0].title]) and _shared(*found[:2]) <= _shared(*found[1:3]):
        found = found[1:]
    elif len(found[1].names) == 1 and found[1].is_text and not _shared(*found[:2]):
        found = [found[0], *found[2:]]  # a relation, as in "a binds b"
    first, second, *rest = found
    shared, smaller = _shared(first, second), min(len(first.names), len(second.names))
    are_text = first.is_text and second.is_text
    if titled and not (shared or are_text):
        return rivals[0][0].title, rivals[0][1].title
    for one, other in combinations(found, 2):
        least = _SHARED_WORDS if one.is_text else max(_SHARED_NUMBERS, 2 * shared)
        # The classes or countries of the ends share their names too, but have fewer.
        are_many = max(len(one.names), len(other.names)) >= smaller or one is first
        is_rival = other is not second and are_many and (one.is_text or not are_text)
        if is_rival and _shared(one, other) >= least:
            rivals.append((one, other))
    if are_text and shared:
        rivals = [pair for pair in rivals if pair[0].is_text]
    readings = list(dict.fromkeys((one.title, other.title) for one, other in rivals))
    if len(readings) == 1 and not shared and rivals[0][0].is_text:
        return readings[0]
    if not shared:  # a site or a year may stand before two sides, which have more names than it
        larger = [each for each in rest if each.is_text and len(each.names) > smaller]
        readings += [(second.title, each.title) for each in larger if each.repeats or not are_text]
    if readings:
        raise _which(table, [(first.title, second.title), *readings], are_text and shared > 0)
    if rest and not (shared or are_text) and len(first.names) < len(rest[0].names):
        warn(
            f"{table.name}: read {first.title!r} and {second.title!r} as the ends. If that is "
            f"wrong, give {option('source')} and {option('target')}."
        )
    return first.title, second.title


def column_option(keyword: str, table: Table, title: str) -> str:
    """The option that names this column; by its number, if it has no title."""
    return option(keyword, title if table.has_header else table.columns.index(title) + 1)


def _which(table: Table, readings: list[tuple[str, str]], may_list: bool = False) -> InputError:
    ways = [
        f"{column_option('source', table, source)} {column_option('target', table, target)}"
        for source, target in list(dict.fromkeys(readings))[:4]
    ]
    if may_list:
        ways.append(f"{option('format', 'adjacency')}, if a row is a node and its neighbours")
    return InputError(
        f"{table.name}: more than one pair of columns could hold the nodes.\n{table.preview()}\n"
        "Give one of:\n  " + "\n  ".join(ways)
    )
