"""Arithmetic on short rows inside kernels, written as vector instructions.

The compiler turns a loop into vector instructions only for 32 rounds or more. It adds rows of a
dozen numbers one by one, which takes several times longer than this.
"""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from halfseen.core.arrays import Floats
from halfseen.core.compiled import routine


def _adder(lanes: int) -> Any:
    """Make `add(target, source, factor, at)`, which handles `lanes` numbers from place `at`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(which: int) -> Any:
            kind = signature.args[which]
            first = context.make_array(kind)(context, builder, arguments[which]).data
            vector = ir.VectorType(context.get_value_type(kind.dtype), lanes)
            return builder.bitcast(builder.gep(first, [arguments[3]]), vector.as_pointer())

        target, source = address(0), address(1)
        total, added = builder.load(target, align=4), builder.load(source, align=4)
        if added.type != total.type:
            added = builder.fpext(added, total.type)
        factors = ir.Constant(total.type, None)
        for lane in range(lanes):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        product = builder.fmul(factors, added, flags=["fast"])
        builder.store(builder.fadd(total, product, flags=["fast"]), target, align=4)

    def add(_: Any, target: Any, source: Any, factor: Any, at: Any) -> Any:
        if target.layout != "C" or source.layout != "C":
            return None  # numba then reports that no signature fits
        return types.void(target, source, target.dtype, types.intp), generate

    return intrinsic(add)


_add_eight, _add_four, _add_one = _adder(8), _adder(4), _adder(1)


@routine
def add_scaled(target: Floats, source: Floats, factor: float) -> None:
    """target += factor * source, for contiguous rows of one length. Target's type is the wider."""
    at, length = 0, len(target)
    while at + 8 <= length:
        _add_eight(target, source, factor, at)
        at += 8
    if at + 4 <= length:
        _add_four(target, source, factor, at)
        at += 4
    while at < length:
        _add_one(target, source, factor, at)
        at += 1
