"""The text of a chosen option, of which a history keeps only a hash."""

from functools import cache
from itertools import combinations
from string import ascii_uppercase

from ctm_stream.model.responses import choice_key


@cache
def _usual_options() -> dict[int, str]:
    several = [
        gap.join(letters)
        for size in range(2, 7)
        for letters in combinations("ABCDEF", size)
        for gap in ("", ",", ", ", ";", "|")
    ]
    options = [*ascii_uppercase, *map(str, range(-100, 1001)), *several, "Yes", "No"]
    return {choice_key(option): option for option in options}


def option_name(key: int) -> str | None:
    """The option with this `choice_key`, if it is letters, a whole number, yes or no."""
    return _usual_options().get(key)
