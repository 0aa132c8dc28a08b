"""ctm-stream simulate."""

from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.calibrate import Model


def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write.")],
    learners: Annotated[int, typer.Option(min=1, max=10_000_000, metavar="N")] = 200,
    items: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N")] = 40,
    skills: Annotated[int, typer.Option(min=1, max=10_000, metavar="N")] = 1,
    answers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Per learner; by default one an item.")
    ] = None,
    growth: Annotated[
        float,
        typer.Option(
            min=0, max=1, metavar="SHARE", help="Of the gap to full mastery; 0 is steady."
        ),
    ] = 0.0,
    model: Model = "4p",
    bank: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this bank, in place of making one.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
) -> None:
    """Make up a bank and learners: writes responses.csv, bank.json and truth.csv."""
    import msgspec

    from ctm_stream.formats.bank_file import load_bank, save_bank
    from ctm_stream.formats.csv_out import write_csv
    from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
    from ctm_stream.reports.tables import responses_table, truth_table

    if bank:
        truth = load_bank(bank)
    else:
        truth = simulate_bank(items, model, skills=skills, seed=seed)
        truth = msgspec.structs.replace(truth, static=growth == 0)
    with console.progress("Simulating") as advance:
        made = simulate_responses(truth, learners, answers=answers, growth=growth, seed=seed)
        advance(0.7)
        out.mkdir(parents=True, exist_ok=True)
        write_csv(responses_table(made.responses), out / "responses.csv")
        write_csv(truth_table(made), out / "truth.csv", decimals=6)
        save_bank(truth, out / "bank.json")
    console.summary(
        f"Simulated {len(made.responses):,} responses",
        {
            "Learners": learners,
            "Items": len(truth.items),
            "Skills": len(made.skills),
            "Mean mastery": f"{made.start.mean():.2f} at first, {made.end.mean():.2f} at last",
            "Right answers": f"{made.responses.score.mean():.0%}",
            "Results": f"responses.csv, bank.json and truth.csv in {out}",
        },
    )
