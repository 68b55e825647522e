"""The options that say what a network file means."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from halfseen.core.notes import note
from halfseen.networks.graph.base import Graph
from halfseen.networks.io.files import read_graph


@Parameter(name="*", group="Reading the network")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """Declare it in a command as `reading: Reading = AS_IS`."""

    unobserved: Path | None = None
    """File of the pairs that were never tested. Other unlisted pairs are then non-links."""
    nodes: Path | None = None
    """Table whose first column is the node; the others are covariates, or `observed` (1 or 0)."""
    status: str | None = None
    """Column of 1 (link), 0 (non-link) or blank (untested), if it is not called `link`."""
    unlisted: Literal["absent", "unobserved"] | None = None
    """What unlisted pairs are. Default: unobserved if any row is marked 0."""
    directed: Annotated[bool | None, Parameter(negative="--undirected")] = None
    """Default: as the format declares, and otherwise undirected."""
    bipartite: bool = False
    """Sources and targets, or rows and columns, are two kinds of node."""
    counts: str | None = None
    """Column of counts on the links. For a matrix of counts, give any word."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether an edge list's first row is a header. Default: judged from the file."""

    def files(self, network: Path) -> list[Path | None]:
        return [network, self.unobserved, self.nodes]

    def read(self, network: Path) -> Graph:
        graph = read_graph(network, **asdict(self))
        note(f"Read {graph.describe()}")
        return graph


AS_IS = Reading()
