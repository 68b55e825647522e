"""The options that say what a network file means."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from halfseen.cli import reading
from halfseen.core.docstrings import help_from
from halfseen.core.notes import note
from halfseen.networks.io.options import Format, Unlisted
from halfseen.networks.io.partial_graph import PartialGraph, read_graph

Repeated = Annotated[tuple[Path, ...], Parameter(negative=(), show_default=False)]


@Parameter(name="*", group="Reading the network")
@help_from(read_graph)
@dataclass(frozen=True, kw_only=True)
class Reading:
    """Declare it in a command as `reading: Reading = AS_IS`."""

    format: Format | None = None
    source: str | None = None
    target: str | None = None
    status: str | None = None
    counts: str | None = None
    weights: str | None = None
    time: str | None = None
    ignore: str | None = None
    unlisted: Unlisted | None = None
    directed: Annotated[bool | None, Parameter(negative="--undirected")] = None
    bipartite: Annotated[bool | None, Parameter(negative="--no-bipartite")] = None
    as_typed: bool = False
    unobserved: Path | None = None
    nodes: Repeated = ()
    text: str | None = None
    features: Path | None = None
    similarity: Repeated = ()
    table: reading.Reading = reading.AS_DECLARED

    def files(self, network: Path) -> list[Path | None]:
        return [network, self.unobserved, self.features, *self.nodes, *self.similarity]

    def read(self, network: Path) -> PartialGraph:
        own: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        del own["table"]
        graph = read_graph(network, **own, **self.table.options)
        note(f"Read {graph.describe()}")
        return graph


AS_IS = Reading()
