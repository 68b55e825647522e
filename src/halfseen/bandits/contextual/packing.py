"""A model as bytes, for the processes that share a campaign. Only this release reads them."""

import io
import json
from dataclasses import fields
from typing import Any

import numpy as np

from halfseen.bandits.contextual.basis import Basis, Encoding
from halfseen.bandits.contextual.model import RewardModel
from halfseen.bandits.contextual.posteriors import RelatedArms, SeparateArms

_PARTS: dict[str, Any] = {
    part.__name__: part for part in (RewardModel, Encoding, Basis, SeparateArms, RelatedArms)
}


def pack(model: RewardModel) -> bytes:
    """JSON and NumPy arrays, never a pickle: a campaign file may come from anyone."""
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = value
            return {"array": name}
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"part": type(value).__name__, **parts}

    header = np.frombuffer(json.dumps(model, default=plain).encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, header=header, **arrays)
    return buffer.getvalue()


def unpack(packed: bytes) -> RewardModel:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:

        def built(parts: dict[str, Any]) -> Any:
            return (
                arrays[parts["array"]] if "array" in parts else _PARTS[parts.pop("part")](**parts)
            )

        model: RewardModel = json.loads(arrays["header"].tobytes(), object_hook=built)
    return model
