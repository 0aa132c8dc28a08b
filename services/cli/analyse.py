"""ctm-stream abilities and dif: a bank and one sitting's responses in, a table out."""

import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ctm_services.cli import console
from ctm_services.cli.bank_files import CsvOut
from ctm_services.cli.calibrate import refuse_overwrite
from ctm_services.cli.options import ResponseSource, reads_responses

if TYPE_CHECKING:
    from ctm_stream.formats.response_files import ResponseFile
    from ctm_stream.psychometrics.sitting import Sitting

BankOption = Annotated[Path, typer.Option(metavar="FILE", help="The items' bank.")]


def _sitting(source: ResponseSource, bank: Path, out: Path) -> tuple["ResponseFile", "Sitting"]:
    from ctm_stream.formats.bank_file import load_bank
    from ctm_stream.ingest.files import countable
    from ctm_stream.psychometrics.sitting import Sitting

    refuse_overwrite(out, source.path, bank)
    items, file = load_bank(bank), source.read()
    return file, Sitting.of(items, countable(file, time.time()))


def _finish(title: str, facts: dict[str, object], file: "ResponseFile", sitting: "Sitting") -> None:
    if unknown := sitting.unknown_items:
        facts = {"Items not in the bank, left out": len(unknown), **facts}
    console.summary(title, facts)
    for note in file.notes:
        console.out.print(note)


@reads_responses
def abilities(
    source: ResponseSource,
    bank: BankOption,
    out: CsvOut,
    method: Annotated[
        Literal["eap", "map", "ml", "wle"],
        typer.Option(case_sensitive=False, help="Posterior mean or mode, ML, or Warm's estimator."),
    ] = "eap",
) -> None:
    """Estimate each learner's ability from one sitting, with errors and person fit."""
    from ctm_stream.formats.csv_out import write_csv
    from ctm_stream.reports.tables import abilities_table

    file, sitting = _sitting(source, bank, out)
    with console.progress("Estimating"):
        table = abilities_table(sitting, file.responses.learners, method)
    write_csv(table, out, decimals=6)
    facts: dict[str, object] = {
        "Flags": console.counted(Counter(table["flag"].drop_nulls())),
        "Unusual patterns": int(table["unusual"].sum()),
        "Table": out,
    }
    learners = len(file.responses.learners)
    _finish(f"Estimated {learners:,} learners by {method.upper()}", facts, file, sitting)


@reads_responses
def dif(
    source: ResponseSource,
    bank: BankOption,
    out: CsvOut,
    reference: Annotated[
        str | None, typer.Option(metavar="COHORT", help="To compare with; by default the largest.")
    ] = None,
) -> None:
    """Find items that are harder for one cohort than another at the same mastery."""
    from ctm_stream.formats.csv_out import write_csv
    from ctm_stream.psychometrics import dif as analysis
    from ctm_stream.reports.tables import cohorts_of, dif_table

    file, sitting = _sitting(source, bank, out)
    with console.progress("Comparing cohorts"):
        found = analysis.dif(sitting, cohorts_of(file), reference)
    table = dif_table(sitting.bank, found)
    write_csv(table, out, decimals=6)
    facts: dict[str, object] = {
        f"Cohort {each.cohort!r} against {each.reference!r}": f"{each.flagged.sum()} flagged"
        for each in found
    }
    title = f"Made {table.height:,} comparisons of an item between cohorts"
    _finish(title, facts | {"Table": out}, file, sitting)
