"""SIMD vectors of eight floats for compiled code. This is the only module that emits LLVM IR.

A `Float64x8` supports `+ - * /` with another vector or with a float. It is LLVM's generic vector
type, which becomes one AVX-512 register, two of AVX2 or four of Arm's NEON. In memory it is one row
of a C-contiguous float array with LANE_COUNT columns.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_inline, jit_internal

LANE_COUNT = 8
Float64x8 = Any

_FLOATS = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_BITS = ir.VectorType(ir.IntType(64), LANE_COUNT)
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_LN_2, _SQRT_2 = math.log(2), math.sqrt(2)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Float64x8")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_VECTOR_TYPE = _VectorType()


def _build_constant(value: float) -> Any:
    return ir.Constant(_BITS if isinstance(value, int) else _FLOATS, [value] * LANE_COUNT)


def _cast_to_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _VECTOR_TYPE:
        return value
    number = context.cast(builder, value, numba_type, types.float64)
    first = builder.insert_element(_build_constant(0.0), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))


def _define_binary_intrinsic(build: Callable[..., Any]) -> Callable[..., Float64x8]:
    """Return an intrinsic of two vectors or floats from `build(builder, left, right)`."""

    def resolve_type(_: Any, left: Any, right: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return build(builder, *(_cast_to_vector(context, builder, *pair) for pair in pairs))

        return _VECTOR_TYPE(left, right), generate_code

    operation: Callable[..., Float64x8] = intrinsic(resolve_type)
    return operation


def _define_arithmetic(symbols: tuple[Any, Any], instruction: str) -> None:
    apply = _define_binary_intrinsic(
        lambda b, x, y: getattr(b, instruction)(x, y, flags=("contract",))
    )

    def select_overload(left: Any, right: Any) -> Any:
        def apply_operator(left: Any, right: Any) -> Float64x8:
            return apply(left, right)

        return apply_operator if _VECTOR_TYPE in (left, right) else None

    for symbol in symbols:
        overload(symbol)(select_overload)


_define_arithmetic((operator.add, operator.iadd), "fadd")
_define_arithmetic((operator.sub, operator.isub), "fsub")
_define_arithmetic((operator.mul, operator.imul), "fmul")
_define_arithmetic((operator.truediv, operator.itruediv), "fdiv")

maximum = _define_binary_intrinsic(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
minimum = _define_binary_intrinsic(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))

# Adding 2**52 to a small integer leaves it in the low bits, and the reverse.
_ROUNDING_BIAS = 2.0**_MANTISSA_BITS


def _define_unary_intrinsic(build: Callable[..., Any]) -> Callable[..., Float64x8]:
    """Return an intrinsic of one vector or float from `build(builder, value)`."""

    def resolve_type(_: Any, value: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return build(builder, _cast_to_vector(context, builder, values[0], signature.args[0]))

        return _VECTOR_TYPE(value), generate_code

    operation: Callable[..., Float64x8] = intrinsic(resolve_type)
    return operation


@_define_unary_intrinsic
def broadcast(builder: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""
    return value


@_define_unary_intrinsic
def extract_exponent(builder: Any, value: Any) -> Any:
    """Return floor(log2(value)), for a positive value."""
    biased = builder.lshr(builder.bitcast(value, _BITS), _build_constant(_MANTISSA_BITS))
    unbiased = builder.bitcast(
        builder.or_(biased, builder.bitcast(_build_constant(_ROUNDING_BIAS), _BITS)), _FLOATS
    )
    return builder.fsub(unbiased, _build_constant(_ROUNDING_BIAS + _EXPONENT_BIAS))


@_define_unary_intrinsic
def compute_power_of_two(builder: Any, power: Any) -> Any:
    """Return 2**power, for an integer power from -1022 to 1023. A power of -1023 gives 0."""
    biased = builder.bitcast(
        builder.fadd(power, _build_constant(_ROUNDING_BIAS + _EXPONENT_BIAS)), _BITS
    )
    return builder.bitcast(builder.shl(biased, _build_constant(_MANTISSA_BITS)), _FLOATS)


def _get_row_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    first = builder.gep(array.data, [builder.mul(row, row.type(LANE_COUNT))])
    return builder.bitcast(first, _FLOATS.as_pointer())


def _is_float_array(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float64 and array.layout == "C"


def _define_load(_: Any, array: Any, row: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            _get_row_pointer(context, builder, signature, values), align=8, typ=_FLOATS
        )

    return (_VECTOR_TYPE(array, row), generate_code) if _is_float_array(array) else None


def _define_store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _cast_to_vector(context, builder, values[2], signature.args[2])
        builder.store(vector, _get_row_pointer(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return (types.none(array, row, value), generate_code) if _is_float_array(array) else None


def _define_reduce_sum(_: Any, value: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [builder.extract_element(values[0], ir.IntType(32)(i)) for i in range(LANE_COUNT)]
        while len(parts) > 1:
            half = len(parts) // 2
            parts = [builder.fadd(parts[i], parts[half + i]) for i in range(half)]
        return parts[0]

    return types.float64(value), generate_code


load_vector: Callable[[Floats, Any], Float64x8] = intrinsic(_define_load)  # array[row], unchecked
store_vector: Callable[[Floats, Any, Float64x8], None] = intrinsic(
    _define_store
)  # array[row] = value
reduce_sum: Callable[[Float64x8], float] = intrinsic(_define_reduce_sum)  # the sum over the lanes


@jit_internal
def allocate_aligned(count: int) -> Floats:
    """Return an uninitialized array of shape (count, LANE_COUNT), aligned to cache lines."""
    buffer = np.empty((count + 1) * LANE_COUNT)
    offset = (-np.int64(buffer.ctypes.data) // 8) % LANE_COUNT
    return buffer[offset : offset + count * LANE_COUNT].reshape(count, LANE_COUNT)


@jit_inline
def log(value: Float64x8) -> Float64x8:
    """Return the natural log of a positive value, to about 1e-16."""
    power = extract_exponent(value * _SQRT_2)
    mantissa = value * compute_power_of_two(0.0 - power)
    # log(x) = 2 atanh(z), whose series in z**2 falls by a factor of 34 a term.
    z = (mantissa - 1.0) / (mantissa + 1.0)
    z2 = z * z
    z4 = z2 * z2
    even = 2.0 + z4 * (2 / 5 + z4 * (2 / 9 + z4 * (2 / 13 + z4 * (2 / 17))))
    odd = 2 / 3 + z4 * (2 / 7 + z4 * (2 / 11 + z4 * (2 / 15 + z4 * (2 / 19))))
    return power * _LN_2 + z * (even + z2 * odd)


@jit_inline
def exp(value: Float64x8) -> Float64x8:
    """Return e**value, with a relative error near 1e-14. It saturates outside -709 to 709."""
    clipped = minimum(maximum(value, -709.0), 709.0)
    power = (clipped * (1 / _LN_2) + 1.5 * _ROUNDING_BIAS) - 1.5 * _ROUNDING_BIAS  # rounded
    r = clipped - power * _LN_2
    r2 = r * r
    even = 1 / 24 + r2 * (1 / 720 + r2 * (1 / 40320 + r2 * (1 / 3628800 + r2 * (1 / 479001600))))
    odd = 1 / 120 + r2 * (1 / 5040 + r2 * (1 / 362880 + r2 * (1 / 39916800)))
    series = 1.0 + r2 * (0.5 + r2 * even) + r * (1.0 + r2 * (1 / 6 + r2 * odd))
    return series * compute_power_of_two(power)
