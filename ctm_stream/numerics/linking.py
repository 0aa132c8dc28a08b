"""Makes numba generate machine code only for the functions that Python calls.

Left alone, numba optimises every function and generates its machine code, and then does both again
inside each caller. Most functions, its own among them, are steps that only other compiled code
calls. Here a step stays as LLVM's intermediate code until it is linked into an entry point, which
is optimised once, as a whole. This uses numba's private parts.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from numba.core.codegen import JITCodeLibrary

if TYPE_CHECKING:
    _Base: TypeAlias = Any
else:
    _Base = JITCodeLibrary

_COMPILED, _WRAPPER = "_ZN", "_ZN7cpython"
"""How the names begin of the functions that numba compiles, and of its wrappers for Python."""


class _Library(_Base):  # type: ignore[misc]
    """The code of one function, with all that it calls."""

    _is_step = False

    def finalize(self) -> None:
        names = [each.name for each in self._final_module.functions if not each.is_declaration]
        is_wrapped = any(name.startswith(_WRAPPER) for name in names)
        self._is_step = not is_wrapped and any(name.startswith(_COMPILED) for name in names)
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        """A first pass is needed only to drop reference counts, which would stop vectorising."""
        module.data_layout = self._codegen._data_layout
        if any(each.name == "NRT_incref" for each in module.functions):
            for function in module.functions:
                if not (function.is_declaration or function.name.startswith(_WRAPPER)):
                    passes, builder = self._codegen._function_pass_manager()
                    passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        if not self._is_step:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._is_step:
            self._finalized = True
        else:
            super()._finalize_final_module()


@contextmanager
def linking_late(codegen: Any) -> Iterator[None]:
    """What is compiled in here is linked as above. The caller must hold the compiler's lock."""
    if codegen._library_class is _Library:
        yield
        return

    def set_env(name: str, environment: object) -> None:
        if codegen._engine.get_global_value_address(name):  # A step has no address.
            type(codegen).set_env(codegen, name, environment)

    # The compiler makes millions of objects and keeps most, so collecting them gains nothing.
    collects = gc.isenabled()
    gc.disable()
    codegen._library_class, codegen.set_env = _Library, set_env
    try:
        yield
    finally:
        del codegen._library_class, codegen.set_env
        if collects:
            gc.enable()
