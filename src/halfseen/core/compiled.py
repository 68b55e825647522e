"""The decorator behind every compiled loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.extending import register_jitable

from halfseen.core.kernel_cache import KernelCache
from halfseen.core.notes import status

F = TypeVar("F", bound=Callable[..., Any])

# For code that never allocates: counting references to its arrays would cost more than its sums.
NO_HEAP: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
INLINED = {**NO_HEAP, "forceinline": True}


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile with numba: cached on disk, and free of the GIL so that threads can share it."""

    def compile_lazily(source: F) -> F:
        compiled = numba.njit(nogil=True, **{"error_model": "numpy", **options})(source)
        if not numba.config.DISABLE_JIT:
            compiled._cache = KernelCache(source)
        return cast(F, compiled)

    return compile_lazily(function) if function else compile_lazily


def routine(function: F) -> F:
    """A helper that allocates nothing, and is compiled into the kernels that call it."""
    return cast(F, register_jitable(**INLINED)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    has_spoken = False

    def on_start(self, _: object) -> None:
        if not self.has_spoken:
            self.has_spoken = True
            status("Compiling for this machine. This happens once; later runs start at once.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())
