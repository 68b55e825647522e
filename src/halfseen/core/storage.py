"""Saved models: NumPy arrays and a JSON header in one npz file, with a format version."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from halfseen.core.errors import InputError
from halfseen.core.files import replacing

MAX_MODEL_BYTES = 8 * 2**30
_HEADER = "__header__"
# One wrong bit can make an archive seem encrypted, or packed by an unknown method.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError)


class Saved(NamedTuple):
    meta: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    version: int


def to_json(value: Any, indent: int | None = None) -> str:
    """JSON text of a value that may hold NumPy arrays and numbers."""
    return json.dumps(value, indent=indent, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def save_model(
    path: str | Path,
    kind: str,
    version: int,
    meta: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    header = to_json({"kind": kind, "version": version, "meta": dict(meta)})
    members: dict[str, Any] = {_HEADER: np.frombuffer(header.encode(), np.uint8), **arrays}
    with replacing(path) as scratch, scratch.open("wb") as file:
        # Measured and fitted numbers shrink too little to repay the seconds that it takes.
        np.savez(file, allow_pickle=False, **members)


def load_model(path: str | Path, kind: str, version: int) -> Saved:
    """Open a model of this kind, saved in format `version` or an earlier one."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError(f"it unpacks to over {MAX_MODEL_BYTES >> 30} GiB")
            # Read whole, so that each checksum is tested before NumPy sees the bytes.
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
        header = json.loads(arrays.pop(_HEADER).tobytes())
        saved = Saved(dict(header["meta"]), arrays, int(header["version"]))
        saved_kind = header["kind"]
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or is not a saved model ({error}).") from error
    if saved_kind != kind:
        raise InputError(f"{path} holds a {saved_kind}, not a {kind}.")
    if saved.version > version:
        raise InputError(
            f"{path} has format {saved.version}, and this halfseen reads up to {version}. "
            "Upgrade halfseen."
        )
    return saved
