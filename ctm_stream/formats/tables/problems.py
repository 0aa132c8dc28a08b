"""Why a file is refused, and which options would put it right.

The cause never spells an option, so a web page can show it beside controls of its own.
"""

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from ctm_stream.errors import InputError


class Fix(NamedTuple):
    """An option that gives the right result, if its condition holds."""

    when: str
    """The condition, such as "If it is a code for no answer"."""
    option: str
    """The option's name as a query parameter, such as `no_answer`."""
    value: str = ""
    """Its value, as far as that is known. A switch has neither this nor `ask`."""
    ask: str = ""
    """What the user must add to the value, such as HEADING."""

    def __str__(self) -> str:
        value = (shlex.quote(self.value) if self.value else "") + self.ask
        return f"{self.when}, add --{self.option.replace('_', '-')} {value}".rstrip() + "."


class FileError(InputError):
    """Its text is worded for the command line. Other interfaces use its parts.

    `headings` are the file's columns, if it was read that far, for a page to offer as choices.
    """

    def __init__(
        self, place: str, cause: str, fixes: Sequence[Fix] = (), headings: Sequence[str] = ()
    ) -> None:
        super().__init__(place, cause, fixes, headings)
        self.place, self.cause, self.fixes = place, cause, tuple(fixes)
        self.headings = list(headings)

    def __str__(self) -> str:
        return " ".join([f"{self.place}:", self.cause, *map(str, self.fixes)])

    def as_dict(self) -> dict[str, Any]:
        fixes = [fix._asdict() for fix in self.fixes]
        return {"place": self.place, "cause": self.cause, "fixes": fixes, "headings": self.headings}
