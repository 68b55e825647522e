"""Checks of what users pass in, and the limits on its size."""

import math
import reprlib
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError

MAX_ARMS = 100_000
MAX_FEATURES = 500
MAX_HORIZON = 10**12
MAX_MAGNITUDE = 1e100  # squares and sums of such numbers stay finite
_MISSING = ("", "nan", "<NA>", "NaT")  # how NumPy and pandas print a gap


def shown(value: Any) -> str:
    """A user's value, short enough for a message."""
    if isinstance(value, float | np.floating):
        return f"{value:.15g}"
    try:
        return reprlib.repr(value.item() if isinstance(value, np.generic) else value)
    except ValueError:  # Python prints no integer of thousands of digits
        return "such a long number"


def whole(name: str, value: Any, low: int = 1, high: int = MAX_HORIZON) -> int:
    """A whole number in a range; 1e6 counts as one."""
    is_whole = isinstance(value, Integral) or (
        isinstance(value, float | np.floating) and value.is_integer()
    )
    if isinstance(value, bool) or not is_whole or not low <= int(value) <= high:
        raise InputError(
            f"{name} must be a whole number from {low:,} to {high:,}, not {shown(value)}."
        )
    return int(value)


def number(
    name: str, value: Any, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE
) -> float:
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        with suppress(OverflowError):
            if low <= float(value) <= high:
                return float(value)
    raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {shown(value)}.")


def seed(value: Any) -> int:
    """A whole number as it is, one drawn from a NumPy generator, or a fresh one for None."""
    if value is None or isinstance(value, np.random.Generator):
        return int(np.random.default_rng(value).integers(2**63))
    return whole("The seed", value, 0, 2**128)


def positive(name: str, value: Any, high: float = MAX_MAGNITUDE) -> float:
    return number(name, value, 1 / MAX_MAGNITUDE, high)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {shown(value)}.")
    return bool(value)


def has_missing_label(labels: NDArray[Any]) -> bool:
    return any(label is None or str(label).strip() in _MISSING for label in labels)


def sorted_labels(name: str, labels: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct labels, and each one's place among them. Numbers sort as numbers."""
    are_numbers = all(isinstance(label, Real) for label in labels)
    values = array(name, labels, 1) if are_numbers else np.array([str(label) for label in labels])
    return np.unique(values, return_inverse=True)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """The choice that `value` spells, whatever its letter case, hyphens and underscores."""
    for choice in choices:
        if isinstance(value, str) and _letters(value) == _letters(choice):
            return choice
    raise InputError(f"{name} must be one of {', '.join(choices)}; not {shown(value)}.")


def _letters(text: str) -> str:
    return "".join(text.casefold().replace("-", " ").replace("_", " ").split())


def floats(name: str, values: Any) -> Floats:
    try:
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold only numbers, in rows of equal length.") from error


def array(name: str, values: Any, dimensions: int, length: int | None = None) -> Floats:
    """Finite floats with this many axes. A plain list serves as a matrix of one column."""
    result = floats(name, values)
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


def counts(values: Any, n: int) -> Floats:
    result = array("counts", values, 1, n)
    number("A count", float(result.min()), 0)
    return result
