"""matplotlib charts in the reports' style, as inline SVG."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]
GREY = "#777777"

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "halfseen",
    "text.parse_math": False,  # a $ in a user's label is a dollar
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
}


def chart(draw: Callable[[Axes], object], size: tuple[float, float] = (5.0, 3.4)) -> str:
    """SVG of what `draw` puts on one pair of axes. The size is in inches; 5 wide suits a phone."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.subplots())
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    svg = buffer.getvalue()
    return re.sub(r"(?s)<metadata>.*?</metadata>", "", svg[svg.index("<svg") :])


def log_scale(axes: Axes, which: str = "y") -> None:
    """A logarithmic axis with plain labels; matplotlib's own need its maths parser."""
    (axes.set_xscale if which == "x" else axes.set_yscale)("log")
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter("{x:,g}")
    axis.minorticks_off()  # dozens of them, each as slow to draw as a line
