"""The command line. Commands import the heavy libraries when they run, to keep --help quick."""

import gc
import os

import typer

from ctm_services.cli import (
    adaptive,
    analyse,
    bank_files,
    calibrate,
    demo,
    evaluate,
    manage,
    recover,
    report,
    sample,
    score,
    send,
    serve,
    simulate,
)
from ctm_services.cli.console import errors
from ctm_stream.errors import CtmError

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000

app = typer.Typer(
    help="Learners' responses in, mastery and growth events out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    serve.serve,
    send.send,
    score.score,
    calibrate.calibrate,
    evaluate.evaluate,
):
    app.command()(command)
app.command()(evaluate.evaluate)
for tool in (
    report.report,
    sample.sample,
    analyse.abilities,
    analyse.score_table,
    analyse.options,
    analyse.dif,
    simulate.simulate,
    bank_files.import_bank,
    bank_files.export_bank,
    bank_files.link,
    sample.reproduce,
):
    app.command(rich_help_panel="Psychometrics")(tool)
for service in serve.scorer, serve.calibrator, serve.gateway:
    app.command(rich_help_panel="One service of a cluster")(service)
for group in adaptive, manage, recover:
    app.add_typer(group.app)


def main() -> None:
    # Imports and batches make a great many objects, and few cycles. Looking for those every 700
    # objects, and again on the way out, would take a fifth of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # OpenBLAS reads this as numpy loads it. Its idle threads spin, on cores that ours need.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        app()
    except (CtmError, OSError) as error:
        errors.print(f"Error: {error}")
        raise SystemExit(1) from None
    finally:
        gc.freeze()
