"""Reads responses from the files that people have. docs/files.md describes them.

A known export is read by its description. Any other file is read by its headings, and only where
that has one meaning.
"""

import math
from dataclasses import replace
from itertools import chain
from typing import Any

from ctm_stream.errors import InputError
from ctm_stream.formats.frames import to_polars
from ctm_stream.formats.response_files import exports
from ctm_stream.formats.response_files.fields import find_fields, find_learner, named_columns
from ctm_stream.formats.response_files.keys import read_key
from ctm_stream.formats.response_files.logs import read_log
from ctm_stream.formats.response_files.long import read_long
from ctm_stream.formats.response_files.options import ReadOptions
from ctm_stream.formats.response_files.reading import IGNORED, LEFT_OUT, Reading, describe
from ctm_stream.formats.response_files.result import ResponseFile
from ctm_stream.formats.response_files.wide import read_export, read_wide
from ctm_stream.formats.tables.files import Source, Upload, read_table
from ctm_stream.formats.tables.problems import FileError
from ctm_stream.formats.untidy import is_summary
from ctm_stream.messages import headings
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.model.matrix import Frame, ResponsesLike, as_responses, has_headings
from ctm_stream.model.responses import Responses

__all__ = [
    "FileError",
    "ReadOptions",
    "ResponseFile",
    "Upload",
    "read_key",
    "read_responses",
    "to_responses",
]

_DEFAULTS = ReadOptions()
_USUAL = (
    *chain(*headings.FIELDS.values()),
    *headings.NAME,
    *headings.FIRST_NAME,
    *headings.LAST_NAME,
)


def read_responses(path: Source, options: ReadOptions = _DEFAULTS) -> ResponseFile:
    """The responses in a file, a data frame, or standard input for "-". There is at least one."""
    if hasattr(path, "columns"):
        path = to_polars(path)
    if options.max_score is not None and not 0 < options.max_score < math.inf:
        raise InputError(f"Full marks must be above 0, not {options.max_score:g}.")
    if len(options.learner or "") > MAX_TEXT:
        raise InputError(f"A learner has at most {MAX_TEXT:,} characters.")
    table = read_table(
        path,
        (*_USUAL, *exports.known_headings(), *options.columns.values()),
        sheet=options.sheet,
        encoding=options.encoding,
        max_bytes=options.max_bytes,
        read_log=read_log,
    )
    if not len(table):
        raise table.error("there are no responses under the header.")
    reading = Reading(table, options, list(table.notes), known=table.known)
    reading.uses = dict.fromkeys(map(reading.heading, options.ignore), IGNORED)
    file = _read(reading)
    columns = {heading: reading.uses.get(heading, LEFT_OUT) for heading in table.cells.columns}
    columns = {heading: LEFT_OUT if use == IGNORED else use for heading, use in columns.items()}
    return replace(file, columns=columns, notes=file.notes + describe(columns))


def to_responses(given: Frame | ResponsesLike) -> Responses:
    """A data frame is read as a file with its columns would be, and an array as a matrix."""
    data: Any = given
    return as_responses(read_responses(data) if has_headings(data) else data)


def _read(reading: Reading) -> ResponseFile:
    named = named_columns(reading)
    if export := exports.recognise(reading.table):
        exports.apply(export, reading, named)
    else:
        for field, columns in named.items():
            reading.take(field, *columns)
    reading.named |= named.keys()
    if export and export.questions:
        if learner := reading.fields.get("learner"):
            reading.skip(is_summary(reading.table, learner), "summary row")
        questions = export.questions.read(reading, export.replace.get("score"))
        find_learner(reading)
        return read_export(reading, questions, export.total_column(reading.table))
    find_learner(reading)
    options = reading.options
    if options.layout != "wide" or export:
        find_fields(reading, ["item"])
        if "item" in reading.fields or options.layout or options.skill_as_item:
            return read_long(reading)
    return read_wide(reading)
