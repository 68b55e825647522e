"""Named features, and the scales that they are put on."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Ints

# A value for each pair, by name. A name is "evidence/detail", and reasons are given by evidence.
# Saved models find their inputs by these names.
Columns: TypeAlias = dict[str, Any]


def evidence_of(name: str) -> str:
    return name.rpartition("/")[0]


def labelled(columns: Columns, label: str) -> Columns:
    """The same columns, told apart from others like them by a label after each name."""
    return {f"{name}, {label}": values for name, values in columns.items()}


def taken(columns: Columns, rows: Ints | slice | NDArray[np.bool_]) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def log(values: Any, floor: float) -> Floats:
    """A logarithm that is finite at 0. The floor is about the least value that means anything."""
    return np.asarray(np.log(np.asarray(values, np.float32) + np.float32(floor)))


def squash(values: Floats, scale: float) -> Floats:
    """A logarithm for values of either sign."""
    return np.asarray(np.copysign(np.log1p(np.abs(values / scale), dtype=np.float32), values))


def quantiles(values: Floats) -> Floats:
    """Each value's place among them all, in (0, 1). Equal values share one, and NaN gets 0.5."""
    known = np.sort(values[~np.isnan(values)])
    places = np.searchsorted(known, values) + np.searchsorted(known, values, "right")
    return np.where(np.isnan(values), 0.5, places / (2 * len(known)))


class Memo(dict[str, NDArray[Any]]):
    """The fitted arrays behind the features. A saved model keeps them, and so fits none again."""

    def recall(
        self, names: Sequence[str], compute: Callable[[], Sequence[NDArray[Any]]]
    ) -> list[NDArray[Any]]:
        if not all(name in self for name in names):
            self.update(zip(names, compute(), strict=True))
        return [self[name] for name in names]
