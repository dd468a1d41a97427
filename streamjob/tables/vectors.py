"""Rows of float32 as LLVM vectors, which stay in registers across a kernel's steps.

Numba does not turn short loops over factors into good vector code. These operations compile on every
CPU, and each fixes the order of its roundings, so results do not depend on the hardware.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

Vector = Any  # in kernels: supports + with another vector, and * with a number on the left

# For each byte, the places of its set bits first. A table is quick on all CPUs; `compress` is not.
_EIGHT = ir.VectorType(ir.IntType(32), 8)
_SET_BITS = ir.Constant.literal_array(
    [_EIGHT(sorted(range(8), key=lambda bit: ~byte >> bit & 1)) for byte in range(256)]
)


def row_type(factors: int) -> np.dtype[Any]:
    """A row, padded with zeros to whole cache lines. Its width is part of a kernel's signature."""
    return np.dtype([("lanes", np.float32, (-(-factors // LANES) * LANES,))], align=True)


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.width))


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, width: int) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), ir.VectorType(ir.FloatType(), width).as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    )


def _spread(builder: Any, number: Any, width: int) -> Any:
    single = ir.Constant(ir.VectorType(number.type, 1), None)
    return _shuffle(builder, builder.insert_element(single, number, ir.IntType(32)(0)), [0] * width)


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    vector = _VectorType(rows.dtype.size // 4)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(
            _pointer(context, builder, rows, arguments[0], arguments[1], vector.width), align=4
        )

    return vector(rows, types.intp), generate


@intrinsic
def store(_: Any, rows: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, row, value = arguments
        builder.store(value, _pointer(context, builder, rows, array, row, vector.width), align=4)
        return context.get_dummy_value()

    return types.none(rows, types.intp, vector), generate


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    """Adds the products block by block, then halves the block until one number is left."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        products = builder.fmul(*arguments)
        total = _shuffle(builder, products, list(range(LANES)))
        for start in range(LANES, left.width, LANES):
            total = builder.fadd(total, _shuffle(builder, products, list(range(start, start + LANES))))
        for half in (8, 4, 2, 1):
            low, high = list(range(half)), list(range(half, 2 * half))
            total = builder.fadd(_shuffle(builder, total, low), _shuffle(builder, total, high))
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float32(left, right), generate


@intrinsic
def select(_: Any, numbers: Any, start: Any, threshold: Any, indices: Any, place: Any) -> Any:
    """Of the LANES numbers from `start` on, write the indices of those that reach the threshold.

    They go into `indices`, an int32 array, from `place` on, where LANES must fit. Returns how many there are.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source, first, limit, target, offset = arguments
        block = builder.load(_pointer(context, builder, numbers, source, first, LANES), align=4)
        reached = builder.fcmp_ordered(">=", block, _spread(builder, limit, LANES))
        bits = builder.zext(builder.bitcast(reached, ir.IntType(LANES)), ir.IntType(64))
        table = context.insert_unique_const(builder.module, "streamjob.set_bits", _SET_BITS)
        data = context.make_array(indices)(context, builder, target).data
        end = offset
        for shift in range(0, LANES, 8):
            byte = builder.and_(builder.lshr(bits, bits.type(shift)), bits.type(255))
            lanes = builder.load(builder.gep(table, [bits.type(0), byte]), align=4)
            base = builder.trunc(builder.add(first, bits.type(shift)), ir.IntType(32))
            pointer = builder.bitcast(builder.gep(data, [end]), lanes.type.as_pointer())
            builder.store(builder.add(lanes, _spread(builder, base, 8)), pointer, align=4)
            end = builder.add(end, builder.ctpop(byte))
        return builder.sub(end, offset)

    return types.int64(numbers, types.intp, types.float32, indices, types.intp), generate


@intrinsic
def _add(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments)

    return left(left, right), generate


@intrinsic
def _scale(_: Any, number: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.fmul(_spread(builder, arguments[0], vector.width), arguments[1])

    return vector(types.float32, vector), generate


def _define(symbol: Callable[[Any, Any], Any], operation: Any) -> None:
    @overload(symbol, jit_options={"forceinline": True})
    def _(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  (numba compares signatures)
        return (lambda left, right: operation(left, right)) if isinstance(right, _VectorType) else None


_define(operator.add, _add)
_define(operator.mul, _scale)
