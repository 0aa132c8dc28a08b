"""Asks the processor for a record before compiled code needs it. It changes no result."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from ctm_stream.numerics.simd import primitive

_LINE_BYTES = 64
_FOR_READING, _INTO_EVERY_LEVEL, _DATA = (ir.IntType(32)(flag) for flag in (0, 3, 1))


@primitive
def prefetch(_: Any, record: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        start, flags = builder.bitcast(args[0], cgutils.voidptr_t), [ir.IntType(32)] * 3
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *flags])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in (*range(0, record.size, _LINE_BYTES), record.size - 1):
            line = builder.gep(start, [cgutils.intp_t(offset)])
            builder.call(fetch, [line, _FOR_READING, _INTO_EVERY_LEVEL, _DATA])

    return types.void(record), emit
