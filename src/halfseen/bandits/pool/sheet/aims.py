"""What a search is after: its outcomes, what is required of them, and what a try costs."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.pool.outcomes import Mark, Outcomes, read_marked_outcomes, read_outcomes
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables import Names, Table, as_table

MAX_AIMS = 6  # with more, nearly every row is on the trade-off front

_DIRECTION = re.compile(r"(?is)(.+?)\s*:\s*(min|max)(?:imi[sz]e)?\s*")
_REQUIREMENT = re.compile(r"(?s)\s*(.+?)\s*(>=|<=|=>|=<|==|[><=≥≤])\s*([^<>=]+?)\s*")
_SPELLINGS = {"≥": ">=", "=>": ">=", "≤": "<=", "=<": "<=", "==": "="}
_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Requirement:
    """A limit on one outcome."""

    text: str
    name: str
    comparison: str
    limit: float

    @property
    def is_ceiling(self) -> bool:
        return self.comparison.startswith("<")

    def met_by(self, values: Floats) -> Mask:
        return np.asarray(_COMPARISONS[self.comparison](values, self.limit))


@dataclass(frozen=True)
class Search:
    """`measured` has the outcomes to improve, `n_aims` of them, then those only required."""

    measured: list[Outcomes]
    n_aims: int
    goal: str
    requirements: list[Requirement]
    costs: Floats | None

    def __len__(self) -> int:
        return len(self.first.values)

    @property
    def first(self) -> Outcomes:
        return self.measured[0]

    @property
    def aims(self) -> list[Outcomes]:
        return self.measured[: self.n_aims]

    @property
    def seeks_best(self) -> bool:
        """Among yes/no outcomes every hit is the best, so the two goals are one."""
        return self.goal == "best" and not (self.n_aims == 1 and self.first.binary)

    @cached_property
    def tried(self) -> Ints:
        is_tried = np.zeros(len(self), np.bool_)
        for outcomes in self.measured:
            is_tried[outcomes.tried] = True
        return np.flatnonzero(is_tried)

    @cached_property
    def pending(self) -> Ints:
        return np.flatnonzero(self._open_marks == Mark.PENDING)

    @cached_property
    def skipped(self) -> Ints:
        return np.flatnonzero(self._open_marks == Mark.SKIPPED)

    @cached_property
    def untried(self) -> Ints:
        return np.flatnonzero(self._open_marks == Mark.NONE)

    @cached_property
    def _open_marks(self) -> Ints:
        """Each row's mark, or -1 if it was tried."""
        marks = np.max([outcomes.marks for outcomes in self.measured], axis=0)
        marks[self.tried] = -1
        return np.asarray(marks)

    @cached_property
    def acceptable(self) -> Ints:
        """The rows that have a real value for every aim, and meet every requirement."""
        rows = self.tried
        for outcomes in self.aims:
            values = outcomes.values[rows]
            rows = rows[~np.isnan(values) & ~np.isin(values, outcomes.penalties)]
        for requirement in self.requirements:
            outcomes = self.named(requirement.name)
            values, marks = outcomes.values[rows], outcomes.marks[rows]
            values[np.isin(values, outcomes.penalties)] = np.nan
            # "<0.1" meets the requirement of being under 0.1, and ">0.1" meets no ceiling.
            values[marks == (Mark.AT_LEAST if requirement.is_ceiling else Mark.AT_MOST)] = np.nan
            beyond = [marks == Mark.AT_LEAST, marks == Mark.AT_MOST]
            towards = np.select(beyond, [np.inf, -np.inf], values)
            rows = rows[requirement.met_by(np.nextafter(values, towards))]
        return rows

    @property
    def spent(self) -> float:
        return self.cost_of(self.tried) + self.cost_of(self.pending)

    def cost_of(self, rows: Ints) -> float:
        """In the units of the budget: tries, unless there are costs."""
        return len(rows) if self.costs is None else float(self.costs[rows].sum())

    def named(self, name: str) -> Outcomes:
        return next(outcomes for outcomes in self.measured if outcomes.name == name)

    def only(self, shown: Mask) -> "Search":
        """As if the other rows had not been tried."""
        return replace(self, measured=[outcomes.only(shown) for outcomes in self.measured])


def split_aims(outcome: Any, titles: Iterable[str] = ()) -> list[tuple[str, bool | None]]:
    """Each outcome's name, and whether it is minimised if it says so. A title is never split."""
    is_list, titles = isinstance(outcome, Iterable) and not isinstance(outcome, str), set(titles)
    aims: list[tuple[str, bool | None]] = []
    for text in map(str, outcome if is_list else [outcome]):
        pieces = text.split(",")
        while pieces:
            # The longest run of pieces that is a title, with or without its direction.
            runs = [",".join(pieces[:end]) for end in range(len(pieces), 0, -1)]
            run = next((run for run in runs if _aim(run, titles)[0] in titles), pieces[0])
            pieces = pieces[run.count(",") + 1 :]
            if run.strip():
                aims.append(_aim(run, titles))
    if not 1 <= len(aims) <= MAX_AIMS:
        raise InputError(f"{option('outcome')} takes 1 to {MAX_AIMS} columns, not {len(aims)}.")
    return aims


def _aim(text: str, titles: set[str]) -> tuple[str, bool | None]:
    found = None if text in titles else _DIRECTION.fullmatch(text)
    name, lower = (found[1], found[2].lower() == "min") if found else (text, None)
    same = [title for title in titles if title.casefold() == name.strip().casefold()]
    return same[0] if len(same) == 1 else name if name in titles else name.strip(), lower


def split_requirements(require: Names) -> list[tuple[str, str, str]]:
    """The name, comparison and limit of each requirement, as text."""
    parts = []
    for text in [require] if isinstance(require, str) else require or ():
        pieces = re.split(r";|,(?!\d)", str(text))  # a title may hold a comma, and so may a number
        for one in pieces if all(map(_REQUIREMENT.fullmatch, pieces)) else [str(text)]:
            if not (found := _REQUIREMENT.fullmatch(one)):
                raise InputError(
                    f"Can't read the requirement {listing([one])}. Give an outcome, a sign and a "
                    f"limit, as in {option('require', 'purity>=95')}."
                )
            parts.append((found[1], _SPELLINGS.get(found[2], found[2]), found[3]))
    return parts


def read_search(
    sheet: Table,
    outcome: Any,
    minimize: bool | Names,
    goal: str,
    require: Names,
    cost: Any,
    batches: Sequence[Table] = (),
) -> Search:
    """The outcomes in the sheet, and what the options want of them."""
    goal = checks.one_of(option("goal"), goal, ["total", "best"])
    is_flag = minimize is None or isinstance(minimize, int | np.bool_)
    lowered = [] if is_flag else sheet.named(minimize)  # type: ignore[arg-type]
    measured: dict[str, Outcomes] = {}
    for title, lower in split_aims(outcome, sheet.columns):
        if (name := sheet.find(title)) is None:
            raise sheet.lacks(
                f"no column {listing([title])}. If nothing was tried yet, add an empty one."
            )
        usual = bool(minimize) if is_flag else name in lowered
        measured[name] = read_marked_outcomes(sheet, name, usual if lower is None else lower)
    if strays := set(lowered) - set(measured):
        raise InputError(f"{option('minimize')} names {listing(strays)}, which is not an outcome.")
    n_aims, first = len(measured), next(iter(measured.values()))
    for aim in measured.values():
        if (row := _known_in_advance(aim, [first])) is not None:
            raise InputError(
                f"{aim.name!r} is no outcome: it is filled in before a try, as in "
                f"{sheet.where(row)}. If it is what a try costs, give it to {option('cost')}."
            )
    if goal == "best":
        measured[first.name] = replace(first, seeks_best=True)
    requirements = [_requirement(sheet, batches, *parts) for parts in split_requirements(require)]
    for each in requirements:
        if each.name not in measured:
            measured[each.name] = read_marked_outcomes(sheet, each.name, each.is_ceiling)
            _refuse_input(sheet, each, measured[each.name], list(measured.values())[:n_aims])
        if each.is_ceiling == measured[each.name].minimize:
            measured[each.name] = replace(measured[each.name], limit=each.limit)
        if not 0 <= each.limit <= 1:
            measured[each.name] = replace(measured[each.name], is_number=True)
    search = Search(list(measured.values()), n_aims, goal, requirements, None)
    return search if cost is None else replace(search, costs=_costs(sheet, cost, search))


def _requirement(
    sheet: Table, batches: Sequence[Table], title: str, comparison: str, limit: str
) -> Requirement:
    text = f"{title}{comparison}{limit}"
    if (name := sheet.find(title)) is None:
        raise InputError(
            f"The requirement {listing([text])} names no outcome: {sheet.name} has "
            f"{listing(sheet.columns)}. Correct the name, or add an empty column for it."
        )
    # The limit is in the unit that the column shows, with or without a per cent sign.
    shows_percent = _shows_percent([sheet, *batches], name)
    cell = limit.removesuffix("%").strip() + ("%" if shows_percent else "")
    try:
        value = read_outcomes(as_table({"limit": pl.Series([cell])}), "limit", False).values[0]
    except InputError:
        value = np.nan
    if np.isnan(value) or (comparison == "=" and value not in (0, 1)):
        raise InputError(
            f"Can't read the requirement {listing([text])}. Compare with a number, as in "
            f"{option('require', f'{name}>=95')}; the sign = is for yes or no."
        )
    if comparison == "=":
        comparison, value = ">" if value else "<", 0.5
    return Requirement(text, name, comparison, float(value))


def _shows_percent(tables: list[Table], name: str) -> bool:
    """Whether the column's numbers have a per cent sign, which divides them by 100."""
    shown = {}
    for table in tables:
        text = table.text(name).str.strip_chars()
        if text.str.contains(r"\d").any():
            shown[bool(text.str.ends_with("%").any())] = table.name
    if len(shown) > 1:
        raise InputError(
            f"{name!r} has per cent signs in {shown[True]} and none in {shown[False]}. "
            "Write it alike in both."
        )
    return True in shown


def _refuse_input(
    sheet: Table, requirement: Requirement, column: Outcomes, aims: list[Outcomes]
) -> None:
    if (row := _known_in_advance(column, aims)) is not None:
        raise InputError(
            f"The requirement {listing([requirement.text])} names no outcome: {column.name!r} is "
            f"filled in before a try, as in {sheet.where(row)}. To leave out rows by what is "
            "known of them, write 'skip' as their outcome."
        )


def _known_in_advance(column: Outcomes, aims: list[Outcomes]) -> int | None:
    """An untried row, if the column is filled in for most of them: they would all look tried."""
    tried = np.unique(np.concatenate([outcomes.tried for outcomes in aims]))
    early = np.setdiff1d(column.tried, tried)
    return int(early[0]) if len(early) > max((len(column.values) - len(tried)) / 2, 2) else None


def _costs(sheet: Table, column: Any, search: Search) -> Floats:
    name = sheet.require(column)
    if any(outcomes.name == name for outcomes in search.measured):
        raise InputError(f"{name!r} is an outcome, but {option('cost')} must be known in advance.")
    costs = sheet.numbers(name)
    costs[search.skipped] = 1.0  # never spent
    if (bad := ~((costs > 0) & (costs < checks.MAX_MAGNITUDE))).any():
        raise InputError(
            f"{sheet.where(int(bad.argmax()))}: the cost in {name!r} must be a number above 0. "
            "Fill it in, or write 'skip' as the row's outcome."
        )
    return costs
