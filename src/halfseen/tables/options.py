"""The option for each choice that reading makes. `read_table` describes them."""

from collections.abc import Mapping
from typing import Any, TypedDict

from halfseen.core.errors import InputError, listing
from halfseen.core.options import option

TYPES = ("number", "category", "text", "time")
DATE_ORDERS = ("dmy", "mdy", "ymd")
_CHOICES = {
    "header": (True, False),
    "row_labels": (True, False),
    "decimal": (".", ","),
    "date_order": DATE_ORDERS,
}


class TableOptions(TypedDict, total=False):
    """The keywords of `read_table`, which every function that reads a table takes too."""

    sep: str | None
    sheet: str | int | None
    skip: int | None
    header: bool | None
    row_labels: bool | None
    types: Mapping[Any, str] | None
    decimal: str | None
    time_format: str | None
    date_order: str | None


def check_options(reading: Mapping[str, Any]) -> None:
    """Refuse a keyword that reading doesn't have, or a value that it can't take."""
    for key, value in reading.items():
        if key not in TableOptions.__optional_keys__:
            raise TypeError(f"Unexpected keyword argument {key!r}.")
        if value is None:
            continue
        if key in _CHOICES and not (isinstance(value, str | bool) and value in _CHOICES[key]):
            raise InputError(f"{option(key)} is one of {listing(_CHOICES[key])}, not {value!r}.")
        if key == "skip" and not (isinstance(value, int) and value >= 0):
            raise InputError(f"{option(key)} is a number of rows, from 0, not {value!r}.")
        if key == "types" and not (isinstance(value, Mapping) and {*value.values()} <= {*TYPES}):
            example = option(key, {"dose": "number"})
            raise InputError(f"Give each column one of the types {listing(TYPES)}: {example}.")
