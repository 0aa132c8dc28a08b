"""How this package compiles code with numba, and when the cached machine code goes stale.

numba drops a function's cache only when the function's own file changes. But the machine code
also holds the functions and constants that the file imports, so here the cache is stamped with
every file of this package that the function's file imports, directly or not.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba.core import types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime import rtsys

from ctm_stream.numerics.linking import linking_late

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^ *from ctm_stream\.?([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def compiled(
    *, allocates: bool = True, reorders: bool = False, brief: bool = False
) -> Callable[[_Function], _Function]:
    """Compiles a function that Python calls, on first use, and caches it on disk.

    allocates: if False it only writes into the arrays that it is given, and counts no references.
    reorders: arithmetic may be reordered, which is quicker but makes the last digits vary by CPU.
    brief: it keeps the interpreter's lock, since getting the lock back would take longer.
    """
    options: dict[str, Any] = {"nogil": not brief}
    if not allocates:
        options["_nrt"] = False
    if reorders:
        options["fastmath"] = {"reassoc", "contract", "arcp", "nsz"}

    def decorate(function: _Function) -> _Function:
        return cast(_Function, _EntryPoint(function, options))

    return decorate


def inlined(function: _Function) -> _Function:
    """Compiles a step that only compiled code calls. It cannot allocate."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(_Function, _Step(function, options))


class _Step(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """numba would compile it again for each constant that a caller passes."""
        return super().get_call_template([*map(types.unliteral, args)], kws)


class _EntryPoint(_Step):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, options)
        self._cache: Any = _Cache(function)
        self._as_step = _Step(function, options | {"no_cpython_wrapper": True})

    @property
    def _numba_type_(self) -> Any:
        """Compiled code calls it as a step, which needs no machine code of its own."""
        return self._as_step._numba_type_

    def compile(self, signature: Any) -> Any:
        codegen = cast(Any, self.targetctx).codegen()
        with global_compiler_lock, linking_late(codegen), self._cache.turn:
            entry_point = super().compile(signature)
            for result in self.overloads.values():  # Its steps raise their errors through these.
                for environment in result._find_referenced_environments():
                    codegen.set_env(environment.env_name, environment)
        return entry_point


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        stamp = _stamp(Path(function.__code__.co_filename))
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)
        self.turn = ExitStack()
        """Held from finding that the function must be compiled until that is done."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """If another process is compiling the function, this one waits and takes the result."""
        if (found := self._load(signature, context)) is not None:
            return found
        with suppress(ImportError, OSError):  # The lock only saves work, and Windows has none.
            import fcntl

            lock = Path(self.cache_path, f"{self._impl.filename_base}.lock")
            fcntl.flock(self.turn.enter_context(lock.open("ab")), fcntl.LOCK_EX)
        return self._load(signature, context)

    def _load(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, which takes a third of a second."""
        start_runtime()
        cache: Any = self
        return cache._load_overload(signature, context)


def start_runtime() -> None:
    """Readies all that cached code needs of numba, as long as none of it hashes text."""
    rtsys.initialize(cpu_target.target_context)


@cache
def _stamp(file: Path) -> str:
    """A digest of the file and of all that it imports from this package."""
    digests: dict[Path, bytes] = {}
    waiting = [file]
    while waiting:
        if (next_file := waiting.pop()) not in digests:
            digests[next_file], imported = _read(next_file)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


@cache
def _read(file: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the files that it imports. An imported name may be a module too."""
    source, candidates = file.read_bytes(), []
    for module, names in _IMPORT.findall(source):
        place = _PACKAGE.joinpath(*module.decode().split("."))
        if (plain := place.with_suffix(".py")).is_file():
            candidates.append(plain)
        else:
            inside = ["__init__", *re.findall(r"\w+", names.decode())]
            candidates += [place / f"{name}.py" for name in inside]
    return hashlib.sha256(source).digest(), [each for each in candidates if each.is_file()]
