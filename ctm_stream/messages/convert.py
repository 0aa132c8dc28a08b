"""Makes many messages at once: from columns, or from another kind with fields of the same names."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import fields

T = TypeVar("T", bound=Struct)


def converted(sources: Sequence[Struct], kind: type[T], **columns: Iterable[Any]) -> list[T]:
    """One `kind` for each source. A field comes from `columns` if named there, else from it."""
    values = [
        columns[name] if name in columns else map(attrgetter(name), sources)
        for name in kind.__match_args__
    ]
    made = [*map(kind, *values)]
    for name in kind.__struct_fields__[len(values) :]:  # Keyword-only, and seldom given.
        if any(column := [*map(attrgetter(name), sources)]):
            deque(map(setattr, made, repeat(name), column), 0)
    return made


def from_columns(kind: type[T], **columns: Iterable[Any]) -> list[T]:
    """One `kind` for each row of the columns. Its other fields have their defaults."""
    return [*map(kind, *(columns.get(f.name, repeat(f.default)) for f in fields(kind)))]
