"""Machine operations that Numba does not emit by itself, as portable LLVM instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

LANES = 64


def _add_to_bucket(typing_context: Any, sums: Any, bucket: Any, terms: Any) -> Any:
    """sums[bucket * n : (bucket + 1) * n] += terms, for n floats, in one vector addition.

    Numba would load, add and store each term alone, and this is the innermost step of all scoring.
    """
    vector = ir.VectorType(ir.DoubleType(), terms.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = context.make_array(sums)(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(first, vector.as_pointer()), [arguments[1]])
        addend = ir.Constant(vector, ir.Undefined)
        for lane in range(terms.count):
            term = builder.extract_value(arguments[2], lane)
            addend = builder.insert_element(addend, term, ir.Constant(ir.IntType(32), lane))
        total = builder.fadd(builder.load(address, typ=vector, align=8), addend)
        builder.store(total, address, align=8)

    return types.void(sums, types.uint64, terms), generate


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Starts loading array[index] into the cache. An index out of bounds is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(first, [arguments[1]]), cgutils.voidptr_t)
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = flag(0), flag(3), flag(1)
        builder.call(function, [address, for_reading, keep_close, as_data])

    return types.void(array, types.int64), generate


def _larger(typing_context: Any, one: Any, other: Any) -> Any:
    """Of two singles that are not NaN. `max` would become a masked store, which is slow on AMD."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType()] * 2)
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.maxnum.f32")
        return builder.call(function, arguments, fastmath=["nnan", "nsz"])

    return types.float32(types.float32, types.float32), generate


def _reaching(typing_context: Any, values: Any, first: Any, bound: Any) -> Any:
    """Bit j is set if values[first + j] >= bound, for LANES singles, on a little-endian machine."""
    vector = ir.VectorType(ir.FloatType(), LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(values)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), vector.as_pointer())
        lane_0 = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [0] * LANES)
        one = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        bounds = builder.shuffle_vector(one, one, lane_0)
        flags = builder.fcmp_ordered(">=", builder.load(address, typ=vector, align=4), bounds)
        return builder.bitcast(flags, ir.IntType(LANES))

    return types.uint64(values, types.int64, types.float32), generate


trailing_zeros: Any = numbers.trailing_zeros
larger: Any = intrinsic(_larger)
reaching: Any = intrinsic(_reaching)
add_to_bucket: Any = intrinsic(_add_to_bucket)
prefetch: Any = intrinsic(_prefetch)
