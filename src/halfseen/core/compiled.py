"""The decorator behind every compiled loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.core.targetconfig import ConfigStack
from numba.extending import register_jitable

from halfseen.core.kernel_cache import KernelCache
from halfseen.core.linking import BriefCallPipeline, Pipeline
from halfseen.core.notes import status

F = TypeVar("F", bound=Callable[..., Any])

# For code that never allocates: counting references to its arrays would cost more than its sums.
NO_HEAP: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
INLINED = {**NO_HEAP, "forceinline": True, "no_cfunc_wrapper": True}
_USUAL_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A compiled function as Python calls it. Compiled callers get a `_Callee` in its place."""

    def __init__(self, *arguments: Any, brief: bool = False, **keywords: Any) -> None:
        pipeline = BriefCallPipeline if brief else Pipeline
        super().__init__(*arguments, **keywords, pipeline_class=pipeline)
        self._cache = KernelCache(self.py_func)
        self._callees: dict[str, _Callee] = {}

    def _compilation_chain_init_hook(self) -> None:
        """Leave the search for numba's extensions until something has to be compiled."""

    @property
    def _numba_type_(self) -> Any:
        # A callee takes these settings from its caller, so each mix of them gets its own.
        caller = ConfigStack.top_or_none()
        inherited = {"_nrt": caller.nrt, "fastmath": caller.fastmath} if caller else {}
        key = str([value for name, value in inherited.items() if name not in self.targetoptions])
        if key not in self._callees:
            options = self.targetoptions | {"no_cpython_wrapper": True}
            self._callees[key] = _Callee(self.py_func, targetoptions=options)
        return self._callees[key]._numba_type_


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """A kernel as other compiled code calls it: with no wrapper for Python, and no file."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # numba would compile it again for each constant that it is called with.
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, *, brief: bool = False, **options: Any) -> Any:
    """Compile with numba: cached on disk, and free of the GIL so that threads can share it.

    Say `brief` of one that Python calls millions of times. The other options are numba's.
    """

    def compile_lazily(source: F) -> F:
        if numba.config.DISABLE_JIT:
            return source
        return cast(F, Kernel(source, brief=brief, targetoptions=_USUAL_OPTIONS | options))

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
