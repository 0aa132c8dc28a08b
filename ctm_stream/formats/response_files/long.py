"""The long layout: a row for each response."""

import polars as pl

from ctm_stream.formats.response_files.fields import read_context
from ctm_stream.formats.response_files.options import ReadOptions
from ctm_stream.formats.response_files.result import ResponseFile, assemble
from ctm_stream.formats.response_files.scores import read_scores
from ctm_stream.formats.skill_lists import SEPARATOR, read_skills
from ctm_stream.formats.tables.table import Table, counted, listed, quoted, to_numbers
from ctm_stream.formats.untidy import is_summary
from ctm_stream.messages import headings
from ctm_stream.messages.headings import heading_key


def missing_column(table: Table, field: str) -> Exception:
    return table.error(
        f"there is no {field} column among {listed(table.cells.columns)}. Name it with "
        f"--column {field}=HEADING or, if each item has its own column, add --layout wide."
    )


def read_long(
    table: Table, fields: dict[str, str], options: ReadOptions, notes: list[str]
) -> ResponseFile:
    for field in ("learner", "item", "score"):
        if field not in fields:
            raise missing_column(table, field)
    if renamed := [f"{f} from {quoted(h)}" for f, h in fields.items() if not _own_name(f, h)]:
        notes.append(f"Took {', '.join(renamed)}.")
    table = _without_summaries(table, fields, notes)
    rows = {field: table.texts(fields[field], required=True) for field in ("learner", "item")}
    rows["score"] = _scores(table, fields, options)
    if "skills" in fields:
        rows["skills"] = _skills(table, fields["skills"], options)
    if "id" in fields:
        rows["id"] = table.texts(fields["id"])
        _check_ids(table, fields, pl.DataFrame(rows))
    frame = pl.DataFrame(rows | read_context(table, fields, options, notes))
    if blanks := frame["score"].null_count():
        notes.append(f"Skipped {counted(blanks, 'row')} with no answer.")
        frame = frame.drop_nulls("score")
    return assemble(frame, notes)


def _own_name(field: str, heading: str) -> bool:
    return heading_key(heading) in (heading_key(field), "skill", "correct")


def _without_summaries(table: Table, fields: dict[str, str], notes: list[str]) -> Table:
    unfinished = table.cells[fields["learner"]].is_null() | table.cells[fields["item"]].is_null()
    if not unfinished.any():
        return table
    summaries = unfinished & is_summary(table, fields["learner"])
    notes.append(f"Skipped {counted(int(summaries.sum()), 'summary row')}.")
    return table.filter(~summaries)


def _scores(table: Table, fields: dict[str, str], options: ReadOptions) -> pl.Series:
    heading = fields["score"]
    full_marks: pl.Series | float = options.max_score or 1.0
    is_verdict = heading_key(heading) in map(heading_key, headings.CORRECT)
    if (top := fields.get("max_score")) and not options.max_score and not is_verdict:
        marks, full_marks = to_numbers(table.cells[heading]), table.numbers(top)
        absent = marks.is_not_null() & (full_marks.fill_null(0) <= 0)
        table.refuse(absent, top, "must be full marks for the item, above 0.")
        if not {"max_score", "max-score"} & set(options.columns) and (marks <= 1).all():
            table.refuse(
                (marks > 0) & (full_marks > 1),
                heading,
                f"could be marks or a share of {quoted(top)}. For marks add "
                f"--column max_score={quoted(top)}; for shares add --max-score 1.",
            )
    scores = read_scores(table, heading, full_marks)
    # As over HTTP, each response may have either `score` or `correct`.
    if heading_key(heading) == "score" and scores.has_nulls():
        spare = table.without(fields.values())
        if verdict := spare.find("correct"):
            scores = scores.fill_null(read_scores(spare, verdict, 1.0))
    return scores


def _skills(table: Table, heading: str, options: ReadOptions) -> pl.Series:
    """As over HTTP, `skill` adds to `skills`."""
    single = table.without([heading]).find("skill") if heading_key(heading) == "skills" else None
    if single and not {"skill", "skills"} & set(options.columns):
        both = pl.concat_str(
            read_skills(table, heading), table.texts(single), separator=SEPARATOR, ignore_nulls=True
        )
        table = table.with_column(heading, pl.select(both).to_series())
    return read_skills(table, heading)


def _check_ids(table: Table, fields: dict[str, str], rows: pl.DataFrame) -> None:
    """Responses with one id count once, so a learner's id taken for theirs would lose answers."""
    learners = rows["learner"].n_unique()
    if learners == 1 or rows["id"].has_nulls() or rows["id"].n_unique() != learners:
        return
    if rows.n_unique(["learner", "id"]) == learners:
        table.refuse(
            rows.select(pl.col("item") != pl.col("item").first().over("learner")).to_series(),
            fields["id"],
            "is the same for all of a learner's responses, so only the first would count. Add "
            f"--ignore {quoted(fields['id'])}, or --column learner={quoted(fields['id'])}.",
        )
