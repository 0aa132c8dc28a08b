"""A grid as one SIMD value inside numba: `a * b`, `a + 0.5` and `total(a)` allocate nothing.

Sums add in a fixed order and nothing is reassociated, so a result depends neither on the batch
nor on the width of the processor's registers. All arithmetic is float32.
"""

import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Grid: TypeAlias = Any
Record: TypeAlias = Any

_F32, _I32, _I16 = ir.FloatType(), ir.IntType(32), ir.IntType(16)


if TYPE_CHECKING:
    _Type: TypeAlias = Any
    primitive: Callable[[Any], Any]
else:
    _Type = types.Type
    primitive = intrinsic(prefer_literal=True)


class GridType(_Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Grid{width}")


register_model(GridType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(_F32, kind.width))
)


def _pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    chosen = list(lanes)
    mask = ir.Constant(ir.VectorType(_I32, len(chosen)), chosen)
    return builder.shuffle_vector(first, second, mask)


def _spread(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, GridType):
        return value
    empty = ir.Constant(ir.VectorType(_F32, width), None)
    one = builder.insert_element(empty, context.cast(builder, value, kind, types.float32), _I32(0))
    return _pick(builder, one, empty, [0] * width)


def _address(context: Any, builder: Any, field: Any, kind: Any) -> Any:
    vector = ir.VectorType(context.get_data_type(kind.dtype), kind.shape[-1])
    return builder.bitcast(
        context.make_array(kind)(context, builder, field).data, vector.as_pointer()
    )


def _integers(width: int, value: int) -> Any:
    return ir.Constant(ir.VectorType(_I32, width), [value] * width)


# In 16 bits a cell keeps 6 bits of exponent and 10 of mantissa: from 2^-39 to just under 2^25.
_DROPPED_BITS = 13
_LOWEST_CODE = (127 - 39) << 10


@primitive
def load(_: Any, field: Any) -> Any:
    """A record's float32 array, or its uint16 array that `store` packed."""
    width = field.shape[-1]

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        cells = builder.load(_address(context, builder, args[0], field), align=1)
        if field.dtype == types.float32:
            return cells
        codes = builder.zext(cells, ir.VectorType(_I32, width))
        codes = builder.add(codes, _integers(width, _LOWEST_CODE))
        bits = builder.shl(codes, _integers(width, _DROPPED_BITS))
        return builder.bitcast(bits, ir.VectorType(_F32, width))

    return GridType(width)(field), emit


@primitive
def store(_: Any, field: Any, grid: Any) -> Any:
    """Write a grid to a record's array; into uint16, rounded and clamped."""
    width = grid.width
    if field.shape[-1] != width:
        return None

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        cells = args[1]
        if field.dtype != types.float32:
            bits = builder.bitcast(cells, ir.VectorType(_I32, width))
            bits = builder.add(bits, _integers(width, 1 << (_DROPPED_BITS - 1)))
            codes = builder.ashr(bits, _integers(width, _DROPPED_BITS))
            codes = builder.sub(codes, _integers(width, _LOWEST_CODE))
            for beyond, limit in (("<", _integers(width, 0)), (">", _integers(width, 0xFFFF))):
                codes = builder.select(builder.icmp_signed(beyond, codes, limit), limit, codes)
            cells = builder.trunc(codes, ir.VectorType(_I16, width))
        builder.store(cells, _address(context, builder, args[0], field), align=1)

    return types.void(field, grid), emit


@primitive
def total(_: Any, grid: Any) -> Any:
    """The sum of the cells, as float64."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        cells, width = args[0], grid.width
        while width > 1:
            low = _pick(builder, cells, cells, range(width // 2))
            high = _pick(builder, cells, cells, range(width // 2, width))
            cells, width = builder.fadd(low, high), width // 2
        return builder.fpext(builder.extract_element(cells, _I32(0)), ir.DoubleType())

    return types.float64(grid), emit


@primitive
def shifted(_: Any, grid: Any, cells: Any) -> Any:
    """Every cell moved up by a constant number of cells (down, if negative), with zeros let in."""
    if not isinstance(cells, types.IntegerLiteral):
        return None
    sources = [k - cells.literal_value for k in range(grid.width)]

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lanes = (k if 0 <= k < grid.width else grid.width for k in sources)
        return _pick(builder, args[0], ir.Constant(args[0].type, None), lanes)

    return grid(grid, cells), emit


@primitive
def paired(_: Any, grid: Any) -> Any:
    """A grid of half the width, each cell the sum of two neighbours."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        halves = (_pick(builder, args[0], args[0], range(k, grid.width, 2)) for k in (0, 1))
        return builder.fadd(*halves)

    return GridType(grid.width // 2)(grid), emit


@primitive
def halved(_: Any, grid: Any) -> Any:
    """A grid of twice the width, each cell split evenly in two. `paired` undoes it."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        half = builder.fmul(args[0], ir.Constant(args[0].type, [0.5] * grid.width))
        return _pick(builder, half, half, (k // 2 for k in range(2 * grid.width)))

    return GridType(2 * grid.width)(grid), emit


def _binary(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @primitive
    def apply(_: Any, left: Any, right: Any) -> Any:
        grid = left if isinstance(left, GridType) else right

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return operation(builder, *(_spread(context, builder, *p, grid.width) for p in pairs))

        return grid(types.unliteral(left), types.unliteral(right)), emit

    return apply


def _unary(name: str) -> Any:
    @primitive
    def apply(_: Any, grid: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            kind = ir.FunctionType(args[0].type, [args[0].type])
            symbol = f"llvm.{name}.v{grid.width}f32"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), args)

        return grid(grid), emit

    return apply


at_least = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
at_most = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
exp, log, sqrt = _unary("exp"), _unary("log"), _unary("sqrt")


def _define(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def result(_: Any) -> Any:
        return lambda left, right: next((g for g in (left, right) if isinstance(g, GridType)), None)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = signature.return_type.width
        pairs = zip(args, signature.args, strict=True)
        return getattr(builder, instruction)(*(_spread(context, builder, *p, width) for p in pairs))

    for operands in ((GridType, GridType), (GridType, types.Number), (types.Number, GridType)):
        lower_builtin(symbol, *operands)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
