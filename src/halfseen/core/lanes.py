"""Sixteen float32 numbers as one value, which a kernel can keep in registers.

The compiler vectorises a loop over an array, but it writes the running sums back to memory at every
step. With these it needn't. They compile on any processor, to the widest instructions that it has.
Arrays are contiguous, and `at` counts their numbers as if they were flat.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, register_model

from halfseen.core.arrays import Singles

LANES = 16
Lanes: TypeAlias = Any

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FAST = ["fast"]


def aligned(*shape: int, make: Callable[..., Singles] = np.empty) -> Singles:
    """An array that starts on a cache line: a load across two takes twice as long."""
    size = math.prod(shape)
    room = make(size + LANES, np.float32)
    start = -room.__array_interface__["data"][0] // room.itemsize % LANES
    return room[start : start + size].reshape(shape)


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """numba's decorator for a function that is written as machine instructions."""
    function: Callable[..., Any] = extending.intrinsic(typer)
    return function


class _LanesType(types.Type):  # type: ignore[misc]
    pass


@register_model(_LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _LanesType("Lanes")


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(get_or_insert_function(builder.module, kind, name), arguments, **options)


def _repeated(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, LANES)(None))


def _address(context: Any, builder: Any, kind: Any, arguments: Any, target: Any) -> Any:
    array, at = arguments[:2]
    first = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(first, [at]), target.as_pointer())


def _first_lanes(builder: Any, count: Any) -> Any:
    places = ir.VectorType(_INT, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", places, _repeated(builder, builder.trunc(count, _INT)))


def _holds_singles(array: Any) -> bool:
    return bool(array.layout == "C" and array.dtype == types.float32)


@intrinsic
def load(_: Any, array: Any, at: Any, count: Any) -> Any:
    """`load(array, at, count)`: up to `count` numbers from place `at`, and zeros after them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments, _VECTOR)
        is_whole = builder.icmp_signed(">=", arguments[2], arguments[2].type(LANES))
        with builder.if_else(is_whole, likely=True) as (whole, part):  # some processors mask slowly
            with whole:
                plain = builder.load(address, align=4), builder.block
            with part:
                name, mask = "llvm.masked.load.v16f32.p0", _first_lanes(builder, arguments[2])
                some = _call(builder, name, _VECTOR, address, _INT(4), mask, _VECTOR(None))
                masked = some, builder.block
        result = builder.phi(_VECTOR)
        for value, block in (plain, masked):
            result.add_incoming(value, block)
        return result

    return (_LANES(array, types.intp, types.intp), generate) if _holds_singles(array) else None


@intrinsic
def number(_: Any, array: Any, at: Any) -> Any:
    """`number(array, at)`: the one number at that place."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments, ir.FloatType()))

    return (types.float32(array, types.intp), generate) if _holds_singles(array) else None


@intrinsic
def store(_: Any, array: Any, at: Any, count: Any, lanes: Any) -> Any:
    """`store(array, at, count, lanes)`: write up to `count` of the numbers from place `at`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments, _VECTOR)
        is_whole = builder.icmp_signed(">=", arguments[2], arguments[2].type(LANES))
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(arguments[3], address, align=4)
            with part:
                name, mask = "llvm.masked.store.v16f32.p0", _first_lanes(builder, arguments[2])
                _call(builder, name, ir.VoidType(), arguments[3], address, _INT(4), mask)

    signature = types.void(array, types.intp, types.intp, _LANES)
    return (signature, generate) if _holds_singles(array) else None


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """`prefetch(array, at)`: start bringing that place into the cache. Any place is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments, ir.IntType(8))
        to_read, to_keep, of_data = _INT(0), _INT(3), _INT(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, to_read, to_keep, of_data)

    return types.void(array, types.intp), generate


def _lowered(build: Callable[..., Any]) -> Any:
    return lambda context, builder, signature, arguments: build(builder, *arguments)


@intrinsic
def place(_: Any, number: Any) -> Any:
    """`place(number)`: an index known not to be negative, which spares numba's test for that."""
    return types.uintp(types.uintp), _lowered(lambda builder, number: number)


@intrinsic
def repeated(_: Any, number: Any) -> Any:
    """`repeated(number)`: the number in every lane."""
    return _LANES(types.float32), _lowered(_repeated)


@intrinsic
def plus_scaled(_: Any, lanes: Any, factor: Any, other: Any) -> Any:
    """`plus_scaled(lanes, factor, other)`: lanes + factor * other. The factor may be a number."""

    def build(builder: Any, lanes: Any, factor: Any, other: Any) -> Any:
        factors = factor if factor.type == _VECTOR else _repeated(builder, factor)
        return _call(builder, "llvm.fmuladd.v16f32", _VECTOR, factors, other, lanes, fastmath=_FAST)

    return _LANES(_LANES, _LANES if factor == _LANES else types.float32, _LANES), _lowered(build)


@intrinsic
def where_positive(_: Any, gate: Any, lanes: Any) -> Any:
    """`where_positive(gate, lanes)`: the lanes, with 0 wherever the gate's are not above 0."""

    def build(builder: Any, gate: Any, lanes: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", gate, _VECTOR(None)), lanes, _VECTOR(None))

    return _LANES(_LANES, _LANES), _lowered(build)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """`total(lanes)`: their sum."""

    def build(builder: Any, lanes: Any) -> Any:
        name, single = "llvm.vector.reduce.fadd.v16f32", ir.FloatType()
        return _call(builder, name, single, single(0), lanes, fastmath=_FAST)

    return types.float32(_LANES), _lowered(build)
