"""The tables that a simulation reads: of actions, of users' contexts, or of each step's rewards."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.designs.columns import complete, levels, read_candidates
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.tables import Column, Table, TableOptions, as_table, type_columns
from halfseen.tables.cells import fold

_READING_KEYS = tuple(TableOptions.__annotations__)
KEYS = ("ignore", *_READING_KEYS)
_STEP_TITLES = ("step", "round", "t", "time")
_TEXT_KEYS = ("sep", "sheet", "decimal", "time_format", "date_order", "label", "ignore", "arms")


def is_table(value: Any) -> bool:
    """Whether it is a path, a frame or a mapping of columns, and not rows of numbers."""
    return isinstance(value, str | Path | Mapping) or hasattr(value, "columns")


def read_problem(kind: str, source: Any, keys: dict[str, Any]) -> Floats:
    """The table's matrix. In `keys`, names of columns are replaced by those columns' values."""
    for key in keys.keys() & _TEXT_KEYS:
        is_list = key in ("ignore", "arms") and isinstance(keys[key], list | tuple)
        for name in keys[key] if is_list else [keys[key]]:
            if not isinstance(name, str) and (
                key in ("sep", "time_format") or type(name) is not int
            ):
                raise InputError(f"{key} takes text, not {checks.shown(name)}.")
    reading: Any = {key: keys.pop(key) for key in _READING_KEYS if key in keys}
    table = as_table(source, f"the {kind}", **reading)
    ignored = table.named(keys.pop("ignore", None))
    if kind == "rewards":
        return _rewards(table, ignored)
    return (_actions if kind == "actions" else _contexts)(table, ignored, keys)


def _actions(table: Table, ignored: list[str], keys: dict[str, Any]) -> Floats:
    group = keys.pop("groups") if isinstance(keys.get("groups"), str) else None
    found = read_candidates(table, group, ignored)
    if not found.has_group:
        return found.actions
    keys["groups"] = found.actions[:, -1]
    return found.actions[:, :-1]


def _contexts(table: Table, ignored: list[str], keys: dict[str, Any]) -> Floats:
    if ("label" in keys) == ("arms" in keys):
        raise InputError(
            f"Say what the arms pay, with either {option('label')}, the column of each user's "
            f"right arm, or {option('arms')}, the columns of each arm's mean reward."
        )
    if "label" in keys:
        used = [table.require(keys["label"])]
        arms, keys["label"] = levels(table, used[0])
    else:
        arms = used = table.named(keys["arms"])
        keys["arms"] = _numbers(table, used)
    note(f"Arms, numbered from 0: {listing(arms)}.")
    contexts = read_candidates(table, None, [*ignored, *used], rows="users").actions
    is_amount = ~np.isin(contexts, (0, 1)).all(axis=0) & (np.ptp(contexts, axis=0) > 0)
    if is_amount.any():
        amounts = contexts[:, is_amount]
        contexts[:, is_amount] = (amounts - amounts.mean(axis=0)) / amounts.std(axis=0)
        note("Features that are amounts are scaled to mean 0 and standard deviation 1.")
    return contexts


def _rewards(table: Table, ignored: list[str]) -> Floats:
    table.refuse_total()
    columns = type_columns(table, [name for name in table.columns if name not in ignored])
    arms = [column.name for column in columns if _is_arm(table, column)]
    rewards = _numbers(table, arms)
    note(f"Read {len(table):,} steps. Arms, numbered from 0: {listing(arms)}.")
    if others := [column.name for column in columns if column.name not in arms]:
        note(f"Not taken for arms: {listing(others)}.")
    return rewards


def _is_arm(table: Table, column: Column) -> bool:
    names_steps = column.is_label or column.is_counter or fold(column.name) in _STEP_TITLES
    return column.kind in ("number", "flag") and (column.name in table.types or not names_steps)


def _numbers(table: Table, names: list[str]) -> Floats:
    if not (names and len(table)):
        raise table.lacks("no column of numbers for an arm.")
    values = (
        column.values if column.kind == "flag" else table.numbers(column.name)
        for column in type_columns(table, names)
    )
    return np.column_stack(
        [complete(table, name, np.asarray(each)) for name, each in zip(names, values, strict=True)]
    )
