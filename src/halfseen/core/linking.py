"""Machine code only for the functions that Python calls.

numba optimises and translates every function that it meets, down to its own `np.empty`. Then it
links that function's source into the caller, and does both again. This library skips the first
round.
"""

from functools import cache, partial
from typing import Any

from llvmlite import binding, ir  # type: ignore[import-untyped]
from numba.core import config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import _nrt_python


@cache
def link_runtime() -> None:
    """All that a cached kernel needs of numba's set-up, the rest of which takes 0.2 s."""
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """It stays unoptimised source, fit for linking, until one of its functions is asked for."""

    _is_source = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # numba is about to fill in the function's environment, so that must have an address.
        variables = self._codegen._create_empty_module(self.name)
        pointer = ir.IntType(8).as_pointer()
        for variable in self._final_module.global_variables:
            if variable.linkage == binding.Linkage.common:
                twin = ir.GlobalVariable(variables, pointer, variable.name)
                twin.linkage, twin.initializer = "common", pointer(None)
        self._codegen._add_module(binding.parse_assembly(str(variables)))
        self._codegen._engine.finalize_object()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> Any:
        with global_compiler_lock:
            self._ensure_finalized()
            if self._is_source and any(f.name == name for f in self.get_defined_functions()):
                self._is_source = False
                super()._optimize_final_module()
                super()._finalize_final_module()
        return super().get_pointer_to_function(name)

    def serialize_using_object_code(self) -> Any:
        """With empty functions in place of the source: nothing links to a kernel from the cache."""
        name, kind, (machine_code, _) = super().serialize_using_object_code()
        names = self._codegen._create_empty_module(self.name)
        for function in self.get_defined_functions():
            empty = ir.Function(names, ir.FunctionType(ir.VoidType(), []), function.name)
            ir.IRBuilder(empty.append_basic_block()).ret_void()
        return name, kind, (machine_code, binding.parse_assembly(str(names)).as_bitcode())


class _LibraryWithPlainWrapper(_Library):
    """The code that unpacks Python's arguments is long, and optimising it saves 0.3 µs a call."""

    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)


def _passes_without_unrolling(
    codegen: Any,
    opt: int = config.OPT,
    loop_vectorize: bool = config.LOOP_VECTORIZE,
    slp_vectorize: bool = config.SLP_VECTORIZE,
) -> Any:
    """Copying the body of every loop doubles LLVM's time, and our loops run no faster for it."""
    options = binding.create_pipeline_tuning_options(speed_level=opt)
    options.loop_vectorization, options.slp_vectorization = loop_vectorize, slp_vectorize
    options.loop_unrolling = False
    return binding.create_pass_builder(codegen._tm, options)


class Pipeline(Compiler):  # type: ignore[misc]
    """Compiles a function, and all that it calls, into our kind of library.

    Other users of numba in the process keep the usual kind, since numba compiles under one lock.
    """

    library_class: type[_Library] = _LibraryWithPlainWrapper

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        usual = codegen._library_class
        codegen._library_class = self.library_class
        codegen._pass_builder = partial(_passes_without_unrolling, codegen)
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = usual
            vars(codegen).pop("_pass_builder", None)


class BriefCallPipeline(Pipeline):
    """For a function whose whole call takes about a microsecond."""

    library_class = _Library
