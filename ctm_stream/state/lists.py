"""Paged lists that only grow at the end, so that reads never scan the store."""

from collections.abc import Sequence

from ctm_stream.messages.tenants import beside, learner_in
from ctm_stream.state import keys
from ctm_stream.state.transaction import Transaction

PAGE = 128


def lengths(transaction: Transaction, names: Sequence[bytes]) -> list[int]:
    """Removed entries still count."""
    return transaction.load([*map(keys.list_length, names)], int, int)


def last_pages(transaction: Transaction, names: Sequence[bytes]) -> list[bytes]:
    """The key of the page that each list's next entry will go on."""
    pairs = zip(lengths(transaction, names), names, strict=True)
    return [keys.list_page(length // PAGE, name) for length, name in pairs]


def _pages(transaction: Transaction, page_keys: Sequence[bytes]) -> list[list[str | None]]:
    return transaction.load(page_keys, list[str | None], list)


def extend(transaction: Transaction, additions: dict[bytes, list[str]]) -> list[int]:
    """Adds entries to several lists, and returns the place of each list's first new one."""
    starts = lengths(transaction, [*additions])
    last = [keys.list_page(at // PAGE, name) for name, at in zip(additions, starts, strict=True)]
    for (name, new), at, page in zip(
        additions.items(), starts, _pages(transaction, last), strict=True
    ):
        page.extend(new)
        pages = [page[first : first + PAGE] for first in range(0, len(page), PAGE)]
        transaction.save([keys.list_page(at // PAGE + n, name) for n in range(len(pages))], pages)
        transaction.save([keys.list_length(name)], [at + len(new)])
    return starts


def add_learners(transaction: Transaction, joining: Sequence[tuple[bytes, bytes]]) -> list[int]:
    """Adds (full name, list) pairs, each to their own tenant's list, and returns their places."""
    additions: dict[bytes, list[str]] = {}
    spots = []
    for learner, name in joining:
        new = additions.setdefault(own := beside(learner, name), [])
        spots.append((own, len(new)))
        new.append(learner_in(learner))
    starts = dict(zip(additions, extend(transaction, additions), strict=True))
    return [starts[own] + at for own, at in spots]


def remove(transaction: Transaction, name: bytes, place: int) -> None:
    key = keys.list_page(place // PAGE, name)
    (page,) = _pages(transaction, [key])
    page[place % PAGE] = None
    transaction.save([key], [page])


def delete(transaction: Transaction, names: Sequence[bytes]) -> None:
    """Deletes whole lists."""
    for name, length in zip(names, lengths(transaction, names), strict=True):
        pages = (keys.list_page(number, name) for number in range(length // PAGE + 1))
        transaction.delete([keys.list_length(name), *pages])


def read(transaction: Transaction, name: bytes, start: int, count: int) -> list[str | None]:
    """Up to `count` entries from place `start`, with None for each removed one."""
    numbers = range(start // PAGE, (start + count - 1) // PAGE + 1)
    pages = _pages(transaction, [keys.list_page(number, name) for number in numbers])
    return [entry for page in pages for entry in page][start % PAGE :][:count]


def whole(transaction: Transaction, name: bytes) -> list[str]:
    """All the entries that have not been removed."""
    return [*filter(None, read(transaction, name, 0, lengths(transaction, [name])[0]))]
