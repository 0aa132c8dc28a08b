"""ctm-stream report."""

import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.analyse import likely_keys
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
    from ctm_stream.psychometrics.sitting import Sitting
    from ctm_stream.reports.bank_report import bank_report
    from ctm_stream.reports.options import Options
    from ctm_stream.reports.tables import cohorts_of

    refuse_overwrite(out, source.path, bank)
    items, file = load_bank(bank) if bank else None, source.read()
    responses = countable(file, time.time())
    if items is None:
        from ctm_stream.calibration.fit import calibrate

        with console.progress("Calibrating") as advance:
            items = calibrate(responses, static=file.wide, progress=advance)
    with console.progress("Drawing") as advance:
        has_choices = file.choice.null_count() < len(file.choice)
        options = Options.of(Sitting.of(items, responses), file) if has_choices else None
        page = bank_report(
            items,
            responses,
            title=f"Items of {Path(source.path).name}" if source.path != "-" else "Bank report",
            cohorts=cohorts_of(file),
            one_sitting=file.wide,
            options=options,
            most_curves=curves,
            progress=advance,
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page.html, encoding="utf-8")
    facts: dict[str, object] = {"Flags": console.counted(Counter(page.flags))}
    if options:
        facts["Likely keys"] = likely_keys(options.likely_keys)
    facts["Page"] = out
    console.summary(f"Reported on {len(items.items):,} items", facts)
    for note in file.notes:
        console.out.print(note)
