"""ctm-stream score."""

import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.options import CurriculumFile, ResponseSource, reads_responses
from ctm_services.cli.serve import RulesFile


@reads_responses
def score(
    source: ResponseSource,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the results.")],
    bank: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A bank to use, in place of calibrating.")
    ] = None,
    rules: RulesFile = None,
    curriculum: CurriculumFile = None,
) -> None:
    """Score a file: writes its predictions, mastery, events and gains."""
    from ctm_services.first_run import Part, compiling_beside

    shares: list[list[Part]] = [["filter", "scoring"], ["fitting", "scoring"]]
    with compiling_beside(*shares[: 1 if bank else 2]):
        _score(source, out, bank, rules, curriculum)


def _score(
    source: ResponseSource,
    out: Path,
    bank: Path | None,
    rules: Path | None,
    curriculum: Path | None,
) -> None:
    import numpy as np

    from ctm_stream.formats.bank_file import load_bank, save_bank
    from ctm_stream.formats.csv_out import write_csv
    from ctm_stream.formats.curriculum_file import read_curriculum
    from ctm_stream.formats.rules_file import load_rules
    from ctm_stream.formats.score_files import write_scores
    from ctm_stream.ingest.files import countable
    from ctm_stream.model.curriculum import NO_CURRICULUM
    from ctm_stream.model.filter.tables import Model
    from ctm_stream.scoring.gains import DECIMALS, whole_gains
    from ctm_stream.scoring.offline import score_responses

    began = time.monotonic()
    given = load_bank(bank) if bank else None
    event_rules = load_rules(rules) if rules else None
    course = read_curriculum(curriculum) if curriculum else NO_CURRICULUM
    file = source.read()
    out.mkdir(parents=True, exist_ok=True)
    if given is None:
        from ctm_stream.calibration.fit import calibrate

        with console.progress("Calibrating") as advance:
            fitted = calibrate(
                countable(file, time.time()), static=file.wide, curriculum=course, progress=advance
            )
        save_bank(fitted, out / "bank.json")
    used = given or load_bank(out / "bank.json")
    ids = None if file.id.null_count() == len(file.id) else file.id.to_list()
    with console.progress("Scoring") as advance:
        scores = score_responses(
            file.responses,
            used,
            event_rules,
            curriculum=course,
            ids=ids,
            now=time.time(),
            progress=advance,
        )
    write_scores(out, file, scores.predicted, scores.mastery, scores.events)
    if curriculum:
        write_csv(scores.groups, out / "groups.csv", decimals=6)
    skipped = scores.retry | np.isnan(scores.predicted)
    gains = whole_gains(Model(used), file.responses, skipped, file.cohort)
    write_csv(gains.learners, out / "gains.csv", decimals=DECIMALS)
    write_csv(gains.classes, out / "class_gains.csv", decimals=DECIMALS)

    items = {label.in_bank for label in file.responses.labels}
    kinds = Counter(event.type.removeprefix("ctm.") for event in scores.events)
    unusual = {
        "Repeated ids, counted once": int(np.isnan(scores.predicted).sum()),
        "Retries, which leave mastery as it was": int(scores.retry.sum()),
        "Items not in the bank, scored from priors": len(items - {i.id for i in used.items}),
        "Skills not in the curriculum": len(course)
        and len({*scores.mastery["skill"]} - {*course.skills}),
        "Groups, in groups.csv": scores.groups["group"].n_unique(),
    }
    console.summary(
        f"Scored {len(file.responses):,} responses in {time.monotonic() - began:.1f} s",
        {
            "Learners": len(file.responses.learners),
            "Items": len(items),
            "Skills": scores.mastery["skill"].n_unique(),
            "Bank": bank or f"calibrated on this file, and saved as {out / 'bank.json'}",
            **{name: count for name, count in unusual.items() if count},
            "Events": console.counted(kinds),
            "Results": f"predictions.csv, mastery.csv, events.jsonl, gains.csv and class_gains.csv"
            f" in {out}",
        },
    )
    for note in file.notes:
        console.out.print(note)
