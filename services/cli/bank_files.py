"""ctm-stream import-bank, export-bank and link."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ctm_services.cli import console
from ctm_services.cli.calibrate import BankOut, flagged, refuse_overwrite

BankIn = Annotated[Path, typer.Argument(metavar="BANK", help="A bank file.")]
CsvOut = Annotated[Path, typer.Option(metavar="CSV", dir_okay=False, help="The table to write.")]


def import_bank(
    table: Annotated[Path, typer.Argument(metavar="FILE", help="A table of item parameters.")],
    out: BankOut,
    scaling: Annotated[
        float, typer.Option(metavar="D", help="1.702 where slopes are on the normal-ogive metric.")
    ] = 1.0,
    half_range: Annotated[
        float, typer.Option(metavar="R", help="Abilities from −R to R are mastery from 0 to 1.")
    ] = 4.0,
    static: Annotated[bool, typer.Option("--static", help="Score with no learning.")] = False,
    graded: Annotated[
        bool, typer.Option("--graded", help="b1, b2, … are graded steps, not partial-credit ones.")
    ] = False,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="A workbook's sheet.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="A text file's.")] = "utf-8",
) -> None:
    """Make a bank from a table of parameters, such as mirt's, catR's or catsim's."""
    from ctm_stream.formats import bank_table
    from ctm_stream.formats.bank_file import save_bank

    refuse_overwrite(out, table)
    bank = bank_table.import_bank(
        table,
        scaling=scaling,
        half_range=half_range,
        static=static,
        graded=graded,
        sheet=sheet,
        encoding=encoding,
    )
    save_bank(bank, out)
    ids = f"{bank.items[0].id!r} to {bank.items[-1].id!r}"
    facts = {"Model": bank.model, "Ids": ids, "Flags": flagged(bank), "Bank": out}
    console.summary(f"Imported {len(bank.items):,} items", facts)


def export_bank(bank: BankIn, out: CsvOut) -> None:
    """Write a bank's items as CSV."""
    from ctm_stream.formats.bank_file import load_bank
    from ctm_stream.formats.bank_table import bank_table
    from ctm_stream.formats.csv_out import write_csv

    refuse_overwrite(out, bank)
    table = bank_table(load_bank(bank))
    write_csv(table, out)
    console.summary(f"Exported {table.height:,} items", {"Table": out})


def link(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The bank whose scale is kept.")],
    other: Annotated[Path, typer.Argument(metavar="OTHER", help="A bank that shares some items.")],
    out: BankOut,
    method: Annotated[
        Literal["haebara", "stocking-lord"],
        typer.Option(help="Match each shared item's curve, or their sum."),
    ] = "haebara",
) -> None:
    """Add another bank's items to a bank, on its scale."""
    from ctm_stream.formats.bank_file import load_bank, save_bank
    from ctm_stream.psychometrics import linking

    ours = load_bank(base)
    found = linking.link(ours, load_bank(other), method)
    save_bank(found.bank, out)
    scale = "ability" if ours.is_logistic else "logit mastery"
    console.summary(
        f"Added {len(found.bank.items) - len(ours.items):,} items",
        {
            "Shared items": len(found.gaps),
            "Link": f"{scale} here = {found.slope:.4f} × {scale} there {found.intercept:+.4f}",
            "Largest gap between shared curves": f"{max(found.gaps.values()):.3f}",
            "Drifted, and left out of the link": ", ".join(map(repr, found.drifted)) or "none",
            "Largest change to an added curve": f"{found.distortion:.3f}",
            "Bank": out,
        },
    )
