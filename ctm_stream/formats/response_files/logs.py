"""Turns logs that are not tables into one: Open edX's, saved xAPI statements, and py-irt's."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from ctm_stream.formats.platforms import xapi
from ctm_stream.formats.tables.header import build_table
from ctm_stream.formats.tables.json_lines import as_column, decode_object, json_records
from ctm_stream.formats.tables.problems import FileError
from ctm_stream.formats.tables.table import Table, counted

_REQUIRED = ("learner", "item", "score")
_IN_A_STATEMENT = ("id", "time", "cohort", "sitting", "attempt", "choice", "hints", "seconds")
_SAMPLE_BYTES = 1 << 16
_EDX = re.compile(rb'(?=.*"event_type"\s*:)(?=.*"event_source"\s*:)(?=.*"event"\s*:)', re.DOTALL)
_XAPI = re.compile(rb'(?=.*"actor"\s*:\s*\{)(?=.*"verb"\s*:\s*\{)', re.DOTALL)
_PY_IRT = re.compile(rb'(?=.*"subject_id"\s*:)(?=.*"responses"\s*:\s*\{)', re.DOTALL)
_THREE_LINES = re.compile(rb"\d+[,\t ]*\n[\d,\t ]+\n[01,\t ]+\n(\d+[,\t ]*\n|$)")
_STATEMENT_LIST = re.compile(rb'\s*\{\s*("more"\s*:\s*"[^"]*"\s*,\s*)?"statements"\s*:')


class _StatementResult(msgspec.Struct):
    statements: msgspec.Raw


def read_log(source: str, data: bytes) -> Table | None:
    """A table with a row for each response, or None if `data` is no such log."""
    sample = data[:_SAMPLE_BYTES]
    if _THREE_LINES.match(sample):
        raise FileError(
            source,
            "this is the three-line format of knowledge-tracing code: a count, ids, and scores. "
            "It does not say whether the ids are items or skills. Write a row for each response, "
            "with the columns learner, item or skill, and score.",
        )
    if _EDX.match(sample):
        return _open_edx(source, data)
    if not sample.lstrip().startswith((b"{", b"[")):
        return None
    if b"purl.imsglobal.org/ctx/caliper" in sample:
        raise FileError(source, "these are Caliper events. Post them to the service's /caliper.")
    if _XAPI.match(sample):
        return _statements(source, data)
    return _py_irt(source, data) if _PY_IRT.match(sample) else None


def _table(
    source: str, unit: str, rows: Iterable[tuple[int, dict[str, Any]]], *notes: str
) -> Table:
    lines, records = list(zip(*rows, strict=True)) or ((), ())
    if not records:
        raise FileError(source, " ".join(["there is no marked answer in it.", *notes]))
    body = pl.DataFrame({name: as_column([row[name] for row in records]) for name in records[0]})
    body = body.select(each for each in body if each.count() or each.name in _REQUIRED)
    table = build_table(source, body.columns, body, pl.Series(lines), unit=unit)
    return replace(table, notes=notes, known=True)


def _open_edx(source: str, data: bytes) -> Table:
    """The server's `problem_check` events. A line may begin with the logger's own prefix."""
    rows, lines = [], data.splitlines()
    for number, line in enumerate(lines, 1):
        if b'"problem_check"' not in line:
            continue
        entry = decode_object(f"{source}, line {number}", line[line.find(b"{") :])
        event, context = entry.get("event"), entry.get("context")
        if entry.get("event_type") == "problem_check" and isinstance(event, dict):
            row = {
                "learner": entry.get("username"),
                "item": event.get("problem_id"),
                "score": event.get("grade"),
                "max_score": event.get("max_grade"),
                "attempt": event.get("attempts"),
                "time": entry.get("time"),
                "cohort": context.get("course_id") if isinstance(context, dict) else None,
            }
            rows.append((number, row))
    others = counted(sum(map(bool, lines)) - len(rows), "other event")
    return _table(
        source, "line", rows, "Recognised an Open edX tracking log.", f"Skipped {others}."
    )


def _statements(source: str, data: bytes) -> Table:
    """They are read as the gateway reads them, voids and regrades included."""
    if _STATEMENT_LIST.match(data):
        try:
            data = bytes(msgspec.json.decode(data, type=_StatementResult).statements)
        except (msgspec.DecodeError, RecursionError):
            raise FileError(source, "this is not one whole JSON object.") from None
    unit, records = json_records(source, data)
    numbered = {number: xapi.read_statement(text) for number, text in records}
    verdicts = list(numbered.values())
    xapi.tell_apart(verdicts, {})
    voided = {verdict.voids for verdict in verdicts}
    rows: dict[object, tuple[int, dict[str, Any]]] = {}
    # A regrade comes after its answer, wherever it stands: a store lists the newest first.
    for number, verdict in sorted(numbered.items(), key=lambda each: each[1].action == "regrade"):
        if verdict.action == "reject":
            raise FileError(f"{source}, {unit} {number}", f"{verdict.reason}.")
        response = verdict.response
        if response is None or response.id in voided:
            continue
        answer = response.learner, response.item, response.time
        if verdict.action == "regrade" and answer in rows:
            rows[answer][1]["score"] = response.score
            continue
        row = {name: getattr(response, name) for name in (*_REQUIRED, *_IN_A_STATEMENT)}
        rows[number if answer in rows else answer] = number, row
    others = counted(len(verdicts) - len(rows), "statement")
    skipped = [f"Skipped {others} with no answer of their own."] * (len(rows) < len(verdicts))
    in_order = sorted(rows.values(), key=lambda row: row[0])
    return _table(source, unit, in_order, "Recognised xAPI statements.", *skipped)


def _py_irt(source: str, data: bytes) -> Table:
    """A record for each learner, with a score for each item."""
    unit, records = json_records(source, data)
    rows = []
    for number, text in records:
        entry = decode_object(place := f"{source}, {unit} {number}", text)
        if not isinstance(scores := entry.get("responses"), dict):
            raise FileError(place, "`responses` must be an object of items and their scores.")
        learner = entry.get("subject_id")
        rows += [(number, {"learner": learner, "item": i, "score": s}) for i, s in scores.items()]
    return _table(source, unit, rows, "Recognised py-irt's responses.")
