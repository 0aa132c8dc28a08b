"""ctm-stream report."""

import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.calibrate import refuse_overwrite
from ctm_services.cli.options import ResponseSource, reads_responses


@reads_responses
def report(
    source: ResponseSource,
    bank: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A bank to use, in place of calibrating.")
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="HTML", dir_okay=False, help="The page to write.")
    ] = Path("report.html"),
    curves: Annotated[int, typer.Option(min=0, metavar="N", help="The most items to plot.")] = 200,
) -> None:
    """Write a page on a bank and its responses, with the items to check first."""
    from ctm_stream.formats.bank_file import load_bank
    from ctm_stream.ingest.files import countable
    from ctm_stream.reports.bank_report import bank_report
    from ctm_stream.reports.tables import cohorts_of

    refuse_overwrite(out, source.path, bank)
    items, file = load_bank(bank) if bank else None, source.read()
    responses = countable(file, time.time())
    if items is None:
        from ctm_stream.calibration.fit import calibrate

        with console.progress("Calibrating") as advance:
            items = calibrate(responses, static=file.wide, progress=advance)
    with console.progress("Drawing") as advance:
        page = bank_report(
            items,
            responses,
            title=f"Items of {Path(source.path).name}" if source.path != "-" else "Bank report",
            cohorts=cohorts_of(file),
            one_sitting=file.wide,
            most_curves=curves,
            progress=advance,
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page.html, encoding="utf-8")
    facts = {"Flags": console.counted(Counter(page.flags)), "Page": out}
    console.summary(f"Reported on {len(items.items):,} items", facts)
    for note in file.notes:
        console.out.print(note)
