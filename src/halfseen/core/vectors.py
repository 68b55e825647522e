"""Arithmetic on short rows inside kernels, written as vector instructions.

The compiler turns a loop into vector instructions only for 32 rounds or more. It adds rows of a
dozen numbers one by one, which takes several times longer than this.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import INLINED, NO_HEAP, kernel, routine
from halfseen.core.lanes import LANES, aligned, load, plus_scaled, repeated, store

_WIDE = 4 * LANES  # as many sums as keep the processor's adders busy, and as bits fit in a word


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


def padded(length: int) -> int:
    """The length of a row that ends with a whole set of lanes."""
    return -(-length // LANES) * LANES


def aligned_zeros(rows: int, length: int) -> Floats:
    """A `padded` table of float32, each of whose rows starts a line of the cache."""
    return aligned(rows, padded(length), make=np.zeros)


@kernel(fastmath=True, **NO_HEAP)
def add_rows(
    target: Floats, row: int, table: Floats, picked: Ints, amounts: Floats, lo: int, hi: int
) -> None:
    """target[row] += amounts[lo:hi] @ table[picked[lo:hi]]. Only the target must be `padded`."""
    width, to, left = table.shape[1], row * target.shape[1], 0
    first, stop = np.uint64(lo), np.uint64(hi)
    while width - left > 2 * LANES:
        rest = width - left
        a = b = c = d = repeated(0.0)
        for at in range(first, stop):
            amount, place = amounts[at], picked[at] * width + left
            a = plus_scaled(a, amount, load(table, place, LANES))
            b = plus_scaled(b, amount, load(table, place + LANES, LANES))
            c = plus_scaled(c, amount, load(table, place + 2 * LANES, rest - 2 * LANES))
            d = plus_scaled(d, amount, load(table, place + 3 * LANES, rest - 3 * LANES))
        _add_lanes(target, to + left, a)
        _add_lanes(target, to + left + LANES, b)
        _add_lanes(target, to + left + 2 * LANES, c)
        if rest > 3 * LANES:
            _add_lanes(target, to + left + 3 * LANES, d)
        left += _WIDE
    while left < width:
        a = repeated(0.0)
        for at in range(first, stop):
            a = plus_scaled(a, amounts[at], load(table, picked[at] * width + left, width - left))
        _add_lanes(target, to + left, a)
        left += LANES


@routine
def _add_lanes(target: Floats, at: int, lanes: Any) -> None:
    store(target, at, LANES, plus_scaled(load(target, at, LANES), 1.0, lanes))


@kernel(**INLINED)
def copy_row(target: Floats, row: int, table: Floats, source: int) -> None:
    """target[row] = table[source], with zeros after it. Only the target must be `padded`."""
    width = table.shape[1]
    for left in range(0, width, LANES):
        lanes = load(table, source * width + left, width - left)
        store(target, row * target.shape[1] + left, LANES, lanes)


@routine
def largest_in_row(table: Floats, row: int) -> float:
    """For a `padded` table."""
    width, top = table.shape[1], table[row, 0]
    for left in range(0, width, LANES):
        top = max(top, _largest(load(table, row * width + left, LANES)))
    return top  # type: ignore[no-any-return]


@kernel(**NO_HEAP)
def list_outside(table: Floats, row: int, low: float, high: float, listed: Ints, count: int) -> int:
    """List the places in a row of a `padded` table that hold at most `low` or at least `high`.

    They are written after the first `count` entries of `listed`. Returns the new count.
    """
    width = table.shape[1]
    for left in range(0, width, _WIDE):
        bits = 0
        for shift in range(0, min(_WIDE, width - left), LANES):
            lanes = load(table, row * width + left + shift, LANES)
            bits |= _bits_outside(lanes, repeated(low), repeated(high)) << shift
        while bits:
            listed[np.uint64(count)] = left + trailing_zeros(bits)
            bits, count = bits & (bits - 1), count + 1
    return count


@intrinsic  # type: ignore[untyped-decorator]
def _largest(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [arguments[0].type])
        reduce = get_or_insert_function(builder.module, kind, "llvm.vector.reduce.fmax.v16f32")
        return builder.call(reduce, arguments, fastmath=["fast"])

    return types.float32(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def _bits_outside(_: Any, lanes: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        below = builder.fcmp_ordered("<=", arguments[0], arguments[1])
        above = builder.fcmp_ordered(">=", arguments[0], arguments[2])
        bits = builder.bitcast(builder.or_(below, above), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(lanes, low, high), generate
