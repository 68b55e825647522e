"""matplotlib charts: as inline SVG for a page, or as a figure that the user takes over."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]
GREY = "#777777"
PHONE_SIZE = (5.0, 3.4)  # inches; at this width a phone shows the text at a readable size


class Chart(NamedTuple):
    """A chart that is not drawn yet. `draw` fills one pair of axes, and the size is in inches."""

    name: str
    draw: Callable[[Axes], object]
    size: tuple[float, float] = PHONE_SIZE


def _style() -> dict[Any, Any]:
    from matplotlib.rcsetup import cycler

    return {
        "svg.fonttype": "none",
        "svg.hashsalt": "halfseen",
        # A $ or _ in a user's label is text.
        "text.parse_math": False,
        "text.usetex": False,
        "axes.formatter.use_mathtext": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "legend.frameon": False,
    }


def to_svg(chart: Chart) -> str:
    """The chart as an SVG element, the same whatever the user's matplotlibrc says."""
    import matplotlib as mpl
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | _style()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure = Figure(figsize=chart.size, layout="constrained")
        chart.draw(figure.subplots())
        buffer = io.StringIO()
        # savefig would lay out and draw everything twice.
        FigureCanvasSVG(figure).print_svg(buffer, metadata={"Date": None})
    svg = buffer.getvalue()
    return re.sub(r"(?s)<metadata>.*?</metadata>", "", svg[svg.index("<svg") :])


def to_figure(charts: Sequence[Chart], axes: Axes | None = None) -> Figure:
    """The charts as titled panels of a new figure, two abreast; or the first, on given axes."""
    import matplotlib.pyplot as plt

    with plt.rc_context(_style()):
        if axes is not None:
            charts[0].draw(axes)
            figure = axes.get_figure(root=True)
            assert figure is not None
            return figure
        columns = min(2, len(charts))
        rows = math.ceil(len(charts) / columns)
        width, height = (max(chart.size[side] for chart in charts) for side in (0, 1))
        figure = plt.figure(figsize=(columns * width, rows * height), layout="constrained")
        for place, chart in enumerate(charts, start=1):
            panel = figure.add_subplot(rows, columns, place)
            chart.draw(panel)
            if not panel.get_title():
                panel.set_title(chart.name)
    return figure


def log_scale(axes: Axes, which: str = "y") -> None:
    """A logarithmic axis with plain labels; matplotlib's own need its maths parser."""
    (axes.set_xscale if which == "x" else axes.set_yscale)("log")
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter("{x:,g}")
    axis.minorticks_off()  # dozens of them, each as slow to draw as a line
