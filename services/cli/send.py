"""ctm-stream send."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.manage.remote import Key, Url, printable, show, when
from ctm_services.cli.options import ResponseSource, reads_responses
from ctm_stream.errors import InputError, NoServiceError
from ctm_stream.messages.limits import EARLIEST_DATE, MAX_TEXT

if TYPE_CHECKING:
    from ctm_stream.imports.outline import Outline
    from ctm_stream.imports.preview import Preview
    from ctm_stream.imports.records import Counts
    from ctm_stream.imports.sending import Imported

_COUNTS = {
    "counted": "  Counted",
    "retries": "  Retries",
    "repeats": "Already counted",
    "conflicts": "Conflicts",
    "accepted": "Accepted, to be scored",
    "voided": "Voided",
    "erased": "Of erased learners",
}


def _counts(counts: "Counts") -> dict[str, object]:
    rows = {"Scored": counts.counted + counts.retries}
    rows |= {title: getattr(counts, name) for name, title in _COUNTS.items()}
    if not counts.retries:
        del rows[_COUNTS["counted"]]
    return {title: count for title, count in rows.items() if count}


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return when(seconds) if seconds >= EARLIEST_DATE else f"{seconds:,.0f} s"


def _show_reading(sent: "Outline", read: "Preview", counts: dict[str, object]) -> None:
    facts = {"Learners": sent.learner_count, "Items": sent.item_count}
    console.summary(
        f"Read {sent.rows:,} responses, and sent none",
        facts | {"Mean score": f"{read.mean_score:.2f}"} | counts,
    )
    rows = [
        (r.learner, r.item, f"{r.score:.4g}", _time(r.time), ", ".join(r.skills), r.cohort or "")
        for r in read.first_rows
    ]
    show(("Learner", "Item", "Score", "Time", "Skills", "Cohort"), rows, "")


@reads_responses
def send(
    source: ResponseSource,
    url: Url = None,
    key: Key = None,
    cohort: Annotated[str | None, typer.Option(help="For rows that name no cohort.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the file would be read, and send nothing.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Count untimed rows even if they repeat an import.")
    ] = False,
    same_items: Annotated[
        bool, typer.Option("--same-items", help="Its q1, q2 and so on are earlier imports' items.")
    ] = False,
    rate: Annotated[float | None, typer.Option(min=0.01, help="Responses a second.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait until they are scored.")] = True,
    live: Annotated[
        bool, typer.Option("--live", help="Untimed rows are new, so their events may alert people.")
    ] = False,
) -> None:
    """Send a file to a running service, as an import. Sending it twice changes nothing.

    With CTM_KAFKA_BROKERS and CTM_REDIS_URL set, and no --url, it goes straight to Kafka.
    """
    import asyncio

    from ctm_services.sending import open_importer
    from ctm_stream.imports.outline import outline
    from ctm_stream.imports.preview import preview
    from ctm_stream.imports.sending import send_file

    if cohort is not None and not 0 < len(cohort) <= MAX_TEXT:
        raise InputError(f"--cohort must have from 1 to {MAX_TEXT:,} characters")
    file, began = source.read(), time.monotonic()
    name = "Standard input" if source.path == "-" else printable(Path(source.path).name)
    sent = outline(file, name, cohort, again=again, same_items=same_items)

    async def run() -> "Imported":
        async with open_importer(url, key) as importer:
            with console.progress("Sending") as advance:
                manner = {"dry_run": dry_run, "wait": wait, "live": live}
                return await send_file(importer, file, sent, rate=rate, progress=advance, **manner)

    try:
        record, events, notes = asyncio.run(run())
        counts = _counts(record.counts)
    except NoServiceError as error:
        if not dry_run:
            raise
        counts, notes = {}, [f"It was not compared with earlier imports. {error}"]
    if dry_run:
        _show_reading(sent, preview(file, cohort), counts)
    else:
        if record.counts.counted:
            counts["Events"] = console.counted(
                {k.removeprefix("ctm."): n for k, n in events.items()}
            )
        title = f"Sent {sent.rows:,} responses in {time.monotonic() - began:.1f} s"
        console.summary(title, counts | {"Import": record.id})
    for note in *file.notes, *notes:
        console.out.print(printable(note))
    if not dry_run and record.counts.conflicts:
        raise InputError(
            "Some rows have an id that has counted with another item or score. They are dead "
            "letters. To replace an earlier import, undo it and send this file again."
        )
