"""Users: their keys, which are stored only as salted hashes, and what is known about them."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from halfseen.bandits import checks
from halfseen.bandits.campaign.forks import read_safely
from halfseen.bandits.contextual.basis import Cell, Context
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.tables import Table, TableOptions, as_table
from halfseen.tables.cells import MISSING, fold

MAX_CONTEXT_COLUMNS = 500
MAX_TEXT_LENGTH = 1000
LOG_COLUMNS = ("ticket", "arm", "probability", "reward", "asked_at", "told_at", "user")

# A leading zero makes a code, such as the postcode 01234, and no number.
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d+)?")
_AMOUNT = re.compile(r"[$€£¥]? ?((?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?) ?[%€]?")
_COMPACT_JSON = json.JSONEncoder(separators=(",", ":"))
_GAPS = {"", *MISSING} - {"na", "none"}  # North America and "none" may well be categories


def user_key(user: Any) -> str:
    """7, 7.0 and "7" are one user. Letter case counts, as it does in many identifiers."""
    if isinstance(user, float | np.floating):
        user = "" if math.isnan(user) else int(user) if user.is_integer() else user
    if isinstance(user, bytes):
        user = user.decode(errors="surrogateescape")
    is_single = not isinstance(user, Iterable) or isinstance(user, str)
    key = str(user).strip() if is_single and user is not None else ""
    if not 0 < len(key) <= MAX_TEXT_LENGTH:
        raise InputError(
            f"A user's key must be a number or a text of 1 to {MAX_TEXT_LENGTH:,} characters, and "
            "not blank."
        )
    return key.removesuffix(".0") if key.removesuffix(".0").isdigit() else key


def hashed(key: str, salt: str) -> str:
    digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=16, key=salt.encode())
    return digest.hexdigest()


def context_names(names: str | Iterable[Any] | None) -> list[str]:
    given = names.split(",") if isinstance(names, str) else [] if names is None else names
    if not isinstance(given, Iterable):
        given = [""]
    cleaned = [str(name).strip() for name in given]
    if not all(cleaned) or any("=" in name for name in cleaned):
        raise InputError(f"{option('context')} takes the names of columns here, as in age,country.")
    if len(cleaned) > MAX_CONTEXT_COLUMNS:
        raise InputError(f"A context has at most {MAX_CONTEXT_COLUMNS} columns.")
    taken = set(map(fold, LOG_COLUMNS))
    for name in cleaned:
        if fold(name) in taken:
            raise InputError(f"The log would have two columns named {name!r}. Rename that context.")
        taken.add(fold(name))
    return cleaned


def cell(value: Any) -> Cell:
    """A number, a category, or None for a gap."""
    if type(value) is float and abs(value) <= checks.MAX_MAGNITUDE:
        return value
    if isinstance(value, str):
        return _typed_cell(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Real | Decimal):
        return None if value != value else checks.number("A number in a context", value)
    if isinstance(value, Iterable):
        raise InputError(f"A context holds numbers and categories, not {checks.shown(value)}.")
    return None if value is None else _typed_cell(str(value))


@lru_cache(maxsize=4096)
def _typed_cell(typed: str) -> Cell:
    if len(typed) > MAX_TEXT_LENGTH:
        raise InputError(f"A category has at most {MAX_TEXT_LENGTH:,} characters.")
    text = _tidy(typed)
    if text.lower() in _GAPS:
        return None
    if amount := _AMOUNT.fullmatch(text):
        return cell(float(amount[1].replace(",", "")) / (100 if text.endswith("%") else 1))
    return cell(float(text)) if _NUMBER.fullmatch(text.lower()) else text


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def one_context(given: Any, names: list[str]) -> Context:
    """From a mapping, from text such as age=31,country=fr, or from the values in their order."""
    if isinstance(given, list | tuple | np.ndarray) and np.iterable(given):
        given = dict(zip(names, given, strict=True)) if len(given) == len(names) else None
    if isinstance(given, str):
        # A comma ends a value only if a name and an equals sign follow it.
        parts = [part.partition("=") for part in re.split(r",(?=[^,=]*=)", given)]
        pairs = [(name, value) for name, sign, value in parts if sign]
    else:
        pairs = list(given.items()) if hasattr(given, "items") else []
    if [name for name, _ in pairs] == names:
        return [cell(value) for _, value in pairs]
    values = {fold(str(name).strip()): value for name, value in pairs}
    if len(pairs) != len(names) or values.keys() != set(map(fold, names)):
        example = ",".join(f"{name}=..." for name in names[:12])
        raise InputError(
            f"{option('context')} needs a value for each of {listing(names)}, as in {example}; "
            f"one that is unknown may be blank. Given: {listing(n for n, _ in pairs) or 'none'}."
        )
    return [cell(values[fold(name)]) for name in names]


def many_contexts(given: Any, names: list[str], reading: TableOptions) -> list[Context]:
    """From a list of contexts, or from a table that has these columns."""
    if isinstance(given, list | tuple | np.ndarray) and np.iterable(given):
        return [one_context(context, names) for context in given]
    if isinstance(given, pl.DataFrame) and set(given.columns) == set(names) and not reading:
        return list(zip(*(map(cell, given[name].to_list()) for name in names), strict=True))
    return read_safely(read_users, given, names, False, reading)[1]


def is_one_context(given: Any) -> bool:
    """Whether this describes one user, and not a table of them."""
    if isinstance(given, Mapping):
        return all(isinstance(v, str) or not isinstance(v, Iterable) for v in given.values())
    return isinstance(given, str) and "=" in given


def read_users(
    source: Any, names: list[str], with_keys: bool, reading: TableOptions
) -> tuple[list[str] | None, list[Context]]:
    """The column `user`, if there is one and it is wanted, and each row's context."""
    table = as_table(source, "the table of users", **reading)
    column = table.find("user") if with_keys else None
    if not (column or names):
        raise table.lacks("no column 'user'.")
    used = {column, *map(table.require, names)}
    if unused := [name for name in table.variables if name not in used]:
        note(f"Not part of the context, and so not used: {listing(unused)}.")
    return table_keys(table, column) if column else None, table_contexts(table, names)


def table_keys(table: Table, column: str) -> list[str]:
    keys = table.text(column)
    if keys.has_nulls():
        raise InputError(f"{table.where(keys.is_null().arg_max() or 0)}: the user is blank.")
    return [user_key(key) for key in keys.to_list()]


def table_contexts(table: Table, names: Sequence[str]) -> list[Context]:
    columns: list[list[Any]] = []
    for name in map(table.require, names):
        text, kind = table.text(name), table.types.get(name)
        is_code = text.str.contains(r"^0\d+$").any() or table.frame[name].dtype == pl.Boolean
        numbers = table.numbers(name) if kind == "number" else table.numbers_or_none(name)
        if kind in ("category", "text"):
            columns.append([word and _tidy(word) for word in text.to_list()])
        elif numbers is None or (is_code and kind is None):
            columns.append([cell(word) for word in text.to_list()])
        else:
            columns.append([cell(number) for number in numbers.tolist()])
    return list(zip(*columns, strict=True)) if columns else [()] * len(table)


def stored_context(context: Context) -> str | None:
    return _COMPACT_JSON.encode(context) if context else None


def loaded_contexts(texts: Iterable[str | None], width: int) -> list[Context]:
    blank = json.dumps([None] * width)
    contexts: list[Context] = json.loads(
        f"[{','.join(text or blank for text in texts)}]", parse_int=float
    )
    if any(len(context) != width for context in contexts):
        raise ValueError(f"each context in the table decisions must have {width} values")
    return contexts
