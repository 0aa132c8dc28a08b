"""Times a school's work through the Python library, at a usual size and at ten times that.

python -m benchmarks.interfaces.school_library [--scale 10]

The sizes are those of school.py. A paper has 20 items of five levels, and is sat by every learner.
It fails if a job's CPU time grows clearly faster than the size.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import ctm_stream
from benchmarks.interfaces.school import DAY, Pupils, bank_at, compare, scale_options, with_effort
from ctm_stream import Rules, Tester, Tracker, calibrate, read_responses, score_responses
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.rules import SkillRules
from ctm_stream.psychometrics.ability import abilities
from ctm_stream.psychometrics.reliability import reliability
from ctm_stream.psychometrics.simulate import simulate_bank
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.tables import abilities_table
from ctm_stream.scoring.gains import whole_gains


class Notebook(Pupils):
    def __init__(self, scale, folder):
        super().__init__(scale, bank_at(scale), os.getpid())
        self.folder = folder
        self.rules = Rules(skills=dict.fromkeys(self.skills, SkillRules(threshold=0.8)))
        entries = pl.DataFrame(self.curriculum).rename({"id": "skill"})
        entries.with_columns(pl.col("prerequisites").list.join("~~")).write_csv(folder / "skills")
        self.course = ctm_stream.read_curriculum(folder / "skills")

    def call(self, function, *arguments, **named):
        return self.timed(partial(function, *arguments, **named))

    def read(self, function, *arguments, **named):
        """The median of five."""
        return np.median([self.call(function, *arguments, **named) for _ in range(5)], 0)


def feed(tracker, answers):
    for row in answers:
        tracker.answer(**{name: value for name, value in row.items() if name != "choice"})


def one_at_a_time(school):
    learners, taught, call, read = school.learners, school.taught, school.call, school.read
    yield "read_curriculum", call(ctm_stream.read_curriculum, school.folder / "skills")
    yield "Tracker: make", call(Tracker, school.bank, school.rules, school.course)
    tracker = school.last
    yield "Tracker: answers", call(feed, tracker, school.answers(learners, 30, taught))
    variants = with_effort(school.answers(learners, 30, taught, first_day=30))
    yield "Tracker: variants with hints and seconds", call(feed, tracker, variants)
    late = school.answers(learners[: 30 * school.scale], 1, taught, first_day=15.5)
    yield "Tracker: a late answer for each of a year", call(feed, tracker, late)
    graded = Tracker(bank := simulate_bank(500 * school.scale, levels=5))
    marks = [
        row | {"score": n % 5 / 4} for n, row in enumerate(school.answers(learners, 30, bank.items))
    ]
    yield "Tracker: answers with levels", call(feed, graded, marks)

    feed(tracker, school.answers(["keen"], 300 * school.scale, school.items))
    past, future = school.start + 15 * DAY, school.start + 200 * DAY
    yield "Tracker: mastery", read(tracker.mastery, "keen")
    yield "Tracker: mastery in the past", read(tracker.mastery, "keen", at=past)
    yield "Tracker: groups", read(tracker.groups, "keen")
    yield "Tracker: the first plan", call(tracker.plan, "keen")
    yield "Tracker: plan", read(tracker.plan, "keen")
    yield "Tracker: reviews that will be due", read(tracker.plan, "keen", at=future)
    yield "Tracker: placement", read(tracker.next, "new", placement=True, sitting="entry")

    def practise(of_family):
        for turn in range(20):
            offer = tracker.next("keen")
            named = (
                {"item": f"new-{turn}", "family": offer.item} if of_family else {"item": offer.item}
            )
            tracker.answer("keen", score=turn % 2, skill=offer.skill, **named)

    yield "Tracker: 20 turns of practice", call(practise, of_family=False)
    yield "Tracker: 20 turns, on new variants", call(practise, of_family=True)


def whole_files(school):
    call, answers = school.call, school.answers(school.learners, 30, school.taught)
    skill_of = {item.id: item.skills[0] for item in school.items}
    classes = [f"set-{n % (12 * school.scale)}" for n in range(len(school.learners))] * 30
    frame = pl.DataFrame(answers).with_columns(
        skill=pl.col("item").replace_strict(skill_of), cohort=pl.Series(classes)
    )
    yield "read_responses: a frame", call(read_responses, frame)
    file = school.last
    yield "calibrate, with a curriculum", call(calibrate, file.responses, curriculum=school.course)
    score = partial(score_responses, bank=school.bank, rules=school.rules, curriculum=school.course)
    yield "score_responses, with rules and groups", call(score, file.responses)
    scores = school.last
    yield (
        "score_responses: variants, hints and seconds",
        call(score, pl.DataFrame(with_effort(answers))),
    )
    yield "gains", call(whole_gains, Model(school.bank), file.responses, scores.retry, file.cohort)
    yield "plot: scores", call(ctm_stream.plot, scores)
    yield "plot: a bank", call(ctm_stream.plot, school.bank)


def levels(school):
    call, chance = school.call, np.random.default_rng(0)
    marks = chance.binomial(
        4, chance.beta(2, 2, (len(school.learners), 1)), (len(school.learners), 20)
    )
    paper = pl.DataFrame(marks, [f"q{n} /4" for n in range(20)])
    yield "levels: calibrate", call(calibrate, paper)
    bank = school.last
    yield "levels: score_responses", call(score_responses, paper, bank)
    sitting = partial(Sitting.of, bank, read_responses(paper))
    yield "levels: abilities and a cut score", call(lambda: abilities_table(sitting(), cut=0.6))
    yield "levels: reliability", call(lambda: reliability(sitting()))
    yield "levels: plot abilities", call(ctm_stream.plot, abilities(sitting()))
    large, path = simulate_bank(500 * school.scale, levels=5), school.folder / "bank.json"
    yield "levels: save_bank", school.read(ctm_stream.save_bank, large, path)
    yield "levels: load_bank", school.read(ctm_stream.load_bank, path)
    yield "levels: 30 adaptive tests", call(lambda: ctm_stream.simulate_tests(Tester(large), 30))


def jobs(scale):
    with tempfile.TemporaryDirectory() as folder:
        school = Notebook(scale, Path(folder))
        for part in one_at_a_time, whole_files, levels:
            yield from part(school)


def main():
    scale = scale_options(__doc__).parse_args().scale
    for _ in jobs(1):
        pass  # The first call of each job loads modules and compiled code.
    compare(jobs, scale)


if __name__ == "__main__":
    main()
