"""A scene on matplotlib axes.

Lines of one style are one path, and discs of one size one collection: an artist for each would
take seconds to draw and megabytes to store.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.drawing import palette
from halfseen.networks.drawing.layout import HEIGHT, WIDTH, Layout, Points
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
# Radii are rounded to steps of this ratio, which the eye can't tell apart.
_RADIUS_STEP = 1.08
# How far a marked pair's arc bows out, as a share of its length. It sets it off from the links.
_BOW = 0.22
_LINKS, _DISCS, _MARKS, _RINGS, _NAMES = range(1, 6)  # from the bottom to the top


def draw_for_page(scene: Scene, axes: Axes) -> None:
    """Fill the figure, with two sets of names. The page's style sheet shows the one that fits."""
    axes.figure.set_layout_engine("none")  # type: ignore[union-attr]
    axes.set_position((0, 0, 1, 1))
    painter = _Painter(scene, axes)
    painter.network()
    painter.names(*_DESKTOP_NAMES, layer="desktop")
    painter.names(*_PHONE_NAMES, layer="phone")


def draw_for_figure(scene: Scene, key: Sequence[KeyEntry], axes: Axes) -> None:
    """With the key as a legend, since a figure has no page around it."""
    from matplotlib.lines import Line2D
    from matplotlib.patheffects import withStroke

    painter = _Painter(scene, axes)
    painter.network()
    halo = [withStroke(linewidth=2.2 * painter.scale, foreground="white")]
    painter.names(*_DESKTOP_NAMES, layer="name", path_effects=halo)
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
            fontsize=8 * painter.scale,
        )


class _Painter:
    def __init__(self, scene: Scene, axes: Axes) -> None:
        self.scene, self.axes = scene, axes
        self.centres, self.radii = scene.layout
        self.on_arcs = np.empty(0, complex)  # points of the marked pairs' arcs
        axes.set(xlim=(0, WIDTH), ylim=(0, HEIGHT), aspect="equal")
        axes.set_axis_off()
        # Printer's points for each unit of the canvas: 1 unless the user's axes have another size.
        room = axes.get_window_extent()
        self.scale = min(room.width / WIDTH, room.height / HEIGHT) * 72 / axes.figure.dpi

    def network(self) -> None:
        scene = self.scene
        self._links()
        self._marked(scene.predicted, palette.PREDICTED, "solid")
        self._marked(scene.doubtful, palette.DOUBTFUL, (0, (1, 1.3)))
        self._discs()
        rings = self._ring_radii()[scene.outliers]
        self._markers(scene.outliers, rings, "o", _RINGS, "none", palette.INK, 1.2)
        if scene.numbers is not None:
            self._inscribe(scene.numbers)

    def names(self, em: float, most: int, layer: str, **style: Any) -> None:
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
            self._text(name.centre, name.text, em, palette.INK, gid=f"{layer}-{name.node}", **style)
        if moved := [name for name in placed if name.anchor is not None]:
            nodes, ends = (
                np.array([name.node for name in moved]),
                np.array([n.anchor for n in moved]),
            )
            starts = _towards(self.centres[nodes], ends, radii[nodes])
            self._path([starts, ends], palette.INK, em / 16, _RINGS, gid=f"{layer}-lines")
        if not scene.is_map:  # an outline tells which of several close nodes a name belongs to
            named = np.array([name.node for name in placed], int)
            self._shapes(named, _RINGS, None, palette.INK, em / 13, gid=f"{layer}-outlines")

    def _inscribe(self, numbers: Ints) -> None:
        """Each group's number, inside its disc if it fits."""
        for at, number in enumerate(map(str, numbers)):
            size = min(17.0, 2.4 * self.radii[at] / (1 + len(number)))
            if size >= _SMALLEST_LETTERS:
                colour = "white" if self.scene.colours[at].mean() < 0.56 else palette.INK
                self._text(self.centres[at], number, size, colour, gid=f"plain-{at}")

    def _text(self, centre: complex, text: str, size: float, colour: str, **style: Any) -> None:
        self.axes.text(
            centre.real,
            centre.imag,
            text,
            fontsize=size * self.scale,
            color=colour,
            horizontalalignment="center",
            verticalalignment="center_baseline",
            zorder=_NAMES,
            **style,
        )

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
        colours = np.where(inside[:, None], scene.colours[i], palette.channels(palette.LINK))
        styles, style = np.unique(
            np.column_stack([inside, widths, colours]), axis=0, return_inverse=True
        )
        for at, (is_inside, width, *colour) in enumerate(styles):
            starts, ends = self.centres[i[style == at]], self.centres[j[style == at]]
            alpha = opacity if is_inside or scene.is_map else 0.6 * opacity
            self._path([starts, ends], tuple(colour), width, _LINKS, alpha=alpha)
            if scene.directed and len(i) <= _MOST_ARROWS:
                self._arrowheads(starts, j[style == at], tuple(colour), 3.5, _LINKS)

    def _marked(self, pairs: Pairs, colour: str, dashes: Any) -> None:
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
        self._path([starts, bends, ends], "white", 2.8, _MARKS, alpha=0.8)
        self._path([starts, bends, ends], colour, 1.4, _MARKS, linestyle=dashes)
        if self.scene.directed:
            self._arrowheads(bends, pairs.j, colour, 5.5, _MARKS)

    def _arrowheads(
        self, starts: Points, targets: Ints, colour: Any, size: float, order: int
    ) -> None:
        from matplotlib.collections import PolyCollection

        tips = _towards(self.centres[targets], starts, self.radii[targets])
        back = _towards(tips, starts, size) - tips
        corners = np.stack([tips, tips + back * (1 + 0.35j), tips + back * (1 - 0.35j)], axis=1)
        triangles = np.stack([corners.real, corners.imag], axis=-1)
        heads = PolyCollection(list(triangles), facecolors=[colour], linewidths=0, zorder=order)
        self.axes.add_collection(heads, autolim=False)

    def _path(
        self, points: list[Points], colour: Any, width: float, order: int, **style: Any
    ) -> None:
        """Many strokes: straight ones from starts and ends, or arcs with bends between them."""
        from matplotlib.patches import PathPatch
        from matplotlib.path import Path

        codes = (
            [Path.MOVETO, Path.LINETO] if len(points) == 2 else [Path.MOVETO, *[Path.CURVE3] * 2]
        )
        flat = np.stack(points, axis=1).ravel().round(1)  # fewer digits make a smaller page
        path = Path(np.column_stack([flat.real, flat.imag]), np.tile(codes, len(points[0])))
        # add_patch would walk every stroke to find the limits.
        self.axes.add_artist(
            PathPatch(
                path,
                fill=False,
                edgecolor=colour,
                linewidth=width * self.scale,
                zorder=order,
                clip_on=False,
                in_layout=False,
                **style,
            )
        )

    def _discs(self) -> None:
        outline = float(np.clip(0.14 * np.median(self.radii), 0.2, 0.8))
        self._shapes(np.arange(len(self.radii)), _DISCS, self.scene.colours, "white", outline)

    def _shapes(
        self, nodes: Ints, order: int, colours: Floats | None, edge: str, width: float, **style: Any
    ) -> None:
        """These nodes as discs or squares, filled if colours are given."""
        # A square's corners would reach past the disc that the layout keeps free for it.
        for marker, is_square, shrink in (("o", False, 1.0), ("s", True, 0.85)):
            some = nodes[self.scene.squares[nodes] == is_square]
            steps = np.round(np.log(self.radii[some]) / np.log(_RADIUS_STEP))
            radii = shrink * _RADIUS_STEP**steps
            # Among few nodes, making a collection for each size costs more than it saves.
            batches = (
                [steps == step for step in np.unique(steps)] if len(some) > 300 else [slice(None)]
            )
            for batch in batches:
                fill = "none" if colours is None else colours[some[batch]]
                self._markers(some[batch], radii[batch], marker, order, fill, edge, width, **style)

    def _markers(
        self, nodes: Ints, radii: Floats, marker: str, order: int, fill: Any, edge: str,
        width: float, **style: Any,
    ) -> None:  # fmt: skip
        from matplotlib.collections import PathCollection
        from matplotlib.path import Path
        from matplotlib.transforms import IdentityTransform

        if not len(nodes):
            return
        square = Path([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)], closed=True)
        sizes, centres = (radii * self.scale) ** 2, self.centres[nodes].round(1)
        markers = PathCollection(
            [Path.unit_circle() if marker == "o" else square],
            sizes[:1] if np.ptp(sizes) == 0 else sizes,  # with one size, the shape is stored once
            offsets=np.column_stack([centres.real, centres.imag]),
            offset_transform=self.axes.transData,
            transform=IdentityTransform(),
            facecolors=fill,
            edgecolors=edge,
            linewidths=width * self.scale,
            zorder=order,
            clip_on=False,
            in_layout=False,
            **style,
        )
        self.axes.add_collection(markers, autolim=False)


def _towards(starts: Points, ends: Points, distance: Floats | float) -> Points:
    """The points at that distance from the starts, on the way to the ends."""
    return np.asarray(starts + (ends - starts) / (np.abs(ends - starts) + 1e-9) * distance)
