"""A scene as marks on a canvas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.drawing import palette
from halfseen.networks.drawing.canvas import AxesCanvas, Canvas, Pen, SvgCanvas
from halfseen.networks.drawing.layout import Layout, Points
from halfseen.networks.drawing.naming import place_names
from halfseen.networks.drawing.overlay import Pairs
from halfseen.networks.drawing.scenes import MOST_LINKS, Scene
from halfseen.networks.graph import sparse
from halfseen.report.page import KeyEntry

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The height of a name's letters in points, and the most names, on a wide screen and on a phone.
_DESKTOP_NAMES = 8.0, 40
_PHONE_NAMES = 14.5, 12
_SMALLEST_LETTERS = 5.0
# With more links than this, arrowheads only blur the nodes.
_MOST_ARROWS = 500
# How far a marked pair's arc bows out, as a share of its length. It sets it off from the links.
_BOW = 0.22
_LINKS, _DISCS, _MARKS, _RINGS, _NAMES = range(1, 6)  # from the bottom to the top


def svg_for_page(scene: Scene) -> str:
    """With two sets of names. The page's style sheet shows the one that fits."""
    painter = _Painter(scene, canvas := SvgCanvas())
    painter.network()
    painter.names(*_DESKTOP_NAMES, tag="desktop")
    painter.names(*_PHONE_NAMES, tag="phone")
    return canvas.svg()


def draw_for_figure(scene: Scene, key: Sequence[KeyEntry], axes: Axes) -> None:
    """With the key as a legend, since a figure has no page around it."""
    from matplotlib.lines import Line2D

    painter = _Painter(scene, canvas := AxesCanvas(axes))
    painter.network()
    painter.names(*_DESKTOP_NAMES)
    styles: dict[str, dict[str, Any]] = {
        "disc": {"marker": "o", "linestyle": ""},
        "square": {"marker": "s", "linestyle": ""},
        "ring": {"marker": "o", "linestyle": "", "markerfacecolor": "none"},
        "line": {"linewidth": 1.6},
        "dots": {"linewidth": 1.6, "linestyle": ":"},
    }
    if key:
        axes.legend(
            [Line2D([], [], color=entry.colour, **styles[entry.shape]) for entry in key],
            [entry.text for entry in key],
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=3,
            fontsize=8 * canvas.scale,
        )


class _Painter:
    def __init__(self, scene: Scene, canvas: Canvas) -> None:
        self.scene, self.canvas = scene, canvas
        self.centres, self.radii = scene.layout
        self.on_arcs = np.empty(0, complex)  # points of the marked pairs' arcs

    def network(self) -> None:
        scene = self.scene
        self._links()
        self._marked(scene.predicted, palette.PREDICTED, dotted=False)
        self._marked(scene.doubtful, palette.DOUBTFUL, dotted=True)
        self._discs()
        if len(odd := scene.outliers):
            radii, pen = self._ring_radii()[odd], Pen(palette.INK, _RINGS, 1.2)
            self.canvas.shapes(self.centres[odd], radii, ["none"] * len(odd), False, pen)
        if scene.numbers is not None:
            self._inscribe(scene.numbers)

    def names(self, em: float, most: int, tag: str = "") -> None:
        scene = self.scene
        is_outlier = np.isin(np.arange(len(self.radii)), scene.outliers)
        radii = np.where(is_outlier, self._ring_radii(), self.radii)
        protected = is_outlier | scene.is_map
        # The arcs stand in the way of names as a few discs do.
        obstacles = Layout(
            np.append(self.centres, self.on_arcs),
            np.pad(radii, (0, len(self.on_arcs)), constant_values=5),
        )
        protected = np.pad(protected, (0, len(self.on_arcs)))
        placed = place_names(obstacles, scene.names, protected, em, most)
        for name in placed:
            self.canvas.text(name.centre, name.text, Pen(palette.INK, _NAMES, em, tag=tag))
        if moved := [name for name in placed if name.anchor is not None]:
            nodes, ends = (
                np.array([name.node for name in moved]),
                np.array([n.anchor for n in moved]),
            )
            starts = _towards(self.centres[nodes], ends, radii[nodes])
            self._strokes([starts, ends], Pen(palette.INK, _RINGS, em / 16, tag=tag))
        if not scene.is_map:  # an outline tells which of several close nodes a name belongs to
            named = np.array([name.node for name in placed], int)
            self._shapes(named, Pen(palette.INK, _RINGS, em / 13, tag=tag), filled=False)

    def _inscribe(self, numbers: Ints) -> None:
        """Each group's number, inside its disc if it fits."""
        for at, number in enumerate(map(str, numbers)):
            size = min(17.0, 2.4 * self.radii[at] / (1 + len(number)))
            if size >= _SMALLEST_LETTERS:
                colour = "white" if self.scene.colours[at].mean() < 0.56 else palette.INK
                self.canvas.text(self.centres[at], number, Pen(colour, _NAMES, size, tag="plain"))

    def _ring_radii(self) -> Floats:
        return np.asarray(np.maximum(self.radii + 2.4, 4.5))

    def _links(self) -> None:
        scene = self.scene
        i, j, weight = sparse.entries(scene.links, scene.directed)
        if not len(i):
            return
        if len(i) > MOST_LINKS:
            # A random sample that favours the links of nodes with few, so that none looks cut off.
            degrees = np.bincount(np.append(i, j))
            draw = np.random.default_rng(0).random(len(i)) * np.minimum(degrees[i], degrees[j])
            kept = np.argsort(draw, kind="stable")[:MOST_LINKS]
            i, j, weight = i[kept], j[kept], weight[kept]
        if scene.is_map:
            widths, opacity = 0.5 + np.round(4 * weight / weight.max()), 0.35
        else:
            usual = float(np.clip(14 / len(i) ** 0.5, 0.3, 0.9))
            widths = usual * 1.6 ** np.round(np.log(weight) / np.log(4)).clip(-1, 3)
            opacity = float(np.clip(20 / len(i) ** 0.5, 0.38, 0.55))
        # A link inside a group takes the group's colour.
        inside = (scene.groups[i] == scene.groups[j]) & (not scene.is_map)
        shades, shade = np.unique(scene.colours, axis=0, return_inverse=True)
        shade = np.where(inside, shade[i], -1)
        for at in np.unique(shade):
            colour = palette.LINK if at < 0 else palette.hex_code(shades[at])
            pen = Pen(colour, _LINKS, opacity=opacity if at >= 0 or scene.is_map else 0.6 * opacity)
            for width in np.unique(widths[shade == at]):
                some = (shade == at) & (widths == width)
                starts, ends = self.centres[i[some]], self.centres[j[some]]
                self._strokes([starts, ends], pen._replace(width=float(width)))
                if scene.directed and len(i) <= _MOST_ARROWS:
                    self._arrowheads(starts, j[some], 3.5, Pen(colour, _LINKS))

    def _marked(self, pairs: Pairs, colour: str, dotted: bool) -> None:
        if not len(pairs.i):
            return
        starts, ends = self.centres[pairs.i], self.centres[pairs.j]
        # A short arc bows out further, or it would vanish between its two nodes.
        length = np.abs(ends - starts)
        bow = np.maximum(_BOW * length, 20 - 0.4 * length)
        bends = (starts + ends) / 2 + 1j * (ends - starts) / length * bow
        starts = _towards(starts, bends, self.radii[pairs.i])
        ends = _towards(ends, bends, self.radii[pairs.j])
        for along in (0.25, 0.5, 0.75):
            first, second = starts + along * (bends - starts), bends + along * (ends - bends)
            self.on_arcs = np.append(self.on_arcs, first + along * (second - first))
        self._strokes([starts, bends, ends], Pen("white", _MARKS, 2.8, opacity=0.8))
        self._strokes([starts, bends, ends], Pen(colour, _MARKS, 1.4, dotted=dotted))
        if self.scene.directed:
            self._arrowheads(bends, pairs.j, 5.5, Pen(colour, _MARKS))

    def _arrowheads(self, starts: Points, targets: Ints, size: float, pen: Pen) -> None:
        tips = _towards(self.centres[targets], starts, self.radii[targets])
        back = _towards(tips, starts, size) - tips
        corners = [tips, tips + back * (1 + 0.35j), tips + back * (1 - 0.35j)]
        self.canvas.triangles(np.stack(corners, axis=1), pen)

    def _strokes(self, points: list[Points], pen: Pen) -> None:
        self.canvas.strokes(np.stack(points, axis=1), pen)

    def _discs(self) -> None:
        outline = float(np.clip(0.14 * np.median(self.radii), 0.2, 0.8))
        self._shapes(np.arange(len(self.radii)), Pen("white", _DISCS, outline), filled=True)

    def _shapes(self, nodes: Ints, pen: Pen, filled: bool) -> None:
        """These nodes as discs or squares."""
        # A square's corners would reach past the disc that the layout keeps free for it.
        for is_square, shrink in ((False, 1.0), (True, 0.85)):
            if len(some := nodes[self.scene.squares[nodes] == is_square]):
                colours = self.scene.colours[some]
                fills = palette.hex_codes(colours) if filled else ["none"] * len(some)
                radii = shrink * self.radii[some]
                self.canvas.shapes(self.centres[some], radii, fills, is_square, pen)


def _towards(starts: Points, ends: Points, distance: Floats | float) -> Points:
    """The points at that distance from the starts, on the way to the ends."""
    return np.asarray(starts + (ends - starts) / (np.abs(ends - starts) + 1e-9) * distance)
