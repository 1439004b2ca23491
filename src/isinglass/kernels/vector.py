"""A SIMD vector type for Numba, lowered to LLVM's generic vectors.

LLVM splits a vector into whatever registers the target has, so one source serves AVX-512, AVX2
and NEON. Operators act lane by lane, and a scalar operand is converted to the lanes' type.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .jit import REGISTER_BYTES

_INDEX, _WORD = ir.IntType(32), ir.IntType(64)
_BITS = ir.Constant(ir.VectorType(_INDEX, 64), [1 << k % 32 for k in range(64)])


class Vector(types.Type):
    """``lanes`` numbers, or booleans, of one type."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    lane = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(empty, lane, _INDEX(0))
    return _shuffle(builder, first, empty, [0] * vector.lanes)


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vector = next(kind for kind in kinds if isinstance(kind, Vector))
    return [_broadcast(context, builder, *pair, vector) for pair in zip(values, kinds, strict=True)]


def _register(function: Any, signed: str, unsigned: str, real: str) -> None:
    """Give vectors a binary operator: an LLVM instruction, or a comparison, for each lane type."""
    compares = real in "<>"

    @type_callable(function)
    def _type(context: Any) -> Any:
        def typer(a: Any, b: Any) -> Vector | None:
            vector = a if isinstance(a, Vector) else b
            if not isinstance(vector, Vector):
                return None
            return Vector(types.boolean, vector.lanes) if compares else vector

        return typer

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = _operands(context, builder, signature.args, values)
        if compares:
            return builder.fcmp_ordered(real, a, b)
        dtype = signature.return_type.dtype
        if isinstance(dtype, types.Float):
            return getattr(builder, real)(a, b, flags=("contract",))
        return getattr(builder, signed if dtype.signed else unsigned)(a, b)


for _name, _instructions in {
    "add": ("add", "add", "fadd"),
    "sub": ("sub", "sub", "fsub"),
    "mul": ("mul", "mul", "fmul"),
    "truediv": ("-", "-", "fdiv"),
    "and": ("and_", "and_", "-"),
    "or": ("or_", "or_", "-"),
    "xor": ("xor", "xor", "-"),
    "lshift": ("shl", "shl", "-"),
    "rshift": ("ashr", "lshr", "-"),
}.items():
    _register(getattr(operator, f"__{_name}__"), *_instructions)
    _register(getattr(operator, f"__i{_name}__"), *_instructions)
_register(operator.gt, "-", "-", ">")


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Vector) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(array, [start]), context.get_value_type(vector).as_pointer())


_intrinsic = intrinsic(prefer_literal=True)  # lane counts and sizes are compile-time constants


@_intrinsic
def load(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """``array.flat[start : start + lanes]`` of a contiguous array or a pointer."""
    vector = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            _address(context, builder, array, values[0], values[1], vector), align=1
        )

    return vector(array, types.intp, lanes), build


@_intrinsic
def load_bytes(_: Any, array: Any, start: Any, size: Any) -> Any:
    """As `load`, for as many lanes as fill ``size`` bytes."""
    vector = Vector(array.dtype, 8 * size.literal_value // array.dtype.bitwidth)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            _address(context, builder, array, values[0], values[1], vector), align=1
        )

    return vector(array, types.intp, size), build


@_intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector to ``array.flat[start:]``."""
    if vector.dtype != array.dtype:
        return None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(
            values[2], _address(context, builder, array, values[0], values[1], vector), align=1
        )

    return types.void(array, types.intp, vector), build


@_intrinsic
def stack(_: Any, size: Any, dtype: Any) -> Any:
    """A pointer to ``size`` uninitialised numbers in the caller's frame, aligned for vectors."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = cgutils.alloca_once(
            builder, context.get_data_type(dtype.dtype), size.literal_value
        )
        pointer.align = 64
        return pointer

    return types.CPointer(dtype.dtype)(size, dtype), build


@_intrinsic
def full(_: Any, lanes: Any, value: Any) -> Any:
    """A vector with ``value`` in every lane."""
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[1], vector.dtype, vector)

    return vector(lanes, vector.dtype), build


@_intrinsic
def zeros_like(_: Any, vector: Any) -> Any:
    """A vector of zeros."""
    return vector(vector), lambda context, *_: context.get_constant_null(vector)


def _bit_table(context: Any, builder: Any, dtype: Any) -> Any:
    """Row b holds the eight bits of the byte b, as the numbers 0 and 1."""
    name = f"isinglass.bits.{dtype}"
    if name not in builder.module.globals:
        row = ir.VectorType(context.get_value_type(dtype), 8)
        rows = [row([float(byte >> k & 1) for k in range(8)]) for byte in range(256)]
        cgutils.global_constant(builder, name, ir.ArrayType(row, 256)(rows))
    return builder.module.globals[name]


@_intrinsic
def masked(_: Any, word: Any, vector: Any) -> Any:
    """64 finite reals, made zero where ``word`` has no bit set. It fuses with an addition."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if REGISTER_BYTES == 64:
            mask = builder.bitcast(values[0], ir.VectorType(ir.IntType(1), 64))
            return builder.select(mask, values[1], values[1].type([-0.0] * 64))
        # Without mask registers, one look-up for eight lanes beats testing the bits.
        table = _bit_table(context, builder, vector.dtype)
        rows = [
            builder.and_(builder.lshr(values[0], _WORD(k)), _WORD(255)) for k in range(0, 64, 8)
        ]
        parts = [builder.load(builder.gep(table, [_WORD(0), row])) for row in rows]
        while len(parts) > 1:
            order = list(range(128 // len(parts)))
            parts = [
                _shuffle(builder, parts[k], parts[k + 1], order) for k in range(0, len(parts), 2)
            ]
        return builder.fmul(parts[0], values[1], flags=("contract",))

    return vector(types.uint64, vector), build


@_intrinsic
def to_word(_: Any, mask: Any) -> Any:
    """64 booleans as the bits of a word."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if REGISTER_BYTES == 64:
            return builder.bitcast(values[0], _WORD)
        bits = builder.and_(builder.sext(values[0], _BITS.type), _BITS)
        low, high = (_shuffle(builder, bits, bits, list(range(k, k + 32))) for k in (0, 32))
        low, high = (
            builder.zext(_call(builder, "llvm.vector.reduce.or.v32i32", _INDEX, half), _WORD)
            for half in (low, high)
        )
        return builder.or_(low, builder.shl(high, _WORD(32)))

    return types.uint64(mask), build


@_intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, read as lanes of another type."""
    lanes = vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth
    result = Vector(dtype.dtype, lanes)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(vector, dtype), build


@_intrinsic
def to_real(_: Any, vector: Any, dtype: Any) -> Any:
    """Signed integers or narrower reals, converted to a real type."""
    result = Vector(dtype.dtype, vector.lanes)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convert = builder.fpext if isinstance(vector.dtype, types.Float) else builder.sitofp
        return convert(values[0], context.get_value_type(result))

    return result(vector, dtype), build


@_intrinsic
def interleave(_: Any, a: Any, b: Any) -> Any:
    """The lanes of ``a`` and ``b`` in turn."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = [k // 2 + a.lanes * (k % 2) for k in range(2 * a.lanes)]
        return _shuffle(builder, values[0], values[1], order)

    return Vector(a.dtype, 2 * a.lanes)(a, b), build


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **flags)


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of real lanes, in any order."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lane = context.get_value_type(vector.dtype)
        name = f"llvm.vector.reduce.fadd.v{vector.lanes}f{vector.dtype.bitwidth}"
        return _call(builder, name, lane, lane(0), values[0], fastmath=("reassoc", "nsz"))

    return vector.dtype(vector), build


@_intrinsic
def any_set(_: Any, vector: Any) -> Any:
    """Whether any bit is set."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = ir.IntType(vector.lanes * vector.dtype.bitwidth)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], whole), whole(0))

    return types.boolean(vector), build


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.uint64(types.uint64), build


@_intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """How many bits of a word are set."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


@_intrinsic
def minimum(_: Any, vector: Any, bound: Any) -> Any:
    """Real lanes, cut off at a number."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = _operands(context, builder, signature.args, values)
        return builder.select(builder.fcmp_ordered("<", a, b), a, b)

    return vector(vector, bound), build
