"""The page that every report fills in: the answer first, then sections of tables and charts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import polars as pl

from halfseen.core.errors import InputError
from halfseen.report.charts import Chart
from halfseen.report.printer import start_drawing
from halfseen.report.text import format_cell

_PROSE = 40  # characters
_FIT_A_PHONE = 5  # columns


class KeyEntry(NamedTuple):
    """One symbol of a drawing, and what it means."""

    shape: Literal["disc", "square", "ring", "line", "dots"]
    colour: str
    text: str


def check_page_suffix(path: str | Path) -> None:
    """Refuse a name that promises another format. A device such as /dev/stdout has no suffix."""
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        raise InputError(
            f"Can't write the report to {path}: a report is an HTML page, so end its name in "
            ".html. For a PDF, print the page from a browser."
        )


@dataclass
class Page:
    """All text is escaped. Each method adds to the latest section and returns the page."""

    title: str
    lead: str = ""
    _sections: list[dict[str, Any]] = field(default_factory=lambda: [{"blocks": []}])

    def section(self, heading: str, text: str = "") -> Self:
        self._sections.append({"heading": heading, "blocks": []})
        return self.text(text) if text else self

    def text(self, text: str) -> Self:
        return self._add(kind="text", text=text)

    def headline(self, *figures: tuple[str, str]) -> Self:
        """Large figures in a row, each a (value, what it is) pair."""
        return self._add(kind="headline", figures=figures)

    def table(self, frame: pl.DataFrame, most: int = 25) -> Self:
        rows = [[format_cell(value) for value in row] for row in frame.head(most).iter_rows()]
        styles = ["number" if dtype.is_numeric() else "" for dtype in frame.dtypes]
        longest = _PROSE if frame.width <= _FIT_A_PHONE else _PROSE // 4
        if frame.width <= _FIT_A_PHONE + 1 and any(len(row[-1]) > longest for row in rows):
            styles[-1] = "prose"  # on a phone it goes under its row
        # On a phone, each row of a wider table becomes a card, with its titles beside its values.
        cards = sum(style != "prose" for style in styles) > _FIT_A_PHONE
        names = [name.replace("_", " ") for name in frame.columns]
        return self._add(
            kind="table", names=names, styles=styles, rows=rows, total=frame.height, cards=cards
        )

    def chart(self, chart: Chart, caption: str, wide: bool = False) -> Self:
        """Charts sit two abreast where there is room, unless wide."""
        return self._add(kind="chart", chart=chart, caption=caption, wide=wide)

    def drawing(
        self, chart: Chart, svg: Callable[[], str], key: Sequence[KeyEntry], caption: str
    ) -> Self:
        """A picture that fits any screen, above its key. `chart` is the form that `plot` gives.

        In what `svg` returns, an element of the class "phone" or "desktop" shows only there.
        """
        return self._add(kind="drawing", chart=chart, svg=svg, key=key, caption=caption)

    @property
    def charts(self) -> list[Chart]:
        return [block["chart"] for block in self._blocks("chart", "drawing")]

    def html(self) -> str:
        finish_charts = start_drawing([block["chart"] for block in self._blocks("chart")])
        from jinja2 import Environment, PackageLoader

        drawings = [block["svg"]() for block in self._blocks("drawing")]
        templates = Environment(loader=PackageLoader("halfseen.report", "."), autoescape=True)
        return templates.get_template("page.html").render(
            title=self.title,
            lead=self.lead,
            sections=self._sections,
            next_drawing=iter(drawings).__next__,
            next_chart=iter(finish_charts()).__next__,
        )

    def _blocks(self, *kinds: str) -> list[dict[str, Any]]:
        blocks = [block for section in self._sections for block in section["blocks"]]
        return [block for block in blocks if block["kind"] in kinds]

    def _add(self, **block: Any) -> Self:
        self._sections[-1]["blocks"].append(block)
        return self
