"""Reads responses from the files that people have. docs/files.md describes them."""

import math
from itertools import chain
from pathlib import Path

from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import platforms
from ctm_stream.formats.response_files.fields import find_fields, named_fields, named_heading
from ctm_stream.formats.response_files.long import read_long
from ctm_stream.formats.response_files.options import ReadOptions
from ctm_stream.formats.response_files.result import ResponseFile
from ctm_stream.formats.response_files.wide import read_wide
from ctm_stream.formats.tables.files import read_table
from ctm_stream.messages import headings

__all__ = ["ReadOptions", "ResponseFile", "read_responses"]

_DEFAULTS = ReadOptions()
_USUAL = (*chain(*headings.FIELDS.values()), *headings.NAME, *platforms.HEADINGS)


def read_responses(path: Path | str, options: ReadOptions = _DEFAULTS) -> ResponseFile:
    """The responses in a file, or on standard input for "-". There is at least one."""
    if options.max_score is not None and not 0 < options.max_score < math.inf:
        raise InputError(f"--max-score must be above 0, not {options.max_score:g}.")
    expected = (*_USUAL, *options.columns.values())
    table = read_table(
        path, expected, sheet=options.sheet, encoding=options.encoding, max_bytes=options.max_bytes
    )
    table = table.without([named_heading(table, name) for name in options.ignore])
    if not len(table):
        raise table.error("there are no responses under the header.")
    notes = list(table.notes)
    known = named_fields(table, options)
    if export := platforms.recognise(table):
        notes.append(f"Recognised {export.name}.")
        table = export.table
        known = {field: heading for field, heading in export.fields.items() if heading} | known
    fields = find_fields(table, known)
    layout = options.layout or ("long" if "item" in fields else "wide")
    found = (read_long if layout == "long" else read_wide)(table, fields, options, notes)
    if not len(found.responses):
        raise table.error("there are no responses: every score is blank.")
    return found
