"""Moving vectors to and from C-contiguous arrays. Offsets count elements of the flattened array."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kernels_jit.simd.lanes import Lanes
from kernels_jit.simd.target import CACHE_LINE_BYTES
from kernels_jit.simd.vector import Vector


class Memory:
    """An array as seen by an intrinsic. It honours NUMBA_BOUNDSCHECK, which pointers alone would not."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        if kind.layout != "C":
            raise TypeError(f"vectors need a C-contiguous array, not {kind}")
        self._context, self.builder = context, builder
        self._array = context.make_array(kind)(context, builder, value)
        self.element, self.size = context.get_value_type(kind.dtype), self._array.nitems
        self.panel_lanes = Vector.widest(kind.dtype).lanes
        self.row_length = cgutils.unpack_tuple(builder, self._array.shape)[-1]

    def _address(self, offset: Any, count: int) -> Any:
        builder = self.builder
        if self._context.enable_boundscheck:
            for index in (offset, builder.add(offset, offset.type(count - 1))):
                with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, self.size)):
                    self._context.call_conv.return_user_exc(builder, IndexError, ("vector out of bounds",))
        return builder.gep(self._array.data, [offset])

    def _vector_address(self, offset: Any, count: int) -> Any:
        kind = ir.VectorType(self.element, count)
        return self.builder.bitcast(self._address(offset, count), kind.as_pointer())

    def spread(self, offset: Any, count: int) -> Lanes:
        return Lanes.spread(self.builder, self.builder.load(self._address(offset, 1)), count)

    def load(self, offset: Any, count: int) -> Lanes:
        return Lanes(self.builder, self.builder.load(self._vector_address(offset, count), align=1))

    def load_first(self, offset: Any, count: int, present: Any) -> Lanes:
        """The `present` elements from `offset` on, at least one, and zeros in the other lanes."""
        builder, kind, index = self.builder, ir.VectorType(self.element, count), ir.IntType(32)
        self._address(builder.add(offset, builder.sub(present, present.type(1))), 1)
        numbers = Lanes(builder, kind([self.element(float(lane)) for lane in range(count)]))
        mask = numbers < Lanes.spread(builder, builder.sitofp(present, self.element), count)
        arguments = [builder.bitcast(self._address(offset, 1), kind.as_pointer()), index(1), mask, kind(None)]
        signature = ir.FunctionType(kind, [argument.type for argument in arguments])
        name = f"llvm.masked.load.v{count}f{numbers.info.bits}.p0"
        return Lanes(builder, builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments))

    def prefetch(self, offset: Any) -> None:
        """Start fetching an element into the second-level cache. An offset past the end does no harm."""
        builder, flag = self.builder, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(self._array.data, [offset]), cgutils.voidptr_t)
        for_reading, second_level, data = flag(0), flag(2), flag(1)
        builder.call(function, [address, for_reading, second_level, data])

    def store(self, offset: Any, vector: Lanes) -> None:
        vector = vector.converted(self.element)
        self.builder.store(vector.value, self._vector_address(offset, vector.value.type.count), align=1)


def _from_half(builder: Any, bits: Any) -> Lanes:
    """Finite float16 numbers, from their bits. LLVM's own conversion needs a library that not every target has."""
    count = bits.type.count
    words, reals = ir.VectorType(ir.IntType(32), count), ir.VectorType(ir.FloatType(), count)

    def each(value: int) -> Any:
        return words([words.element(value)] * count)

    bits = builder.zext(bits, words)
    size, sign = builder.and_(bits, each(0x7FFF)), builder.shl(builder.lshr(bits, each(15)), each(31))
    normal = builder.bitcast(builder.add(builder.shl(size, each(13)), each((127 - 15) << 23)), reals)
    subnormal = Lanes(builder, builder.sitofp(size, reals)) * 2.0**-24
    magnitude = subnormal.where(builder.icmp_signed("<", size, each(0x400)), Lanes(builder, normal))
    return magnitude.from_bits(builder.or_(magnitude.bits(), sign))


@intrinsic
def as_float64(_: Any, element: Any) -> Any:
    """One element of an array, as `load` would read it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = Lanes.spread(builder, args[0], 1)
        value = _from_half(builder, value.value) if element == types.uint16 else value
        return builder.extract_element(value.converted(ir.DoubleType()).value, ir.IntType(32)(0))

    return types.float64(element), emit


@intrinsic
def load(_: Any, like: Any, array: Any, offset: Any) -> Any:
    """The elements from `offset` on, converted to a vector like this one. uint16 stands for float16."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        loaded = Memory(context, builder, array, args[1]).load(args[2], like.lanes)
        loaded = _from_half(builder, loaded.value) if array.dtype == types.uint16 else loaded
        return loaded.converted(args[0].type.element).value

    return like(like, array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector at `offset`, converted to the array's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        Memory(context, builder, array, args[0]).store(args[1], Lanes(builder, args[2]))

    return types.void(array, types.intp, vector), emit


@intrinsic
def store_rounded(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector of whole numbers to an array of integers that can hold them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        memory = Memory(context, builder, array, args[0])
        memory.store(args[1], Lanes(builder, builder.fptosi(args[2], ir.VectorType(memory.element, vector.lanes))))

    return types.void(array, types.intp, vector), emit


@intrinsic
def accumulate(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Add a vector to the elements from `offset` on, in the array's precision."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        memory = Memory(context, builder, array, args[0])
        before = memory.load(args[1], vector.lanes)
        memory.store(args[1], before + Lanes(builder, args[2]).converted(memory.element))

    return types.void(array, types.intp, vector), emit


@intrinsic
def clear(_: Any, array: Any) -> Any:
    """Fill a contiguous array with zeros."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        parts = context.make_array(array)(context, builder, args[0])
        cgutils.memset(builder, parts.data, builder.mul(parts.nitems, parts.itemsize), 0)

    return (types.void(array), emit) if array.is_contig else None


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching an element into the second-level cache. An offset past the end does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        Memory(context, builder, array, args[0]).prefetch(args[1])

    return types.void(array, types.intp), emit


@intrinsic(prefer_literal=True)
def stack_vectors(_: Any, like: Vector, count: Any) -> Any:
    """Uninitialised room for a constant number of vectors, until the calling function returns."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind, size = types.Array(like.dtype, 1, "C"), count.literal_value * like.lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_value_type(like.dtype), size=size)
        data.align = CACHE_LINE_BYTES
        array, itemsize = context.make_array(kind)(context, builder), like.dtype.bitwidth // 8
        shape, strides = [cgutils.intp_t(size)], [cgutils.intp_t(itemsize)]
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
        return array._getvalue()

    return kind(like, count), emit
