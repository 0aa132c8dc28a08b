"""Finds where free text may name a learner.

An erased learner is known only by a digest, so their id cannot be searched for. Instead, every
stretch of the text from the start of a word to the end of one is a candidate, to be looked up.
"""

import re
from collections.abc import Container, Iterator

ERASED = "[erased]"
_WORD = re.compile(r"[A-Za-z0-9]+|\S")
"""Any other character stands alone, since some scripts put no space between words."""
_MOST_WORDS = 40
"""In one id. A UUID has 9, and an xAPI account about 20."""


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    words = [word.span() for word in _WORD.finditer(text)]
    return (
        (start, end)
        for at, (start, _) in enumerate(words)
        for _, end in words[at : at + _MOST_WORDS]
    )


def _spellings(stretch: str) -> set[str]:
    """People capitalise an id that begins a sentence, and type others in lower case."""
    return {stretch, stretch.lower(), stretch.upper(), stretch.title()}


def candidates(text: str) -> set[str]:
    """All the ids that the text could be naming."""
    return {each for start, end in _stretches(text) for each in _spellings(text[start:end])}


def without(text: str, ids: Container[str]) -> str:
    """The text with `ERASED` in place of each mention of these ids."""
    parts, reached = [], 0
    for start, end in _stretches(text):
        if end > reached and any(each in ids for each in _spellings(text[start:end])):
            if start >= reached:
                parts += [text[reached:start], ERASED]
            reached = end
    return "".join([*parts, text[reached:]])
