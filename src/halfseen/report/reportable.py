"""What every fitted model and result can do: summarise, plot and report itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from halfseen.core.errors import InputError, NotFitted, listing
from halfseen.core.files import replacing
from halfseen.core.parallel import serial_blas
from halfseen.report.charts import to_figure
from halfseen.report.page import Page, check_page_suffix
from halfseen.report.text import format_cell

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NOTEBOOK_WIDTH = 200  # characters of one fact; a longer one belongs in `summary` alone


class Reportable(ABC):
    """A subclass gives its key facts in `summary`, and lays out its report in `_page`."""

    @property
    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The key facts as a dict of plain values, as the command's summary file holds them."""

    @abstractmethod
    def _page(self) -> Page: ...

    def plot(self, chart: str | None = None, ax: Axes | None = None) -> Figure:
        """Draw the report's charts as a matplotlib figure that you can restyle and save.

        Parameters
        ----------
        chart : str, optional
            The name of one chart, which is the title of its panel. By default all are drawn.
        ax : matplotlib.axes.Axes, optional
            Draw the named chart, or the first one, on these axes instead of a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        with serial_blas():
            charts = self._page().charts
        if not charts:
            raise InputError(f"This {type(self).__name__} has nothing to draw yet.")
        if chart is None:
            return to_figure(charts, ax)
        if named := [each for each in charts if each.name == chart]:
            return to_figure(named, ax)
        raise InputError(f"No chart {chart!r}. The charts are {listing(c.name for c in charts)}.")

    def report(self, path: str | Path) -> Path:
        """Write the report: one HTML page that works offline.

        Parameters
        ----------
        path : str or Path
            The file to write, ending in .html. It is replaced whole or not at all.

        Returns
        -------
        pathlib.Path
            The same path.
        """
        check_page_suffix(path)
        html = report_html(self)
        with replacing(path) as scratch:
            scratch.write_text(html, encoding="utf-8")
        return Path(path)

    def _repr_html_(self) -> str | None:
        # Not the report, which may take seconds: a notebook shows an object at every mention.
        try:
            facts = {key: format_cell(value) for key, value in self.summary.items()}
        except NotFitted:
            return None
        rows = "".join(
            f"<tr><th>{escape(key.replace('_', ' '))}</th><td>{escape(text)}</td></tr>"
            for key, text in facts.items()
            if 0 < len(text) <= _NOTEBOOK_WIDTH
        )
        table = getattr(self, "table", None)
        shown = table._repr_html_() if isinstance(table, pl.DataFrame) else ""
        return f"<div><b>{type(self).__name__}</b><table>{rows}</table>{shown}</div>"


def report_html(result: Reportable) -> str:
    """The text of a result's report."""
    with serial_blas():
        return result._page().html()


class ResultTable(Reportable, pl.DataFrame):  # type: ignore[misc]  # our `plot` wins
    """A result that is a polars frame, and can also summarise, plot and report itself.

    Frames made from it, by `head` or `filter` for instance, are plain frames.

    Attributes
    ----------
    details
        The full result that the table comes from.
    """

    def __init__(self, table: pl.DataFrame, details: Reportable) -> None:
        pl.DataFrame.__init__(self, table)
        self.details = details

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts as a dict of plain values, as the command's summary file holds them."""
        return self.details.summary

    def _page(self) -> Page:
        return self.details._page()

    def _repr_html_(self, **options: Any) -> str:
        return pl.DataFrame._repr_html_(self, **options)

    @classmethod
    def _from_pydf(cls, py_df: Any) -> pl.DataFrame:
        return pl.DataFrame._from_pydf(py_df)

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultTable, (pl.DataFrame(self), self.details)
