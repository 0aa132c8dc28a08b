"""Paged lists that only grow at the end, so that reads never scan the store."""

from collections.abc import Sequence

from ctm_stream.pipeline.state import keys
from ctm_stream.pipeline.state.draft import Draft

PAGE = 128


def lengths(draft: Draft, names: Sequence[bytes]) -> list[int]:
    """Removed entries still count."""
    return draft.load([*map(keys.list_length, names)], int, int)


def _pages(draft: Draft, page_keys: Sequence[bytes]) -> list[list[str | None]]:
    return draft.load(page_keys, list[str | None], list)


def extend(draft: Draft, additions: dict[bytes, list[str]]) -> list[int]:
    """Adds entries to several lists, and returns the place of each list's first new one."""
    starts = lengths(draft, [*additions])
    last = [keys.list_page(at // PAGE, name) for name, at in zip(additions, starts, strict=True)]
    for (name, new), at, page in zip(additions.items(), starts, _pages(draft, last), strict=True):
        page.extend(new)
        pages = [page[first : first + PAGE] for first in range(0, len(page), PAGE)]
        draft.save([keys.list_page(at // PAGE + n, name) for n in range(len(pages))], pages)
        draft.save([keys.list_length(name)], [at + len(new)])
    return starts


def remove(draft: Draft, name: bytes, place: int) -> None:
    key = keys.list_page(place // PAGE, name)
    (page,) = _pages(draft, [key])
    page[place % PAGE] = None
    draft.save([key], [page])


def read(draft: Draft, name: bytes, start: int, count: int) -> list[str | None]:
    """Up to `count` entries from place `start`, with None for each removed one."""
    numbers = range(start // PAGE, (start + count - 1) // PAGE + 1)
    pages = _pages(draft, [keys.list_page(number, name) for number in numbers])
    return [entry for page in pages for entry in page][start % PAGE :][:count]
