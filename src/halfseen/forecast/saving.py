"""A fitted forecaster as JSON and arrays. Only the classes listed here are ever rebuilt."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halfseen.forecast.backtest.rolling import State
from halfseen.forecast.io.layout import Layout
from halfseen.forecast.models.adaptive.baseline import Baseline
from halfseen.forecast.models.adaptive.engine import Adaptive
from halfseen.forecast.models.adaptive.network import Network
from halfseen.forecast.models.additive.design import DesignMatrix
from halfseen.forecast.models.additive.fitting import AdditiveFit
from halfseen.forecast.models.engine import ZoneModel
from halfseen.forecast.models.thesis.engine import Thesis
from halfseen.forecast.series.axis import Axis
from halfseen.forecast.series.hierarchy import Hierarchy
from halfseen.forecast.series.panel import Panel
from halfseen.forecast.series.plan import Plan

KIND = "forecaster"
# Raise this, and convert older files, when a field below or the network's inputs change.
VERSION = 2

_CLASSES = (
    *(State, Layout, Panel, Axis, Plan, Hierarchy),
    *(Adaptive, Baseline, Network, Thesis, ZoneModel, AdditiveFit),
)


def pack(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """Plain data. Arrays are moved into `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, DesignMatrix):
        return {"design": value.describe()}
    if is_dataclass(value):
        parts = {field.name: pack(getattr(value, field.name), arrays) for field in fields(value)}
        return {"class": type(value).__name__, "fields": parts}
    if isinstance(value, dict):
        return {"items": {key: pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [pack(item, arrays) for item in value]
    return value


def unpack(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    match value:
        case {"array": name}:
            return arrays[name]
        case {"design": description}:
            return DesignMatrix.restore(description)
        case {"class": name, "fields": parts}:
            chosen = {known.__name__: known for known in _CLASSES}[name]
            return chosen(**unpack({"items": parts}, arrays))
        case {"items": items}:
            return {key: unpack(item, arrays) for key, item in items.items()}
        case list():
            return [unpack(item, arrays) for item in value]
    return value
