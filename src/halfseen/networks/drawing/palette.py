"""The colours of groups and marks, the same in a report and in an exported file."""

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.networks.drawing.overlay import Overlay

# Red and black are left out, since they mark the findings.
_STRONG = (
    "#3b75b4", "#f09a2e", "#2a9d6f", "#9467bd", "#62bfec", "#d4c034",
    "#e884bd", "#96634b", "#14707a", "#9cc35c", "#3d3a8f", "#f2b09c",
)  # fmt: skip
KEYED_GROUPS = len(_STRONG)
_PALENESS = 0.55  # the share of light grey in the colours of the other groups
_LIGHT_GREY = 0.85

PREDICTED = "#d7191c"
DOUBTFUL = "#111111"
INK = "#1c2430"
LINK = "#7c8796"
OTHER_GROUPS = "#c3cad3"


def channels(colour: str) -> Floats:
    """Red, green and blue, from 0 to 1."""
    return np.array([channel / 255 for channel in bytes.fromhex(colour[1:])])


def hex_code(colour: Floats) -> str:
    return hex_codes(colour)[0]


def hex_codes(colours: Floats) -> list[str]:
    """Of each row of channels."""
    codes = np.round(255 * np.asarray(colours)).astype(np.uint8).tobytes().hex(" ", 3)
    return [f"#{code}" for code in codes.split()]


def group_colours(overlay: Overlay) -> Floats:
    """A row of channels for each group. The main ones get strong colours, the rest pale ones."""
    rank = np.zeros(len(overlay.group_sizes), int)
    rank[overlay.main_groups] = np.arange(len(overlay.main_groups))
    colours = np.array([channels(colour) for colour in _STRONG])[rank % KEYED_GROUPS]
    minor = rank >= KEYED_GROUPS
    colours[minor] += _PALENESS * (_LIGHT_GREY - colours[minor])
    return np.asarray(colours)
