"""The common options of a network command, whose output may be the network itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import polars as pl
from cyclopts import Parameter

from halfseen.cli.common import Common
from halfseen.networks.io import writing


@Parameter(name="*", group="Common options")
@dataclass(frozen=True, kw_only=True)
class NetworkCommon(Common):
    """Declare it as `common: NetworkCommon = NETWORK_DEFAULTS`. The result needs `_overlay`."""

    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None
    """Write the table to a .csv, .tsv, .parquet or .xlsx file instead of stdout; or the network
    with the results and a layout to a .gexf or .graphml file, for Gephi or Cytoscape."""

    suffixes: ClassVar[tuple[str, ...]] = (*Common.suffixes, *writing.SUFFIXES)

    def write_output(self, scratch: Path, suffix: str, table: pl.DataFrame, result: Any) -> None:
        if suffix not in writing.SUFFIXES:
            super().write_output(scratch, suffix, table, result)
            return
        overlay = getattr(result, "details", result)._overlay()
        with scratch.open("wb") as file:
            writing.write_network(file, suffix, overlay.graph, overlay)


NETWORK_DEFAULTS = NetworkCommon()
