"""ctm-stream abilities, score-table, options and dif: a bank and responses in, a table out."""

import math
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ctm_services.cli import console
from ctm_services.cli.bank_files import BankIn, CsvOut
from ctm_services.cli.calibrate import refuse_overwrite
from ctm_services.cli.options import ResponseSource, reads_responses

if TYPE_CHECKING:
    import polars as pl

    from ctm_stream.formats.response_files import ResponseFile
    from ctm_stream.psychometrics.sitting import Sitting

BankOption = Annotated[Path, typer.Option(metavar="FILE", help="The items' bank.")]
Cut = Annotated[
    float | None, typer.Option(metavar="MASTERY", help="The mastery needed to pass, such as 0.7.")
]
_MOST_SHOWN = 12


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
    cut: Cut = None,
) -> None:
    """Estimate each learner's ability at each sitting, with errors, person fit and reliability."""
    from ctm_stream.formats.csv_out import write_csv
    from ctm_stream.psychometrics.reliability import reliability
    from ctm_stream.reports.tables import abilities_table

    file, sitting = _sitting(source, bank, out)
    with console.progress("Estimating"):
        table = abilities_table(sitting, method, cut)
        reliable = reliability(sitting)
    write_csv(table, out, decimals=6)
    facts: dict[str, object] = {
        "Flags": console.counted(Counter(table["flag"].drop_nulls())),
        "Unusual patterns": int(table["unusual"].sum()),
    }
    for each in reliable[:_MOST_SHOWN]:
        where = ", ".join(filter(None, (each.skill, each.sitting))) if len(reliable) > 1 else ""
        alpha = "" if math.isnan(each.alpha) else f" (Cronbach's α {each.alpha:.2f})"
        facts[f"Reliability, {where}" if where else "Reliability"] = (
            f"{each.reliability:.2f}{alpha}"
        )
    if cut is not None:
        facts |= _decisions(table, cut)
    title = f"Estimated {len(file.responses.learners):,} learners by {method.upper()}"
    _finish(title, facts | {"Table": out}, file, sitting)


def _decisions(table: "pl.DataFrame", cut: float) -> dict[str, str]:
    """Who is likely to pass, for each skill and sitting. A figure for all would describe none."""
    from ctm_stream.psychometrics.decisions import classification

    keys = [key for key in ("skill", "sitting") if key in table.columns]
    parts = table.filter(table["answers"] > 0).partition_by(keys, as_dict=True)
    facts = {}
    for names, rows in [*parts.items()][:_MOST_SHOWN]:
        where = "".join(f", {name}" for name in names if name and len(parts) > 1)
        passed, accuracy, consistency = classification(rows["chance_to_pass"].to_numpy())
        facts[f"Likely to be at {cut:g} or above{where}"] = f"{passed:.0%}"
        facts[f"Classification accuracy{where}"] = f"{accuracy:.2f} (consistency {consistency:.2f})"
    return facts


def score_table(bank: BankIn, out: CsvOut, cut: Cut = None) -> None:
    """Write a table from raw score to mastery, for each skill of a bank."""
    from ctm_stream.formats.bank_file import load_bank
    from ctm_stream.formats.csv_out import write_csv
    from ctm_stream.reports.tables import raw_score_table

    refuse_overwrite(out, bank)
    table, facts = raw_score_table(load_bank(bank), cut), {}
    write_csv(table, out, decimals=6)
    if cut is not None:
        lowest = table.filter(table["chance_to_pass"] >= 0.5).unique("skill", keep="first")
        marks = {row["skill"]: f"{row['raw']} of {row['out_of']}" for row in lowest.to_dicts()}
        for skill in table["skill"].unique(maintain_order=True)[:_MOST_SHOWN]:
            facts[f"Pass mark, {skill}"] = marks.get(
                skill, "none: even full marks leave it unlikely"
            )
    console.summary(f"Tabled {table.height:,} raw scores", {**facts, "Table": out})


@reads_responses
def options(source: ResponseSource, bank: BankOption, out: CsvOut) -> None:
    """Count who chose each option, and find the likely key of a miskeyed item."""
    from ctm_stream.formats.csv_out import write_csv
    from ctm_stream.reports.options import Options

    file, sitting = _sitting(source, bank, out)
    found = Options.of(sitting, file)
    write_csv(found.table, out, decimals=6)
    facts = {"Likely keys": likely_keys(found.likely_keys), "Table": out}
    _finish(f"Counted {found.table.height:,} options", facts, file, sitting)


def likely_keys(keys: dict[str, str]) -> str:
    return ", ".join(f"{option!r} for {item!r}" for item, option in keys.items()) or "as given"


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
