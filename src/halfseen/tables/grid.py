"""A grid of cells, before anything is known of its header or its types."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints, Mask

_SHOWN_ROWS = 4
_SHOWN_COLUMNS = 8
_SHOWN_CHARACTERS = 24


@dataclass(frozen=True)
class Grid:
    """Trimmed text, null where a cell is blank or a row is short, with no empty row or column.

    A grid from a frame, Parquet or Feather is `titled`: its cells keep their titles and types.
    Otherwise each column is named by its place in the file, from "0".
    """

    cells: pl.DataFrame
    rows: Ints  # each row's number in the file, from 1
    name: str
    separator: str = ""  # empty unless the source is text
    comments: Sequence[str] = ()
    lengths: Mapping[int, int] = field(default_factory=dict)  # of the first rows, by their number
    titled: bool = False
    labels: Sequence[str] = ()  # the columns that were a frame's index

    def take(self, keep: Mask | slice) -> "Grid":
        """Some rows, without the columns that they leave empty."""
        cells = self.cells[keep] if isinstance(keep, slice) else self.cells.filter(keep)
        cells = cells if self.titled else _without_empty_columns(cells)
        return replace(self, cells=cells, rows=self.rows[keep])

    def preview(self) -> str:
        """The first rows as we see them, for a refusal."""
        return preview(self.cells, self.rows, self.cells.columns if self.titled else None)


def tidied(grid: Grid) -> Grid:
    """The grid without its empty rows and columns."""
    if not grid.cells.width or 0 in grid.cells.null_count().row(0):
        return grid.take(slice(None))
    filled = grid.cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return grid.take(slice(None) if filled.all() else filled.to_numpy())


def _without_empty_columns(cells: pl.DataFrame) -> pl.DataFrame:
    nulls = cells.null_count().row(0) if cells.width else ()
    empty = [name for name, count in zip(cells.columns, nulls, strict=True) if count == len(cells)]
    return cells.drop(empty) if empty else cells


def stacked(cells: pl.DataFrame) -> pl.Series:
    """All the cells, column after column: with thousands of columns, a step for each is slow."""
    return (
        pl.concat(cells.get_columns(), rechunk=False)
        if cells.width
        else pl.Series([], dtype=pl.String)
    )


def preview(cells: pl.DataFrame, rows: Ints, titles: Iterable[str] | None) -> str:
    """Lines that show the top left corner of the cells, under their columns' numbers."""
    corner = cells[:_SHOWN_ROWS, :_SHOWN_COLUMNS]
    lines: list[list[object]] = [["column", *range(1, corner.width + 1)]]
    if titles is not None:
        lines.append(["title", *list(titles)[: corner.width]])
    lines += [[f"row {number}", *row] for number, row in zip(rows, corner.rows(), strict=False)]
    shown = np.array([[_shown(cell) for cell in line] for line in lines])
    padded = np.strings.ljust(shown, np.strings.str_len(shown).max(axis=0))
    more = f" ... ({cells.width:,} columns)" if cells.width > corner.width else ""
    head, *body = ("  " + " | ".join(line).rstrip() for line in padded)
    return "\n".join([head + more, *body])


def _shown(cell: object) -> str:
    text = "" if cell is None else str(cell)
    cut = text if len(text) <= _SHOWN_CHARACTERS else f"{text[: _SHOWN_CHARACTERS - 1]}…"
    return "".join(character if character.isprintable() else " " for character in cut)
