"""Which two columns of an edge list are the ends of its pairs."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.notes import warn
from halfseen.core.options import option
from halfseen.networks.io.names import respelled
from halfseen.networks.io.options import Options
from halfseen.tables import Table
from halfseen.tables.cells import as_text, fold, is_missing, plain_numbers
from halfseen.tables.table import is_counter
from halfseen.tables.times import are_dates

# Two titles that differ only in one of these pairs of words name the two ends.
_END_WORDS = [
    ("source", "target"), ("from", "to"), ("src", "dst"), ("origin", "destination"), ("u", "v"),
    ("i", "j"), ("1", "2"), ("a", "b"),
]  # fmt: skip
_OUR_TITLES = ("link", "weight", "probability", "time")  # these never hold nodes
TIME_TITLES = ("time", "timestamp", "t", "date", "year")
_MOST_COLUMNS = 40  # the ends stand among the first columns
_SAMPLE_ROWS = 100_000
_MOST_READINGS = 5  # that a refusal shows
# The share of their names that two columns must have in common to pass for the ends. Numbers
# need more, since counts overlap with numbered nodes by chance.
_SHARED_WORDS = 0.1
_SHARED_NUMBERS = 0.25
_MANY_SHARED = 1000  # names: enough whatever their share, which is low in a sample of a large file
_SHORT_SCALE = 10  # values, as of a rating or a layer


class _Candidate(NamedTuple):
    """A column that could hold names, in a sample of the rows."""

    title: str
    cells: pl.Series
    names: pl.Series  # distinct
    is_text: bool

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def repeats(self) -> bool:
        return self.size < self.cells.count()


_Pair: TypeAlias = tuple[_Candidate, _Candidate]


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
    by_title = {fold(title): title for title in reversed(free)}
    if not (source or target) and "source" in by_title and "target" in by_title:
        _check_source_is_an_end(table, free, by_title["source"], by_title["target"])
        return by_title["source"], by_title["target"]
    titles = [title for title in free if fold(title) not in _OUR_TITLES]
    if len(unlabelled := [title for title in titles if not _labels_rows(table, title)]) > 1:
        titles = unlabelled
    if len(timeless := [title for title in titles if fold(title) not in TIME_TITLES]) > 1:
        titles = timeless
    if len(titles) < 2:
        raise table.lacks("only one column of nodes, and a pair needs two.")
    if len(titles) > 2 and len(found := _candidates(table, titles)) > 1:
        titles = [candidate.title for candidate in found]
        if len(found) > 2 and not (source or target):
            one, other = _among_several(table, found)
            return one.title, other.title
    if given := source or target:
        others = [title for title in titles if title != given]
        if len(others) > 1:
            raise _which(table, [(source or other, target or other) for other in others])
        return source or others[0], target or others[0]
    first, second = titled_ends(titles[:2]) or (0, 1)
    return titles[first], titles[second]


def _labels_rows(table: Table, title: str) -> bool:
    """An index whose labels repeat may hold the sources, as after pandas' groupby."""
    if title not in table.labels or table.options.get("row_labels"):
        return title in table.labels
    return as_text(table.frame[title].head(_SAMPLE_ROWS)).is_unique().all()


def _check_source_is_an_end(table: Table, titles: list[str], source: str, target: str) -> None:
    """In `drug,target,source`, the last says which database a row came from."""
    before = [title for title in titles[: titles.index(source)] if title != target]
    found = _candidates(table, [source, target, *before]) if before else []
    if [each.title for each in found[:2]] != [source, target] or not found[0].is_text:
        return
    rivals = [c for c in found[2:] if c.is_text and c.repeats and c.size > found[0].size]
    if rivals and not _shared(found[0], found[1]):
        raise _which(table, [*((each.title, target) for each in rivals), (source, target)])


def _candidates(table: Table, titles: list[str]) -> list[_Candidate]:
    """The columns that could hold names: words or whole numbers, in most rows."""
    step, found = max(1, len(table) // _SAMPLE_ROWS), []
    for title in titles[:_MOST_COLUMNS]:
        cells = respelled(as_text(table.frame[title].gather_every(step)))
        names = cells.drop_nulls().unique(maintain_order=True)
        values = plain_numbers(names)
        is_text = 2 * values.count() < (~is_missing(names)).sum()
        are_values = are_dates(names.head(200), None) if is_text else (values % 1 > 0).any()
        if 2 * cells.count() > len(cells) and not are_values:
            found.append(_Candidate(title, cells, names, is_text))
    return found


def _shared(one: _Candidate, other: _Candidate) -> int:
    """How many names two columns have in common."""
    is_alike = one.is_text == other.is_text
    return int(one.names.is_in(other.names.implode()).sum()) if is_alike else 0


def _overlap(one: _Candidate, other: _Candidate) -> float:
    """The share of their names that two columns have in common."""
    both = _shared(one, other)
    return both / (one.size + other.size - both)


def _share_names(one: _Candidate, other: _Candidate) -> bool:
    least = _SHARED_WORDS if one.is_text else _SHARED_NUMBERS
    return _overlap(one, other) >= least or _shared(one, other) >= _MANY_SHARED


def _are_one_kind(one: _Candidate, other: _Candidate) -> bool:
    """Numbers that only happen to overlap also happen to meet in a row, as nodes seldom do."""
    return _share_names(one, other) and (one.is_text or not (one.cells == other.cells).any())


def _among_several(table: Table, found: list[_Candidate]) -> _Pair:
    """Two columns that share their names are the ends. Failing that, the first two are."""
    places = titled_ends([each.title for each in found]) if table.has_header else None
    titled = (found[places[0]], found[places[1]]) if places else None
    if titled and places and _titles_suffice(titled, found[: min(places)]):
        return titled
    first, second, *rest = found = _without_filler(table, found)
    rivals = _rivals(found, titled)
    is_linked = _shared(first, second) > 0 if first.is_text else _share_names(first, second)
    if not is_linked:
        if len(rivals) == 1 and _outweighs(table, rivals[0], first, second):
            return rivals[0]
        rivals += _other_sides(first, second, rest)
    if rivals:
        readings = [(one.title, other.title) for one, other in [(first, second), *rivals]]
        raise _which(table, readings, may_list=is_linked and (first.is_text or not first.repeats))
    are_text = first.is_text and second.is_text
    if rest and not (is_linked or are_text) and rest[0].size > min(first.size, _SHORT_SCALE):
        _warn_of(table, first, second)
    return first, second


def _titles_suffice(titled: _Pair, before: list[_Candidate]) -> bool:
    """Further right, `from` and `to` may be years; after a `name`, `friend 1` is a neighbour."""
    if any(each.is_text and _shared(each, titled[0]) for each in before):
        return False
    if len(before) < 2:
        return True
    one, other = before[:2]
    could_be_ends = (one.is_text and other.is_text) or _share_names(one, other)
    is_larger = max(each.size for each in titled) > min(one.size, other.size)
    return is_larger and not could_be_ends


def _without_filler(table: Table, found: list[_Candidate]) -> list[_Candidate]:
    """The columns without one that counts the rows, or one word between the ends: "a binds b"."""
    first, second, third = found[:3]
    if not is_counter(table.frame[first.title]):
        is_relation = second.size == 1 and second.is_text and not _shared(first, second)
        return [first, *found[2:]] if is_relation else found
    is_weaker = _overlap(first, second) < _overlap(second, third)
    others_fit = _are_one_kind(second, third)
    if not _share_names(first, second) or (is_weaker and others_fit):
        return found[1:]
    # A tree or a ring lists each node once, in order.
    is_value = third.size <= max(_SHORT_SCALE, second.size) and not others_fit
    if _are_one_kind(first, second) and is_value:
        return found
    raise _which(table, [(first.title, second.title), (second.title, third.title)], may_list=True)


def _rivals(found: list[_Candidate], titled: _Pair | None) -> list[_Pair]:
    """The pairs of columns, besides the first two, that share their names or are titled as ends."""
    first, second = found[:2]
    are_text, shared = first.is_text and second.is_text, _shared(first, second)

    def is_rival(one: _Candidate, other: _Candidate) -> bool:
        if other is second or not _share_names(one, other):
            return False
        if (
            one is first
            and not one.repeats
            and other.size > _SHORT_SCALE
            and _are_one_kind(one, other)
        ):
            return True  # as in a list of each node's nearest neighbours
        if not one.is_text:
            is_scale = min(one.size, other.size) <= _SHORT_SCALE and not _are_one_kind(one, other)
            if is_scale and shared and not (first.cells == second.cells).any():
                return False  # as nodes, small weights would link some to themselves
            return not are_text and _shared(one, other) >= 2 * shared
        # The classes or countries of the ends share their names too, but have fewer.
        are_many = max(one.size, other.size) >= min(first.size, second.size)
        return one is first or are_many or not (first.repeats or second.repeats or shared)

    rivals = [pair for pair in combinations(found, 2) if is_rival(*pair)]
    most = max((_shared(*pair) for pair in rivals), default=0)
    rivals = [pair for pair in rivals if 2 * _shared(*pair) >= most]
    if titled and (titled[0].is_text or not (are_text and shared)):
        ends = {each.title for each in titled}
        return [titled, *(pair for pair in rivals if {each.title for each in pair} != ends)]
    return rivals


def _outweighs(table: Table, pair: _Pair, first: _Candidate, second: _Candidate) -> bool:
    """Whether the only pair that shares names is the ends. Numbers further right may be years."""
    if pair[0].is_text:
        return True
    is_near = pair[0].title in (first.title, second.title)
    if is_settled := is_near and pair[0].repeats and _are_one_kind(*pair):
        _warn_of(table, *pair)
    return is_settled


def _other_sides(first: _Candidate, second: _Candidate, rest: list[_Candidate]) -> list[_Pair]:
    """Readings as two sides, if one of the first two columns may only describe rows or nodes."""
    smaller, larger = sorted((first, second), key=lambda each: each.size)
    are_text = first.is_text and second.is_text
    pairs = pl.DataFrame([first.cells, second.cells]).n_unique()
    is_lookup = larger.repeats and pairs == larger.size  # as a drug's id and its name

    def is_side(each: _Candidate) -> bool:
        if is_lookup:
            return each.is_text or not are_text
        is_varied = each.repeats and each.size > _SHORT_SCALE
        if is_varied and each.is_text == second.is_text and not first.repeats:
            return True  # the first column may number orders or visits
        if each.is_text:  # a site or a rating has fewer names than a side
            is_larger = each.size > smaller.size and (each.repeats or not are_text)
            return is_larger or (is_varied and second.is_text and not first.is_text)
        is_like_ids = each is rest[0] and first.size < each.size < len(each.cells) / 2
        is_scale = smaller.size <= _SHORT_SCALE or (smaller is first and is_like_ids)
        return is_varied and is_scale and not are_text

    return [(one, each) for each in rest if is_side(each) for one in (second, first)]


def _warn_of(table: Table, source: _Candidate, target: _Candidate) -> None:
    warn(
        f"{table.name}: read {source.title!r} and {target.title!r} as the ends. If that is "
        f"wrong, give {option('source')} and {option('target')}."
    )


def column_option(keyword: str, table: Table, title: str) -> str:
    """The option that names this column; by its number, if it has no title."""
    return option(keyword, title if table.has_header else table.columns.index(title) + 1)


def _which(table: Table, readings: list[tuple[str, str]], may_list: bool = False) -> InputError:
    ways = [
        f"{column_option('source', table, source)} {column_option('target', table, target)}"
        for source, target in list(dict.fromkeys(readings))[:_MOST_READINGS]
    ]
    if may_list:
        ways.append(f"{option('format', 'adjacency')}, if a row is a node and its neighbours")
    return InputError(
        f"{table.name}: more than one pair of columns could hold the nodes.\n{table.preview()}\n"
        "Name the two that do, as in:\n  " + "\n  ".join(ways)
    )
