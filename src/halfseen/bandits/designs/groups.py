"""Two groups of actions as a last feature of ±1, whose coefficient is the bias between them."""

from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.designs.span import Span
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing


def group_signs(groups: Any, n: int) -> Floats:
    """Two labels of any kind as ±1. The one that sorts last is +1, as with 0/1 or -1/+1."""
    given = np.asarray(groups, dtype=object)
    if given.shape != (n,) or any(isinstance(label, list | dict) for label in given):
        raise InputError(f"groups must have one label for each of the {n:,} actions.")
    if checks.has_missing_label(given):
        raise InputError("An action has no group. Give every action one of two labels.")
    labels, index = checks.sorted_labels("groups", given)
    if len(labels) == 1:
        raise InputError(
            "The bias can't be identified: every action is in the same group, so it shifts them "
            "all alike. Add actions of the other group, or use a linear policy."
        )
    if len(labels) > 2:
        raise InputError(f"There must be two groups, not {len(labels)}: {listing(labels)}.")
    return 2.0 * index - 1


def bias_direction(span: Span, dimension: int) -> Floats:
    """The last coefficient, ω, in the span's coordinates."""
    last = np.eye(dimension)[-1]
    if not span.contains(last):
        raise InputError(
            "The bias can't be identified: the group is a linear function of the features, so "
            "a bias looks exactly like a true difference in worth. Drop the features that "
            "give the group away, or add actions that are alike but in different groups."
        )
    return span.coordinates(last)
