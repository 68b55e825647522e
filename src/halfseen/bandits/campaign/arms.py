"""A campaign's arms: names, and for linear and fair campaigns, features and groups."""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.designs.columns import read_candidates
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.core.storage import to_json
from halfseen.tables import Table, TableOptions, as_table

MAX_ARMS = 10_000
MAX_NAME_LENGTH = 1000
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_NAME_COLUMNS = ("arm", "name", "action", "label", "id")

Names = str | Iterable[Any]


@dataclass(frozen=True)
class Arm:
    name: str
    active: bool = True
    cells: dict[str, Any] = field(default_factory=dict)  # its row of the table of actions
    features: list[float] = field(default_factory=list)
    sign: int = 0  # its group in a fair campaign


def load_arms(db: sqlite3.Connection) -> list[Arm]:
    rows = db.execute(
        "SELECT number, name, active, cells, features, sign FROM arms ORDER BY number"
    ).fetchall()
    if not rows or [row[0] for row in rows] != list(range(len(rows))):
        raise ValueError("an arm is missing")
    return [
        Arm(name, bool(active), json.loads(cells), json.loads(features), sign)
        for _, name, active, cells, features, sign in rows
    ]


def save_arms(db: sqlite3.Connection, arms: list[Arm]) -> None:
    db.executemany(
        "INSERT OR REPLACE INTO arms VALUES (?, ?, ?, ?, ?, ?)",
        [
            (number, arm.name, arm.active, to_json(arm.cells), to_json(arm.features), arm.sign)
            for number, arm in enumerate(arms)
        ],
    )


def clean_names(names: Names) -> list[str]:
    """Names from a list, or from one text with commas."""
    if isinstance(names, str):
        names = names.split(",")
    elif not isinstance(names, Iterable) or hasattr(names, "columns"):
        raise InputError(
            f"Give the arms by name, as in ['a', 'b'], not as {type(names).__name__}. "
            f"A table of their features goes in {option('actions')}."
        )
    # None and NaN are a data frame's blanks.
    cleaned = [
        "" if name is None or (isinstance(name, float) and np.isnan(name)) else str(name).strip()
        for name in names
    ]
    if not cleaned or not all(0 < len(name) <= MAX_NAME_LENGTH for name in cleaned):
        raise InputError(
            f"Each arm needs a name of 1 to {MAX_NAME_LENGTH:,} characters, as in a,b,c. "
            f"Given: {listing(cleaned) or 'none'}."
        )
    if odd := [name for name in cleaned if _UNPRINTABLE.search(name)]:
        raise InputError(f"The name {listing(odd[:1])} has a character that can't be printed.")
    return cleaned


def name_key(name: str) -> str:
    """What is left of a name without the differences that people don't mean."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def numbered(arms: list[Arm]) -> dict[str, int]:
    """Each arm's number by its `name_key`, which must be its own."""
    if len(arms) > MAX_ARMS:
        raise InputError(f"A campaign takes at most {MAX_ARMS:,} arms, not {len(arms):,}.")
    numbers: dict[str, int] = {}
    for number, arm in enumerate(arms):
        if numbers.setdefault(name_key(arm.name), number) != number:
            raise InputError(f"There would be two arms named {arm.name!r}. Rename one.")
    return numbers


def find_arms(names: Names, numbers: dict[str, int], arms: list[Arm]) -> list[int]:
    whole = isinstance(names, str) and name_key(names) in numbers
    found = []
    for name in clean_names([names] if whole else names):
        if name_key(name) not in numbers:
            known = listing(arm.name for arm in arms)
            raise InputError(f"There is no arm {listing([name])}. The arms are {known}.")
        found.append(numbers[name_key(name)])
    return found


def _actions_table(actions: Any, reading: TableOptions) -> Table:
    """A file or frame as it is; a plain matrix gets the column names x1, x2, ..."""
    if isinstance(actions, np.ndarray | list | tuple):
        matrix = checks.action_matrix(actions)
        actions = {f"x{index}": column for index, column in enumerate(matrix.T, start=1)}
    return as_table(actions, "the table of actions", **reading)


def first_actions(
    actions: Any, group: str | None, ignore: Names, reading: TableOptions
) -> tuple[list[Arm], str | None, str | None]:
    """The arms of a new linear or fair campaign, and the columns of their groups and names."""
    table = _actions_table(actions, reading)
    skipped = table.named(ignore)
    found = read_candidates(table, group, [*skipped, *filter(None, [_name_column(table)])])
    labels = [label.name for label in found.labels]
    name_column = _name_column(table) or next(
        (label.name for label in found.labels if label.n_unique() == len(label)), None
    )
    columns = [name for name in table.columns if name not in {*skipped, *labels, name_column}]
    group = found.names[-1] if found.has_group else None
    typed = {name: table.numbers_or_none(name) if name in found.names else None for name in columns}
    arms = _with_features(_rows(table, name_column, typed, 0), found.actions, group)
    return arms, group, name_column


def more_actions(
    actions: Any, arms: list[Arm], group: str | None, names: str | None, reading: TableOptions
) -> list[Arm]:
    """The arms and those of a table with the same columns. A new category adds a feature."""
    table, columns = _actions_table(actions, reading), list(arms[0].cells)
    own = {table.require(column) for column in columns}
    labels = [
        name for name in table.columns if name not in own and table.numbers_or_none(name) is None
    ]
    name_column = (names and table.find(names)) or _name_column(table) or next(iter(labels), None)
    # A column stays numbers or words, whatever the new cells look like.
    typed = {c: table.numbers(c) if isinstance(arms[0].cells[c], float) else None for c in columns}
    arms = [*arms, *_rows(table, name_column, typed, len(arms))]
    cells = {column: [arm.cells[column] for arm in arms] for column in columns}
    types = {column: "category" if typed[column] is None else "number" for column in columns}
    found = read_candidates(as_table(cells, table.name, types=types), group)
    return _with_features(arms, found.actions, group)


def _name_column(table: Table) -> str | None:
    return next(filter(None, map(table.find, _NAME_COLUMNS)), None)


def _rows(
    table: Table, name_column: str | None, columns: Mapping[str, Floats | None], before: int
) -> list[Arm]:
    """Arms with their cells: a column's numbers if it has them, else its text.

    Without names, they are numbered on from those `before`.
    """
    cells = {}
    for column in filter(None, [name_column, *columns]):
        numbers = columns.get(column)
        values = table.text(column) if numbers is None else pl.Series(numbers).fill_nan(None)
        if values.has_nulls():
            row = values.is_null().arg_max() or 0
            raise InputError(f"{table.where(row)}: column {column!r} is blank. Fill it in.")
        cells[column] = values.to_list()
    names = cells[name_column] if name_column else range(before + 1, before + len(table) + 1)
    return [
        Arm(name, cells={column: cells[column][row] for column in columns})
        for row, name in enumerate(clean_names(names))
    ]


def _with_features(arms: list[Arm], matrix: Floats, group: str | None) -> list[Arm]:
    return [
        replace(arm, features=row[:-1], sign=int(row[-1])) if group else replace(arm, features=row)
        for arm, row in zip(arms, matrix.tolist(), strict=True)
    ]
