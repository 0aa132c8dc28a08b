"""ctm-stream simulate-tests and step-sizes."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ctm_services.cli import console

app = typer.Typer()
_PANEL = "Adaptive testing"

Out = Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N")]
Method = Literal[
    "variance", "information", "difficulty", "stratified", "blocked", "practice", "random"
]


@app.command(rich_help_panel=_PANEL)
def simulate_tests(
    bank: Annotated[Path, typer.Argument(metavar="BANK", help="A bank file.")],
    out: Out,
    learners: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N")] = 1000,
    skill: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default all items measure one trait.")
    ] = None,
    method: Annotated[Method | None, typer.Option(help="By default variance.")] = None,
    length: Annotated[
        int | None, typer.Option(metavar="N", help="The most items; by default 30.")
    ] = None,
    precision: Annotated[
        float | None, typer.Option(metavar="SD", help="Stop at this SD, on the bank's scale.")
    ] = None,
    decide: Annotated[
        bool, typer.Option("--decide", help="Stop at a decision on mastery.")
    ] = False,
    max_rate: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Cap each item's share of the tests.")
    ] = None,
    policy: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="JSON with any options of /v1/next; those above win."),
    ] = None,
    level: Annotated[
        float | None, typer.Option(metavar="X", help="Every learner's; by default from the prior.")
    ] = None,
    slips: Annotated[
        int, typer.Option(min=0, max=1000, metavar="N", help="Make the first answers wrong.")
    ] = 0,
    guesses: Annotated[
        int, typer.Option(min=0, max=1000, metavar="N", help="Make the first answers right.")
    ] = 0,
    seed: Seed = 0,
) -> None:
    """Try adaptive tests on a bank: bias, RMSE, length and exposure, with plots."""
    import msgspec

    from ctm_stream.adaptive import simulate
    from ctm_stream.adaptive.policy import Policy
    from ctm_stream.adaptive.tester import Tester
    from ctm_stream.errors import InputError
    from ctm_stream.formats.bank_file import load_bank
    from ctm_stream.formats.csv_out import write_csv
    from ctm_stream.formats.rules_file import load_settings
    from ctm_stream.reports import adaptive as report

    if slips and guesses:
        raise InputError("Give --slips or --guesses, not both: each sets the first answers.")
    rules = load_settings(policy, Policy) if policy else Policy()
    given = {"method": method, "length": length, "precision": precision, "max_rate": max_rate}
    options = {name: value for name, value in given.items() if value is not None}
    rules = msgspec.structs.replace(rules, **options, decide=decide or rules.decide)
    tester = Tester(load_bank(bank), rules, skill=skill, seed=seed)

    scale = "ability" if tester.bank.is_logistic else "mastery"
    out.mkdir(parents=True, exist_ok=True)
    with console.progress("Simulating") as advance:
        first = [0] * slips + [1] * guesses
        study = simulate.simulate_tests(
            tester, learners, level=level, first=first, seed=seed, progress=advance
        )
        write_csv(report.tests_table(study), out / "tests.csv", decimals=6)
        write_csv(report.levels_table(study), out / "levels.csv", decimals=6)
        write_csv(report.exposure_table(study), out / "exposure.csv", decimals=6)
        report.plot_study(study, scale, rules.max_rate, out / "plots.png")
    files = {"Results": f"plots.png, tests.csv, levels.csv and exposure.csv in {out}"}
    console.summary(f"Simulated {learners:,} tests of {scale}", report.facts(study) | files)
    if "capped" in study.reason:
        console.out.print("Capped tests ran out of items: a bank needs at least length / max_rate.")
    if skill is None and len(skills := tester.pools.skills) > 1:
        console.out.print(f"The {len(skills):,} skills were taken as one trait. --skill tests one.")


@app.command(rich_help_panel=_PANEL)
def step_sizes(
    out: Out,
    learners: Annotated[
        int, typer.Option(min=100, max=100_000, metavar="N", help="For each bias.")
    ] = 1000,
    seed: Seed = 0,
) -> None:
    """Reproduce the paper on asymptotes: its Figure 1, step sizes, and slips against guesses."""
    from ctm_stream.reports.adaptive_paper import compare_biases, compare_steps, figure_one

    out.mkdir(parents=True, exist_ok=True)
    with console.progress("Simulating") as advance:
        tables = {
            "Figure 1": figure_one(out / "relative-steps.png"),
            "Formulas against real ML steps, median relative error": compare_steps(
                out / "real-steps.png", learners // 25, seed, lambda share: advance(0.7 * share)
            ),
            "Bias after 15 items": compare_biases(
                out / "asymmetry.png", learners, seed, lambda share: advance(0.7 + 0.3 * share)
            ),
        }
    for title, frame in tables.items():
        table = console.table(*frame.columns)
        for row in frame.rows():
            table.add_row(*(f"{x:.3f}" if isinstance(x, float) else str(x) for x in row))
        console.out.print(title, style="bold")
        console.out.print(table, "")
    console.out.print(f"relative-steps.png, real-steps.png and asymmetry.png are in {out}")
