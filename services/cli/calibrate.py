"""ctm-stream calibrate."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ctm_services.cli import console
from ctm_services.cli.options import CurriculumFile, ResponseSource, reads_responses

if TYPE_CHECKING:
    from ctm_stream.calibration.static.fit import Settings
    from ctm_stream.model.bank import Bank, ModelName


def _static_option(text: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="One-sitting fits", **more)


_Models = Literal["1p", "2p", "3p", "4p", "rasch", "1pl", "2pl", "3pl", "3plu", "4pl"]
_MODELS = "The CTM's 1p, 2p, 3p or 4p, or the logistic rasch, 1pl, 2pl, 3pl, 3plu or 4pl."
Model = Annotated[_Models, typer.Option(metavar="M", case_sensitive=False, help=_MODELS)]
BankOut = Annotated[Path, typer.Option(metavar="BANK", dir_okay=False, help="The bank to write.")]
PriorSet = Annotated[
    Literal["default", "none", "paper", "paper-simulation"],
    _static_option("default, none (maximum likelihood), paper or paper-simulation.", "SET"),
]
PriorChanges = Annotated[
    list[str] | None,
    _static_option("Change one, as in 'gamma=beta(7,25)'. May be repeated.", "NAME=DENSITY"),
]
Slope = Annotated[float | None, _static_option("The 1p model's α, where it is not 10.", "N")]
SharedUpper = Annotated[
    bool,
    typer.Option(
        "--shared-upper",
        help="One upper asymptote for all items.",
        rich_help_panel="One-sitting fits",
    ),
]


def settings_from(
    model: "ModelName", priors: str, prior: list[str] | None, **others: Any
) -> "Settings":
    from ctm_stream.calibration.static.fit import Settings
    from ctm_stream.calibration.static.priors import Priors

    usual = priors == "default" and not prior
    return Settings(
        priors=None if usual else Priors.named(priors, model).changed(prior or ()), **others
    )


def flagged(bank: "Bank") -> str:
    return console.counted(Counter(flag for item in bank.items for flag in item.flags))


def _load_fit() -> None:
    """What a fit must load before it starts, which another core can do while the file is read."""
    from ctm_stream.numerics.jit import start_runtime

    import_module("ctm_stream.calibration.fit")
    start_runtime()
    import_module("ctm_stream.calibration.static.errors")


@reads_responses
def calibrate(
    source: ResponseSource,
    out: BankOut,
    model: Annotated[
        _Models | None,
        typer.Option(
            metavar="M", case_sensitive=False, help=f"{_MODELS} By default the anchors', or 4p."
        ),
    ] = None,
    static: Annotated[
        bool, typer.Option("--static", help="One sitting, no learning. A wide matrix implies it.")
    ] = False,
    anchors: Annotated[
        Path | None,
        typer.Option(metavar="BANK", help="Hold this bank's items fixed, and add the new ones."),
    ] = None,
    curriculum: CurriculumFile = None,
    priors: PriorSet = "default",
    prior: PriorChanges = None,
    slope: Slope = None,
    shared_upper: SharedUpper = False,
) -> None:
    """Fit a bank of items to a file of responses."""
    began = time.monotonic()
    refuse_overwrite(out, source.path, curriculum)
    import_module("ctm_stream.formats.response_files")  # So that no two threads import one module.
    with ThreadPoolExecutor(1) as beside:
        beside.submit(_load_fit)
        file = source.read()

    from ctm_stream.calibration import fit
    from ctm_stream.formats.bank_file import load_bank, save_bank
    from ctm_stream.formats.curriculum_file import read_curriculum
    from ctm_stream.ingest.files import countable
    from ctm_stream.model.bank import REVERSED
    from ctm_stream.model.curriculum import NO_CURRICULUM

    course = read_curriculum(curriculum) if curriculum else NO_CURRICULUM
    held = load_bank(anchors) if anchors else None
    model = model or (held.model if held and held.items else "4p")
    settings = settings_from(model, priors, prior, slope=slope, shared_upper=shared_upper)
    static = static or file.wide
    responses = countable(file, time.time())
    with console.progress("Calibrating") as advance:
        bank = fit.calibrate(
            responses,
            model,
            static,
            anchors=held,
            settings=settings,
            curriculum=course,
            progress=advance,
        )
    save_bank(bank, out)

    facts: dict[str, object] = {
        "Model": f"{model}, {'one sitting' if static else 'with learning between answers'}",
        "Learners": len(responses.learners),
        "Responses": len(responses),
    }
    if bank.fit:
        facts["Method"] = bank.fit.method
        facts["Converged"] = (
            f"{'yes' if bank.fit.converged else 'NO'}, after {bank.fit.rounds} rounds"
        )
        facts["Log-likelihood"] = f"{bank.fit.log_likelihood:,.2f}"
    if graded := sum(bool(item.steps) for item in bank.items):
        facts["Items with ordered levels"] = graded
    if curriculum:
        facts["Prerequisite leak"] = f"{bank.prerequisite_leak:g}, where 1 is no evidence"
        facts["Prerequisites inform the start on"] = f"{len(bank.prerequisites.needs):,} skills"
    facts["Flags"] = flagged(bank)
    if backward := [item.id for item in bank.items if REVERSED in item.flags]:
        facts["Check the keys of"] = ", ".join(map(repr, backward[:10])) + " ..." * (
            len(backward) > 10
        )
    title = f"Calibrated {len(bank.items):,} items in {time.monotonic() - began:.1f} s"
    console.summary(title, facts | {"Bank": out})
    for note in file.notes:
        console.out.print(note)


def refuse_overwrite(out: Path, *inputs: Path | str | None) -> None:
    """A slip in --out must not cost the user their data."""
    from ctm_stream.errors import InputError

    for path in inputs:
        if path and out.exists() and Path(path).exists() and out.samefile(path):
            raise InputError(f"--out would overwrite the input {path}. Choose another name.")
