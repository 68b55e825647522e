"""What every format is read into: marked pairs, before the user's options give them meaning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `read_graph`."""

    unobserved: Any = None
    nodes: Any = None
    status: str | None = None
    unlisted: Literal["absent", "unobserved"] | None = None
    directed: bool | None = None
    bipartite: bool = False
    counts: str | bool | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        if self.unlisted not in (None, "absent", "unobserved"):
            raise InputError(f"unlisted must be 'absent' or 'unobserved', not {self.unlisted!r}.")
        if self.directed and self.bipartite:
            raise InputError("A network is read as directed or as bipartite. Choose one.")


@dataclass(kw_only=True)
class Listing:
    name: str
    nodes: pl.Series
    i: Ints
    j: Ints
    where: Callable[[int], str]  # the place of a listed pair in the user's file
    marks: Floats | None = None  # 1, 0 or NaN; None if every listed pair is a link
    has_status: bool = False  # the marks come from a column of an edge list
    counts: Floats | None = None
    directed: bool = False  # as the format declares
    second_side: Mask | None = None
    unlisted: Literal["absent", "unobserved"] | None = None  # None if the format doesn't say
