"""Makes many messages at once: from columns, or from another kind with fields of the same names."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import repeat, starmap
from operator import add, attrgetter, itemgetter
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, fields

T = TypeVar("T", bound=Struct)


def converted(sources: Sequence[Struct], kind: type[T], **columns: Iterable[Any]) -> list[T]:
    """One `kind` for each source. The sources are of one type.

    A field comes from `columns` if it is named there, as at least one is, and else from the source.
    """
    if not sources:
        return []
    # Each source becomes a row, with the columns' values before its own, which is then reordered.
    names, wanted = [*columns, *sources[0].__struct_fields__], kind.__match_args__
    rows = map(add, zip(*columns.values(), strict=False), map(astuple, sources))
    made = [*starmap(kind, map(itemgetter(*map(names.index, wanted)), rows))]
    for name in kind.__struct_fields__[len(wanted) :]:  # Keyword-only, and seldom given.
        if any(column := [*map(attrgetter(name), sources)]):
            deque(map(setattr, made, repeat(name), column), 0)
    return made


def from_columns(kind: type[T], **columns: Iterable[Any]) -> list[T]:
    """One `kind` for each row of the columns. Its other fields have their defaults."""
    return [*map(kind, *(columns.get(f.name, repeat(f.default)) for f in fields(kind)))]
