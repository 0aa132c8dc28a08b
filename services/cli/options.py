"""The argument and options of every command that reads a file of responses."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from ctm_stream.formats.response_files import ResponseFile

_PANEL = "Reading the file"
CurriculumFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Skills with their names, parents and prerequisites."),
]


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=_PANEL)


def _switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel=_PANEL)


@dataclass(frozen=True)
class ResponseSource:
    """A file of responses, and what the user said about it."""

    path: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="Responses as CSV, TSV, Excel, JSON Lines or Parquet; - for standard input.",
        ),
    ]
    column: Annotated[
        list[str] | None,
        _option("Name a field's column, as in learner=Pupil. May be repeated.", "FIELD=HEADING"),
    ] = None
    ignore: Annotated[
        list[str] | None, _option("Leave a column out. May be repeated.", "HEADING")
    ] = None
    layout: Annotated[
        Literal["long", "wide"] | None,
        _option("A row for each response (long), or a column for each item (wide)."),
    ] = None
    max_score: Annotated[float | None, _option("Full marks, where they are not 1.", "N")] = None
    dates: Annotated[
        Literal["dmy", "mdy", "ymd", "serial", "seconds"] | None,
        _option("dmy, mdy or ymd for 03/04/25; serial (days) or seconds for 45720.", "STYLE"),
    ] = None
    timezone: Annotated[str, _option("The zone of times that name none.", "ZONE")] = "UTC"
    sheet: Annotated[str | None, _option("The workbook's sheet to read.", "NAME")] = None
    encoding: Annotated[str, _option("A text file's encoding, such as cp1252.", "NAME")] = "utf-8"
    no_answer: Annotated[
        list[str] | None, _option("A code for no answer, such as -1. May be repeated.", "CODE")
    ] = None
    answer_key: Annotated[
        str | None, _option("Mark raw answers: a file of items and their right options.", "FILE")
    ] = None
    marks: Annotated[
        list[str] | None,
        _option("A column in doubt holds an item's marks; * for all. May be repeated.", "HEADING"),
    ] = None
    negative_marks: Annotated[bool, _switch("--negative-marks", "A mark below 0 is wrong.")] = False
    learner: Annotated[str | None, _option("Whose log it is, if one learner's.", "NAME")] = None
    quiz: Annotated[
        str | None, _option("Put this before each item, to keep two quizzes apart.", "NAME")
    ] = None
    skill_as_item: Annotated[
        bool, _switch("--skill-as-item", "The log has skills and no items.")
    ] = False
    skill_separator: Annotated[
        str | None, _option("What joins several skills in a cell, besides ~~.", "TEXT")
    ] = None

    def read(self) -> "ResponseFile":
        from ctm_stream.formats.response_files import ReadOptions, read_responses
        from ctm_stream.formats.response_files.options import pairs

        given = {name: value for name, value in asdict(self).items() if value is not None}
        path, columns = given.pop("path"), pairs(given.pop("column", ()), "FIELD=HEADING")
        return read_responses(path, ReadOptions(columns=columns, **given))


def reads_responses(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a ResponseSource in place of the command's first parameter."""
    shared = inspect.signature(ResponseSource).parameters
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared.values(), *own)]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        source = ResponseSource(**{name: values.pop(name) for name in shared})
        command(source, **values)

    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
