"""ctm-stream sample and reproduce."""

import time
from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.calibrate import (
    Model,
    PriorChanges,
    PriorSet,
    SharedUpper,
    Slope,
    flagged,
    refuse_overwrite,
    settings_from,
)
from ctm_services.cli.options import ResponseSource, reads_responses


@reads_responses
def sample(
    source: ResponseSource,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write.")],
    model: Model = "3p",
    chains: Annotated[int, typer.Option(min=2, max=64, metavar="N")] = 4,
    draws: Annotated[int, typer.Option(min=20, metavar="N", help="Kept from each chain.")] = 2000,
    tune: Annotated[int, typer.Option(min=20, metavar="N", help="Warm-up draws.")] = 600,
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
    priors: PriorSet = "default",
    prior: PriorChanges = None,
    slope: Slope = None,
    shared_upper: SharedUpper = False,
) -> None:
    """Fit one sitting by MCMC: a bank, summaries, trace plots and an ArviZ file."""
    from ctm_stream.calibration.mcmc import sample as mcmc
    from ctm_stream.formats.bank_file import save_bank
    from ctm_stream.formats.csv_out import write_csv
    from ctm_stream.ingest.files import countable
    from ctm_stream.reports.posterior_report import learners_table, parameters_table, trace_page

    began = time.monotonic()
    for name in ("items.csv", "learners.csv"):
        refuse_overwrite(out / name, source.path)
    settings = settings_from(model, priors, prior, slope=slope, shared_upper=shared_upper)
    responses = countable(source.read(), time.time())
    out.mkdir(parents=True, exist_ok=True)
    with console.progress("Sampling") as advance:
        lengths = {"chains": chains, "draws": draws, "tune": tune, "seed": seed}
        posterior = mcmc.sample(responses, model, settings, **lengths, progress=advance)
    table = parameters_table(posterior)
    save_bank(posterior.bank, out / "bank.json")
    write_csv(table, out / "items.csv", decimals=6)
    write_csv(learners_table(posterior, responses.learners), out / "learners.csv", decimals=6)
    page = trace_page(posterior, f"Posterior of {Path(source.path).name}")
    (out / "traces.html").write_text(page, encoding="utf-8")
    posterior.to_arviz().to_netcdf(str(out / "posterior.nc"), engine="h5netcdf")

    converged = posterior.bank.fit and posterior.bank.fit.converged
    r_hat, size = table["r_hat"].to_numpy().max(), table["ess_bulk"].to_numpy().min()
    console.summary(
        f"Sampled {table.height:,} parameters in {time.monotonic() - began:.1f} s",
        {
            "Converged": "yes" if converged else "NO: take more draws, or use firmer priors",
            "Largest R-hat": f"{r_hat:.3f}",
            "Least effective size": f"{size:,.0f} of {chains * draws:,} draws",
            "Divergent draws": posterior.divergent,
            "Flags": flagged(posterior.bank),
            "Results": f"bank.json, items.csv, learners.csv, traces.html and posterior.nc in {out}",
        },
    )


def reproduce(
    reference: Annotated[
        Path,
        typer.Option(metavar="DIR", help="The values from JAGS and mirt, kept with the tests."),
    ] = Path("tests/psychometrics/reference"),
) -> None:
    """Reproduce the papers' tables, and check against JAGS and mirt. Fails if any check does."""
    from ctm_stream.reports.papers.checks import all_checks

    with console.progress("Reproducing") as advance:
        sections = all_checks(reference, advance)
    for title, checks in sections.items():
        table = console.table("", "Ours", "Published", "Target", "")
        for check in checks:
            verdict = {True: "ok", False: "FAILED", None: ""}[check.passed]
            table.add_row(check.name, check.ours, check.published, check.target, verdict)
        console.out.print(f"\n{title}", style="bold")
        console.out.print(table)
    verdicts = [check.passed for checks in sections.values() for check in checks]
    console.out.print(
        f"\n{verdicts.count(True)} checks passed, and {verdicts.count(False)} failed."
    )
    raise typer.Exit(int(False in verdicts))
