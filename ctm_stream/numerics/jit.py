"""How this package compiles code with numba, and when the cached machine code goes stale.

numba drops a function's cache only when the function's own file changes. But the machine code
also holds the functions and constants that the file imports, so here the cache is stamped with
every file of this package that the function's file imports, directly or not.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

_Function = TypeVar("_Function", bound=Callable[..., Any])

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
    options: dict[str, Any] = {"nogil": not brief, "error_model": "numpy"}
    if not allocates:
        options |= {"_nrt": False, "no_cfunc_wrapper": True}
    if reorders:
        options["fastmath"] = {"reassoc", "contract", "arcp", "nsz"}

    def decorate(function: _Function) -> _Function:
        dispatcher: Any = njit(**options)(function)
        dispatcher._cache = _Cache(function)
        return cast(_Function, dispatcher)

    return decorate


def inlined(function: _Function) -> _Function:
    """Compiles a step that only compiled code calls. It cannot allocate."""
    options: Any = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_Function, njit(forceinline=True, error_model="numpy", **options)(function))


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        stamp = _stamp(Path(function.__code__.co_filename))
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)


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
