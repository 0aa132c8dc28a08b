"""The options for reading a file of responses, as query parameters. docs/files.md lists them."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Query

from ctm_stream.formats.response_files.options import ReadOptions, pairs
from ctm_stream.formats.times import DateStyle
from ctm_stream.messages.limits import MAX_TEXT

MAX_UNPACKED_BYTES = 128 * 2**20


def _text(description: str) -> Any:
    return Query(description=description, min_length=1, max_length=MAX_TEXT)


def _many(description: str) -> Any:
    return Query(description=f"{description} May be repeated.")


def _read_options(
    column: Annotated[list[str] | None, _many("A field's column, as in `learner=Pupil`.")] = None,
    ignore: Annotated[list[str] | None, _many("A heading to leave out.")] = None,
    layout: Literal["long", "wide"] | None = None,
    max_score: Annotated[float | None, Query(gt=0, description="Full marks.")] = None,
    dates: DateStyle | None = None,
    timezone: Annotated[str, _text("The zone of times that give no offset.")] = "UTC",
    sheet: Annotated[str | None, _text("The workbook's sheet to read.")] = None,
    encoding: Annotated[str, _text("A text file's encoding.")] = "utf-8",
    no_answer: Annotated[list[str] | None, _many("A code for no answer.")] = None,
    # Never a path: the caller must not name a file on the server.
    answer_key: Annotated[list[str] | None, _many("An item's right option: `q1=B`.")] = None,
    marks: Annotated[list[str] | None, _many("A heading in doubt that holds marks.")] = None,
    negative_marks: Annotated[bool, Query(description="A mark below 0 is wrong.")] = False,
    learner: Annotated[str | None, _text("Whose log it is, if one learner's.")] = None,
    quiz: Annotated[str | None, _text("Goes before each item's id.")] = None,
    skill_as_item: Annotated[bool, Query(description="The log has skills and no items.")] = False,
    skill_separator: Annotated[str | None, _text("What joins several skills in a cell.")] = None,
) -> ReadOptions:
    return ReadOptions(
        columns=pairs(column or (), "FIELD=HEADING"),
        ignore=ignore or (),
        layout=layout,
        max_score=max_score,
        dates=dates,
        timezone=timezone,
        sheet=sheet,
        encoding=encoding,
        max_bytes=MAX_UNPACKED_BYTES,
        no_answer=no_answer or (),
        answer_key=pairs(answer_key, "ITEM=OPTION") if answer_key else None,
        marks=marks or (),
        negative_marks=negative_marks,
        learner=learner,
        quiz=quiz,
        skill_as_item=skill_as_item,
        skill_separator=skill_separator,
    )


FileOptions = Annotated[ReadOptions, Depends(_read_options)]
