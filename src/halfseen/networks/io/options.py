"""The options that say what a network's files mean. `read_graph` describes them."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias, get_args

from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables import Names, TableOptions
from halfseen.tables.options import check_options

Format: TypeAlias = Literal[
    "edges", "matrix", "adjacency", "sif", "mitab", "gdf", "json", "gml", "graphml", "gexf",
    "pajek", "mtx",
]  # fmt: skip
Unlisted: TypeAlias = Literal["absent", "unobserved"]
_COLUMNS = ("source", "target", "status", "counts", "weights", "time")


@dataclass(frozen=True, kw_only=True)
class Options:
    format: Format | None = None
    source: str | int | None = None
    target: str | int | None = None
    status: str | int | None = None
    counts: str | int | None = None
    weights: str | int | None = None
    time: str | int | None = None
    ignore: Names = None
    unlisted: Unlisted | None = None
    directed: bool | None = None
    bipartite: bool | None = None
    as_typed: bool = False
    unobserved: Any = None
    nodes: Any = None
    text: Names = None
    features: Any = None
    similarity: Any = None
    reading: TableOptions = field(default_factory=TableOptions)

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """From a caller's keywords, among which are those of `read_table`."""
        own = {key: keywords.pop(key) for key in cls.__dataclass_fields__ if key in keywords}
        check_options(keywords)
        # No column has the number 0, but pandas gives one that title.
        own |= {key: "0" for key in _COLUMNS if str(own.get(key)) == "0"}
        return cls(**own, reading=TableOptions(**keywords))  # type: ignore[typeddict-item]

    def __post_init__(self) -> None:
        for key, kind in (("format", Format), ("unlisted", Unlisted)):
            if (value := getattr(self, key)) not in (None, *get_args(kind)):
                raise InputError(f"{option(key)} is one of {listing(get_args(kind))}: {value!r}.")
        if self.directed and self.bipartite:
            raise InputError("A network is read as directed or as bipartite. Choose one.")
