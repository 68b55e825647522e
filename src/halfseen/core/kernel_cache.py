"""Compiled loops on disk, valid only for the sources that they were compiled from.

numba's own cache looks at a kernel's own file alone. After an upgrade it would go on running the
old code of every kernel that this one calls.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from halfseen.core.errors import InputError
from halfseen.core.files import replacing
from halfseen.core.linking import link_runtime

_PACKAGE = Path(__file__).parents[1]
_CHECKSUM_BYTES = 32


def _sources_digest() -> bytes:
    digest = hashlib.sha256(f"{numba.__version__} {sys.version}".encode())
    for folder, inner, names in os.walk(_PACKAGE):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(name for name in names if name.endswith(".py")):
            digest.update(Path(folder, name).read_bytes())
    return digest.digest()


# Taken on import: a process that outlives an upgrade must not save old code under the new digest.
_SOURCES = _sources_digest()


def folders() -> list[Path]:
    """Where loops are looked for. A new one goes to the first of these that can be written."""
    if given := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(given) / "halfseen"]
    install = hashlib.sha256(os.fsencode(_PACKAGE)).hexdigest()[:12]
    return [_PACKAGE / "__pycache__" / "kernels", Path(user_cache_dir("halfseen")) / install]


def _checksum(payload: bytes) -> bytes:
    """It covers our sources too, so a stale file fails it just as a damaged one does."""
    return hashlib.sha256(_SOURCES + payload).digest()


class KernelCache(NullCache):  # type: ignore[misc]
    """One file for each signature of a function. Whatever can't be read is compiled again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        link_runtime()
        name = self._file_name(signature, context.codegen())
        for folder in folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == _checksum(payload):
                    saved_signature, parts = pickle.loads(payload)
                    if saved_signature == signature:
                        return CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            return  # it holds addresses that are valid in this process only
        name = self._file_name(signature, result.codegen)
        *parts, environments = result._reduce()
        # Loading an environment imports its module, and those of numba's own take 0.1 s in all.
        needed = [
            e for e in environments if e.consts or not e.globals["__name__"].startswith("numba.")
        ]
        payload = dumps((signature, (*parts, needed)))
        for folder in folders():
            with suppress(OSError, InputError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as scratch:
                    scratch.write_bytes(_checksum(payload) + payload)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        function = self._function
        captured = dumps([cell.cell_contents for cell in function.__closure__ or ()])
        variant = f"{function.__qualname__} {signature} {codegen.magic_tuple()}".encode()
        digest = hashlib.sha256(variant + captured).hexdigest()[:16]
        return f"{function.__module__}.{function.__name__}-{digest}.kernel"
