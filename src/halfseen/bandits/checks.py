"""Checks of what users pass in, and the limits on its size."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from halfseen.bandits.dispatch import Floats
from halfseen.core.errors import InputError

MAX_ARMS = 100_000
MAX_FEATURES = 500
MAX_HORIZON = 10**12
MAX_MAGNITUDE = 1e100  # squares and sums of such numbers stay finite


def whole(name: str, value: Any, low: int = 1, high: int = MAX_HORIZON) -> int:
    """A whole number in a range; 1e6 counts as one."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value)


def number(
    name: str, value: Any, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE
) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def positive(name: str, value: Any, high: float = MAX_MAGNITUDE) -> float:
    return number(name, value, 1 / MAX_MAGNITUDE, high)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """The choice that `value` spells, whatever its letter case, hyphens and underscores."""
    for choice in choices:
        if isinstance(value, str) and _letters(value) == _letters(choice):
            return choice
    raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")


def _letters(text: str) -> str:
    return "".join(text.casefold().replace("-", " ").replace("_", " ").split())


def array(name: str, values: Any, dimensions: int, length: int | None = None) -> Floats:
    """Finite floats with this many axes. A plain list serves as a matrix of one column."""
    try:
        result = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold only numbers, in rows of equal length.") from error
    if dimensions == 2 and result.ndim == 1:
        result = result[:, None]
    if result.ndim != dimensions or not result.size:
        shape = "list of numbers" if dimensions == 1 else "matrix with one row for each action"
        raise InputError(f"{name} must be a {shape}, and not empty.")
    if length is not None and len(result) != length:
        raise InputError(f"{name} must have {length:,} entries, not {len(result):,}.")
    if not -MAX_MAGNITUDE <= result.min() <= result.max() <= MAX_MAGNITUDE:
        place = np.argwhere(~(np.abs(result) <= MAX_MAGNITUDE))[0]
        value = result[tuple(place)]
        cause = "too large" if math.isfinite(value) else "not a finite number"
        raise InputError(f"{name}{place.tolist()} is {value}, which is {cause}.")
    return result


def action_matrix(values: Any, most: int = MAX_ARMS) -> Floats:
    actions = array("actions", values, 2)
    if len(actions) > most or actions.shape[1] > MAX_FEATURES:
        raise InputError(
            f"There are {len(actions):,} actions with {actions.shape[1]:,} features. "
            f"The limits are {most:,} actions and {MAX_FEATURES} features."
        )
    return actions
