"""The four kinds of mark in a drawing, as SVG for a page or on matplotlib's axes for `plot`.

Places and sizes are in the units of the layout. Marks of a higher `order` lie on top.
"""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.networks.drawing.layout import HEIGHT, WIDTH, Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A dot and the gap after it, in widths of the line.
_DOTS = 1.0, 1.3
# From the middle of a capital letter down to its baseline, in ems.
_BASELINE = 0.37


class Pen(NamedTuple):
    colour: str
    order: int
    width: float = 0.0  # of a line, or the height of letters
    opacity: float = 1.0
    dotted: bool = False
    tag: str = ""  # by which the page's style sheet knows the mark


class Canvas(Protocol):
    def strokes(self, points: Points, pen: Pen) -> None:
        """A row for each: a straight one's start and end, or an arc's start, bend and end."""

    def triangles(self, corners: Points, pen: Pen) -> None:
        """Filled ones, a row for each."""

    def shapes(
        self, centres: Points, radii: Floats, fills: list[str], square: bool, pen: Pen
    ) -> None:
        """Discs or squares, outlined with the pen. A fill may be "none"."""

    def text(self, centre: complex, text: str, pen: Pen) -> None: ...


def _planar(points: Points) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


class SvgCanvas:
    """Written as text: matplotlib would take ten times as long, and must first be imported."""

    def __init__(self) -> None:
        self._marks: list[tuple[int, str]] = []

    def svg(self) -> str:
        marks = "\n".join(mark for _, mark in sorted(self._marks, key=lambda mark: mark[0]))
        return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" fill="none">\n{marks}\n</svg>'

    def strokes(self, points: Points, pen: Pen) -> None:
        form = "M%.1f %.1fL%.1f %.1f" if points.shape[1] == 2 else "M%.1f %.1fQ%.1f %.1f %.1f %.1f"
        self._outlined(f'<path d="{self._traced(form, points)}"/>', pen)

    def triangles(self, corners: Points, pen: Pen) -> None:
        outline = self._traced("M%.1f %.1fL%.1f %.1f %.1f %.1fz", corners)
        self._add(f'<path d="{outline}"/>', f'fill="{pen.colour}"', pen)

    def shapes(
        self, centres: Points, radii: Floats, fills: list[str], square: bool, pen: Pen
    ) -> None:
        x, y = centres.real, HEIGHT - centres.imag
        if square:
            form = '<rect x="{0:.1f}" y="{1:.1f}" width="{2:.2f}" height="{2:.2f}" fill="{3}"/>'
            marks = map(form.format, x - radii, y - radii, 2 * radii, fills)
        else:
            form = '<circle cx="{:.1f}" cy="{:.1f}" r="{:.2f}" fill="{}"/>'
            marks = map(form.format, x, y, radii, fills)
        self._outlined("".join(marks), pen)

    def text(self, centre: complex, text: str, pen: Pen) -> None:
        x, y = centre.real, HEIGHT - centre.imag + _BASELINE * pen.width
        style = f'fill="{pen.colour}" font-size="{pen.width:.1f}" text-anchor="middle"'
        self._add(f'<text x="{x:.1f}" y="{y:.1f}">{escape(text)}</text>', style, pen)

    def _traced(self, form: str, points: Points) -> str:
        from_top = points.conjugate() + 1j * HEIGHT
        return (form * len(points)) % tuple(_planar(from_top).ravel().tolist())

    def _outlined(self, marks: str, pen: Pen) -> None:
        style = f'stroke="{pen.colour}" stroke-width="{pen.width:.2f}"'
        style += f' stroke-opacity="{pen.opacity:.2f}"'
        if pen.dotted:
            style += f' stroke-dasharray="{_DOTS[0] * pen.width:.2f} {_DOTS[1] * pen.width:.2f}"'
        self._add(marks, style, pen)

    def _add(self, marks: str, style: str, pen: Pen) -> None:
        tag = f' class="{pen.tag}"' if pen.tag else ""
        self._marks.append((pen.order, f"<g{tag} {style}>{marks}</g>"))


class AxesCanvas:
    """One artist for each call, since one for each mark would take seconds to draw."""

    def __init__(self, axes: Axes) -> None:
        self._axes = axes
        axes.set(xlim=(0, WIDTH), ylim=(0, HEIGHT), aspect="equal")
        axes.set_axis_off()
        # Printer's points for each unit of the layout, at the size that the user's axes have.
        room = axes.get_window_extent()
        self.scale = min(room.width / WIDTH, room.height / HEIGHT) * 72 / axes.figure.dpi

    def strokes(self, points: Points, pen: Pen) -> None:
        from matplotlib.patches import PathPatch
        from matplotlib.path import Path

        onward = [Path.LINETO] if points.shape[1] == 2 else [Path.CURVE3] * 2
        path = Path(_planar(points.ravel()), np.tile([Path.MOVETO, *onward], len(points)))
        dashes: Any = (0, _DOTS) if pen.dotted else "solid"
        # add_patch would walk every stroke to find the limits.
        self._axes.add_artist(PathPatch(path, fill=False, linestyle=dashes, **self._line(pen)))

    def triangles(self, corners: Points, pen: Pen) -> None:
        from matplotlib.collections import PolyCollection

        heads = PolyCollection(list(_planar(corners)), facecolor=pen.colour, **self._line(pen))
        self._axes.add_collection(heads, autolim=False)

    def shapes(
        self, centres: Points, radii: Floats, fills: list[str], square: bool, pen: Pen
    ) -> None:
        sizes, marker = (2 * radii * self.scale) ** 2, "s" if square else "o"
        style = self._line(pen)
        del style["alpha"]  # any alpha would fill the hollow ones
        self._axes.scatter(centres.real, centres.imag, sizes, marker=marker, fc=fills, **style)

    def text(self, centre: complex, text: str, pen: Pen) -> None:
        from matplotlib.patheffects import withStroke

        halo = [withStroke(linewidth=2.2 * self.scale, foreground="white")]
        self._axes.text(
            centre.real,
            centre.imag,
            text,
            fontsize=pen.width * self.scale,
            color=pen.colour,
            horizontalalignment="center",
            verticalalignment="center_baseline",
            zorder=pen.order,
            path_effects=[] if pen.tag == "plain" else halo,
        )

    def _line(self, pen: Pen) -> dict[str, Any]:
        return {
            "edgecolor": pen.colour,
            "linewidth": pen.width * self.scale,
            "alpha": pen.opacity,
            "zorder": pen.order,
            "clip_on": False,
            "in_layout": False,
        }
