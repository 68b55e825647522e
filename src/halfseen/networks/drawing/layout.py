"""Where to put the nodes: a force-directed layout that keeps each group together.

Links pull like springs, all nodes repel each other like charges, and a weak pull to the middle
holds the separate parts in view. The repulsion is summed on a grid by a fast Fourier transform, so
a step takes time in proportion to the nodes and links. A point is a complex number, x + iy.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph import sparse, spectral
from halfseen.networks.graph.pairs import indicator
from halfseen.networks.graph.sparse import Matrix

Points: TypeAlias = NDArray[np.complexfloating[Any, Any]]

# The canvas, in printer's points: 7.2 by 5.8 inches.
WIDTH, HEIGHT = 518.4, 417.6
# Room at the sides, for the names of the outermost nodes.
_MARGIN = 14.0
# A layout is stretched to fill the canvas, but by no more than this.
_MOST_STRETCH = 1.35

# Pulls, beside a strength of 1 for all the links of a node together. Stronger gravity spreads the
# nodes more evenly, which leaves room for names; weaker gravity shows the groups more clearly.
GRAVITY = 0.3
_PULL_OF_GROUP = 0.22
_LINK_BETWEEN_GROUPS = 0.3

_MOMENTUM = 0.8
# Steps, and cells along a side of the grid: the least and the most.
_STEPS = 40, 150
_CELLS = 32, 256
# Nodes and link ends visited in all steps together, once that allows fewer than the most steps.
_WORK = 2e7
# Added to a squared distance in cells, so that close nodes don't fly apart.
_SOFTNESS = 0.3
# Up to this many nodes, a sum over all pairs is quicker than the grid.
_MOST_SUMMED = 120
# Above this many nodes, discs are too small for their overlaps to show.
_MOST_SEPARATED = 20_000
# Between neighbouring discs, as a share of their summed radii.
_CLEARANCE = 0.22


class Layout(NamedTuple):
    """Discs on the canvas."""

    centres: Points
    radii: Floats


def node_areas(degrees: Ints) -> Floats:
    """Relative areas that make the hubs stand out without hiding their neighbours."""
    return np.asarray(np.minimum(1.0 + degrees, 60 * (1 + np.median(degrees))) ** 0.7)


def lay_out(
    ties: Matrix,
    groups: Ints,
    areas: Floats,
    cover: float,
    largest: float,
    gravity: float = GRAVITY,
) -> Layout:
    """Discs with these relative areas, which together cover about that share of the canvas.

    `ties` is symmetric. No radius is above `largest`. The same network always gets the same layout.
    """
    rng = np.random.default_rng(0)
    groups = np.unique(groups, return_inverse=True)[1]
    mass = areas / areas.sum()
    start = _start(ties, groups, mass, rng)
    points = _settle(_springs(ties, groups, mass), groups, mass, start, gravity)
    radii = np.sqrt(mass * cover * WIDTH * HEIGHT / np.pi)
    radii *= min(1.0, largest / radii.max())
    points = _onto_canvas(points, radii)
    if len(points) <= _MOST_SEPARATED:
        points = _separated(points, radii)
    return Layout(points, radii)


def between_groups(ties: Matrix, groups: Ints, count: int) -> Matrix:
    """The ties added up by pair of groups, without those inside a group."""
    members = indicator(groups, count)
    summed = (members.T @ (ties @ members)).tocsr()
    summed.data[summed.indices == np.repeat(np.arange(count), np.diff(summed.indptr))] = 0
    return sparse.tidy(summed)


def _start(ties: Matrix, groups: Ints, mass: Floats, rng: np.random.Generator) -> Points:
    """The groups are laid out first, so that none has to pass through another later."""

    def scatter(n: int) -> Points:
        return np.asarray(rng.standard_normal(n) + 1j * rng.standard_normal(n))

    count = int(groups.max()) + 1
    if count == 1:
        return scatter(len(mass))
    group_mass, together = np.asarray(np.bincount(groups, mass), float), np.zeros(count, int)
    springs = _springs(between_groups(ties, groups, count), together, group_mass)
    centres = _settle(springs, together, group_mass, scatter(count), GRAVITY)
    return np.asarray(centres[groups] + 0.3 * np.sqrt(group_mass[groups]) * scatter(len(mass)))


def _springs(ties: Matrix, groups: Ints, mass: Floats) -> Matrix:
    """Stiffnesses that add up to about each node's mass, so that dense parts don't collapse."""
    strength = np.asarray(ties.sum(axis=1), float)
    springs = spectral.scaled(ties, np.sqrt(mass / np.maximum(strength, 1e-30)))
    crossing = np.repeat(groups, np.diff(ties.indptr)) != groups[ties.indices]
    springs.data[crossing] *= _LINK_BETWEEN_GROUPS
    return springs


def _settle(springs: Matrix, groups: Ints, mass: Floats, start: Points, gravity: float) -> Points:
    n = len(mass)
    steps = int(np.clip(_WORK / (10 * n + springs.nnz), *_STEPS))
    field = _Field(int(np.clip(16 * round(n**0.5 / 10), *_CELLS)))
    strength = np.asarray(springs.sum(axis=1), float)
    # With one group, its pull would only add to gravity.
    group_pull = _PULL_OF_GROUP if groups.any() else 0.0
    stiffness = strength + (gravity + group_pull) * mass
    share_of_group = mass / np.bincount(groups, mass)[groups]
    points, velocity = start.copy(), np.zeros(n, complex)
    for progress in np.linspace(0, 1, steps):
        planar = points.astype(np.complex64).view(np.float32).reshape(n, 2)
        force = (springs @ planar).view(np.complex64)[:, 0] - strength * points
        centres = _sums(groups, share_of_group * points)
        # Gravity is weak at first, which lets chains and sheets unfold before they are packed.
        inward = gravity * min(1.0, 0.1 + 1.5 * progress)
        pulls = group_pull * (centres[groups] - points) - inward * points
        force += mass * (field.repulsion(points, mass) + pulls)
        velocity = _MOMENTUM * velocity + 0.4 * force / stiffness
        longest = 0.3 * (1.02 - progress)  # ever shorter steps, so that the layout comes to rest
        velocity *= longest / np.maximum(np.abs(velocity), longest)
        points += velocity
    return points


def _sums(places: Ints, values: Points, length: int = 0) -> Points:
    return np.asarray(
        np.bincount(places, values.real, length) + 1j * np.bincount(places, values.imag, length)
    )


class _Field:
    """The repulsion of all nodes on each, which falls with the distance."""

    def __init__(self, cells: int) -> None:
        self.cells = cells
        # The grid is doubled, since the transform would otherwise wrap around its edges.
        steps = np.fft.fftfreq(2 * cells, 1 / (2 * cells))
        offsets = steps[:, None] + 1j * steps
        self.transform = np.fft.fft2(offsets / (np.abs(offsets) ** 2 + _SOFTNESS)).astype(
            np.complex64
        )

    def repulsion(self, points: Points, mass: Floats) -> Points:
        cells = self.cells
        x, y = points.real - points.real.min(), points.imag - points.imag.min()
        spacing = max(x.max(), y.max(), 1e-6) / (cells - 1.001)
        if len(points) <= _MOST_SUMMED:
            across, along = x[:, None] - x, y[:, None] - y
            push = mass / (across**2 + along**2 + _SOFTNESS * spacing**2)
            return np.asarray((across * push).sum(axis=1) + 1j * (along * push).sum(axis=1))
        (right, column), (up, row) = np.modf(x / spacing), np.modf(y / spacing)
        # Each node is shared among the four corners of its cell.
        corners = (column * cells + row).astype(int) + np.array([[0], [1], [cells], [cells + 1]])
        shares = np.array([(1 - right) * (1 - up), (1 - right) * up, right * (1 - up), right * up])
        charge = np.bincount(corners.ravel(), (shares * mass).ravel(), cells**2)
        spectrum = np.fft.fft2(charge.astype(np.complex64).reshape(cells, cells), (2 * cells,) * 2)
        field = np.fft.ifft(np.fft.ifft(spectrum * self.transform)[:, :cells], axis=0)[:cells]
        return np.asarray((field.ravel()[corners] * shares).sum(axis=0) / spacing)


def _onto_canvas(points: Points, radii: Floats) -> Points:
    """Turned to lie along the canvas, and scaled to fill it."""
    points = points - points.mean()
    points = points * np.exp(-0.5j * np.angle((points**2).sum()))
    edge = _MARGIN + radii.max()
    scales = [
        (side - 2 * edge) / (np.ptp(along) + 1e-9)
        for side, along in ((WIDTH, points.real), (HEIGHT, points.imag))
    ]
    x, y = (
        side / 2
        + (along - (along.min() + along.max()) / 2) * min(scale, _MOST_STRETCH * min(scales))
        for side, along, scale in zip(
            (WIDTH, HEIGHT), (points.real, points.imag), scales, strict=True
        )
    )
    return np.asarray(x + 1j * y)


def _separated(points: Points, radii: Floats) -> Points:
    """Push overlapping discs apart. The smaller of two gives way more."""
    n, room = len(points), radii * (1 + _CLEARANCE)
    # Nodes with the same neighbours may lie exactly on each other.
    points = points + 0.01 * np.exp(1j * np.arange(n))
    for _ in range(8):
        i, j = _close_pairs(points, 1.5 * room)
        needed, share = room[i] + room[j], room[j] ** 2 / (room[i] ** 2 + room[j] ** 2)
        for _ in range(8):
            apart = points[i] - points[j]
            distance = np.abs(apart) + 1e-9
            push = 0.7 * apart / distance * np.maximum(needed - distance, 0)
            points = points + _sums(i, push * share, n) - _sums(j, push * (1 - share), n)
        points = points.real.clip(room, WIDTH - room) + 1j * points.imag.clip(room, HEIGHT - room)
    return np.asarray(points)


def _close_pairs(points: Points, reach: Floats) -> tuple[Ints, Ints]:
    """The pairs of nodes that are closer than their summed reach."""
    # Such a pair lies in one strip of this width or in two neighbouring ones. Laid end to end, the
    # strips make one line, on which each node's partners form two runs.
    far = 2 * reach.max()
    length = np.ptp(points.imag) + 3 * far
    along = np.floor(points.real / far) * length + points.imag
    order = np.argsort(along)
    along, places = along[order], np.arange(len(points))
    starts = np.append(places + 1, np.searchsorted(along, along + length - far))
    counts = np.searchsorted(along, np.append(along, along + length) + far) - starts
    i = np.repeat(np.tile(order, 2), counts)
    j = order[np.arange(counts.sum()) + np.repeat(starts + counts - counts.cumsum(), counts)]
    close = np.abs(points[i] - points[j]) < reach[i] + reach[j]
    return i[close], j[close]
