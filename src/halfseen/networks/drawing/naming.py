"""Where to write the nodes' names, so that none covers another or a named node."""

import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Mask
from halfseen.networks.drawing.layout import HEIGHT, WIDTH, Layout, Points

_LONGEST = 28  # characters
_LINE_HEIGHT = 1.2  # in ems
# In ems, for the letters that are much narrower or wider than most.
_WIDTHS = {"ijlIJ'.,:;|/ ": 0.31, "frt-()[]!": 0.39, "sz_": 0.52, "wM#&+<=>^~": 0.85, "mW%@": 0.99}
# Above, below, right and left, then the corners: the order of preference.
_DIRECTIONS = np.array([1j, -1j, 1, -1, 1 + 1j, -1 + 1j, 1 - 1j, -1 - 1j])
# A name that finds no room beside its node moves this many ems away, with a line to the node.
_DISTANCES = (0.1, 1.3, 2.6)
# Moving a name one em away is as bad as covering this share of its box with nodes.
_COST_OF_DISTANCE = 0.3
# The first names may move away; a later one that finds no room beside its node is left out.
_MAY_MOVE = 24


class Name(NamedTuple):
    node: int
    text: str
    centre: complex
    anchor: complex | None  # where the line to the node starts, if the name had to move away


def place_names(
    layout: Layout, names: Mapping[int, str], protected: Mask, em: float, most: int
) -> list[Name]:
    """Up to `most` names in letters `em` high, in order, each where it hides least.

    No name covers another, a named or `protected` node, or the edge of the canvas.
    """
    centres, radii = layout
    placed: list[Name] = []
    protected = protected.copy()
    protected[list(names)[: most // 2]] = True
    boxes, halves = np.empty(0, complex), np.empty(0, complex)
    discs = radii * (1 + 1j)
    for rank, (node, name) in enumerate(names.items()):
        if len(placed) == most:
            break
        if _overlaps(centres[[node]], 0.5 * discs[node], boxes, halves).any():
            continue  # an earlier name lies over this node
        text = _printable(name)
        half = em * complex(_width(text) + 0.3, _LINE_HEIGHT) / 2
        distances = np.repeat(_DISTANCES if rank < _MAY_MOVE else _DISTANCES[:1], len(_DIRECTIONS))
        way = np.resize(_DIRECTIONS, len(distances))
        anchors = centres[node] + way / np.abs(way) * (radii[node] + em * distances)
        spots = anchors + way.real * half.real + 1j * way.imag * half.imag
        near = np.flatnonzero(
            np.abs(centres - centres[node]) < 2 * abs(half) + 3 * em + radii + radii[node]
        )
        near = near[near != node]
        hidden = _overlaps(spots, half, centres[near], 0.9 * discs[near])
        barred = hidden[:, protected[near]].any(axis=1) | _outside(spots, half)
        barred |= _overlaps(spots, half, boxes, halves).any(axis=1)
        # The line to a distant name must not run through another name.
        barred |= _overlaps((anchors + centres[node]) / 2, 0.1 + 0.1j, boxes, halves).any(axis=1)
        if barred.all():
            continue
        cost = hidden.sum(axis=1) / (4 * half.real * half.imag) + _COST_OF_DISTANCE * distances
        best = int(np.where(barred, np.inf, cost + 1e-3 * np.arange(len(cost))).argmin())
        moved = distances[best] > _DISTANCES[0]
        placed.append(Name(node, text, spots[best], anchors[best] if moved else None))
        boxes, halves = np.append(boxes, spots[best]), np.append(halves, half)
        protected[node] = True
    return placed


def _overlaps(spots: Points, half: complex, centres: Points, halves: Points) -> Floats:
    """The area that a box at each spot shares with each other box. Sizes are half diagonals."""
    apart = spots[:, None] - centres

    def shared(gap: Floats, one: float, other: Floats) -> Floats:
        return np.asarray((one + other - np.abs(gap)).clip(0, 2 * np.minimum(one, other)))

    return shared(apart.real, half.real, halves.real) * shared(apart.imag, half.imag, halves.imag)


def _outside(spots: Points, half: complex) -> Mask:
    from_middle = spots - complex(WIDTH, HEIGHT) / 2
    too_wide = np.abs(from_middle.real) + half.real > WIDTH / 2
    return np.asarray(too_wide | (np.abs(from_middle.imag) + half.imag > HEIGHT / 2))


def _printable(name: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in name[: _LONGEST + 1])
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _width(text: str) -> float:
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    """In ems, about that of matplotlib's font. The fonts that a browser uses are narrower."""
    plain = unicodedata.normalize("NFD", letter)[0]  # without its accents
    if plain.isascii():
        usual = 0.73 if plain.isupper() else 0.63
        return next((width for letters, width in _WIDTHS.items() if plain in letters), usual)
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.2
    return 0.75 if letter.islower() else 0.95
