"""Makes many messages at once: from columns, or from another kind with fields of the same names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import repeat
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import fields

T = TypeVar("T", bound=Struct)


def converted(sources: Sequence[Struct], kind: type[T], **columns: Iterable[Any]) -> Iterator[T]:
    """One `kind` for each source, made when it is asked for.

    A field comes from `columns` if it is named there, as at least one is, and else from the source.
    """
    by_name = kind.__struct_fields__[len(kind.__match_args__) :]  # These are seldom given.
    given = tuple(name for name in by_name if any(map(attrgetter(name), sources)))
    made: Iterator[T] = _converter(kind, tuple(columns), given)(sources, *columns.values())
    return made


@cache
def _converter(kind: Any, columns: tuple[str, ...], by_name: tuple[str, ...]) -> Callable[..., Any]:
    """A loop with each field spelled out takes a third of the time of a general one."""
    arguments = [name if name in columns else f"source.{name}" for name in kind.__match_args__]
    arguments += [f"{name}=source.{name}" for name in by_name]
    loop = f"(kind({', '.join(arguments)}) for source, {', '.join(columns)} in zip(*rows))"
    convert: Callable[..., Any] = eval(f"lambda *rows: {loop}", {"kind": kind})
    return convert


def from_columns(kind: type[T], **columns: Iterable[Any]) -> list[T]:
    """One `kind` for each row of the columns. Its other fields have their defaults."""
    return [*map(kind, *(columns.get(f.name, repeat(f.default)) for f in fields(kind)))]
