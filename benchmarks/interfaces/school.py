"""Times a school's work, by HTTP and by command, at a usual size and at ten times that.

python -m benchmarks.interfaces.school [--cluster] [--scale 10]

Usual is 300 learners with 30 answers each, in 12 classes and a year group of 30, a curriculum of
100 skills, a learner with 300 answers, 10 small imports and 100 further entries in the audit trail.
It fails if a job's CPU time in the service grows clearly faster than the size.
"""

import argparse
import ctypes
import random
import time
from collections import defaultdict
from functools import partial

import numpy as np
import polars as pl

from benchmarks.serving import serving
from ctm_stream.psychometrics.simulate import simulate_bank
from tests.formats import oneroster

DAY = 86_400
_NOISE_SECONDS = 0.02


class Pupils:
    """A school's learners, items and answers, and a clock on the process that does the work."""

    def __init__(self, scale, bank, pid):
        self.bank, self.items, self.scale = bank, bank.items, scale
        self.skills = list(dict.fromkeys(item.skills[0] for item in bank.items))
        self.learners = [f"pupil-{n}" for n in range(300 * scale)]
        self.start = time.time() - 40 * DAY
        self._chance, self._cpu_clock = random.Random(0), ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(self._cpu_clock))

    def timed(self, call):
        """Seconds on the clock, and of that process's CPU."""
        began = np.array([time.perf_counter(), time.clock_gettime(self._cpu_clock.value)])
        self.last = call()
        return np.array([time.perf_counter(), time.clock_gettime(self._cpu_clock.value)]) - began

    def answers(self, learners, each, items, first_day=0):
        """Timed answers over 30 days, each with the option that was chosen."""
        return [
            {
                "learner": who,
                "choice": (option := self._chance.choice("AAABC")),
                "item": self._chance.choice(items).id,
                "score": int(option == "A"),
                "time": round(self.start + (first_day + 30 * turn / each) * DAY),
            }
            for turn in range(each)
            for who in learners
        ]

    def log(self, learners, each, items, first_day=0):
        """The same, as a file."""
        return pl.DataFrame(self.answers(learners, each, items, first_day)).write_csv()

    @property
    def taught(self):
        """The items of the ten skills that the classes work on."""
        return [item for item in self.items if item.skills[0] in self.skills[:10]]

    @property
    def curriculum(self):
        """Units of ten skills, each of which needs the two before it."""
        skills = self.skills
        entries = [
            {"id": skill, "parent": f"unit-{n // 10}", "prerequisites": skills[max(n - 2, 0) : n]}
            for n, skill in enumerate(skills)
        ]
        return entries + [{"id": f"unit-{n}"} for n in range(len(skills) // 10)]


class School(Pupils):
    def __init__(self, stack, bank, scale):
        super().__init__(scale, bank, stack.processes[0].popen.pid)
        self.stack = stack

    def call(self, method, path, body=None):
        content = {"content" if isinstance(body, str | bytes) else "json": body}
        took = self.timed(partial(self.stack.http.request, method, path, **content))
        if self.last.status_code not in (200, 201):
            raise SystemExit(f"{path} answered {self.last.status_code}: {self.last.text[:300]}")
        return took

    def read(self, path, body=None):
        """The median of five. With a body, it is a POST that changes nothing."""
        return np.median([self.call("POST" if body else "GET", path, body) for _ in range(5)], 0)

    def command(self, *arguments, **files):
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            (self.stack.folder / name).write_bytes(data)
        return self.timed(partial(self.stack.run, *arguments, "--url", self.stack.url))


def with_effort(answers):
    """Each is a new variant of its item, with the hints used and the time taken."""
    return [
        row | {"item": f"v{n}", "family": row["item"], "hints": n % 5 // 3, "seconds": 1 + n % 40}
        for n, row in enumerate(answers)
    ]


def curriculum(school):
    skills = school.skills
    yield "curriculum: load", school.call("POST", "/v1/curriculum", {"skills": school.curriculum})
    named = "skill,name\n" + "".join(f"{skill},About {skill}\n" for skill in skills)
    yield "curriculum: load, by command", school.command("curriculum", "skills", skills=named)
    yield "curriculum: read", school.read("/v1/curriculum")
    rules = {"skills": {skill: {"threshold": 0.8} for skill in skills}}
    yield "rules: set", school.call("POST", "/v1/rules", rules)


def imports(school):
    learners, taught = school.learners, school.taught
    yield "import", school.call("POST", "/v1/imports", log := school.log(learners, 30, taught))
    yield "import: the same again", school.call("POST", "/v1/imports", log)
    school.call("POST", "/v1/imports", school.log(["keen"], 300 * school.scale, school.items))
    for week in range(10 * school.scale):
        marks = (f"{who},{n % 2},{n // 2 % 2},1" for n, who in enumerate(learners[:25]))
        quiz = "\n".join([f"learner,w{week}-first,w{week}-second,w{week}-third", *marks])
        took = school.call("POST", "/v1/imports", quiz)
    yield "import: a small quiz after many", took
    yield "import: undo it", school.call("DELETE", f"/v1/imports/{school.last.json()['id']}")
    yield "imports: list", school.read("/v1/imports")
    later = school.log(learners, 10, taught, first_day=0.5)
    yield "import: preview", school.call("POST", "/v1/imports?dry_run=true", later)
    yield "import: late answers, by command", school.command("send", "later", later=later)
    last = school.stack.http.get("/v1/imports").json()["imports"][0]["id"]
    yield "import: undo them, by command", school.command("imports", "undo", last)
    key = {taught[0].id: "B"}
    yield "answer key: correct", school.call("POST", "/v1/corrections/key", key)


def rosters(school):
    learners, classes = school.learners, 12 * school.scale

    def places(shift):
        return [(who, f"set-{(n + shift) % classes}") for n, who in enumerate(learners)]

    roster = [{"learner": who, "cohort": cohort, "name": who.title()} for who, cohort in places(0)]
    roster += [{"learner": who, "cohort": "year"} for who in learners[: 30 * school.scale]]
    yield "roster: load", school.call("POST", "/v1/roster", roster)
    moved = "learner,cohort\n" + "".join(f"{who},{cohort}\n" for who, cohort in places(1))
    yield "roster: replace, by command", school.command("roster", "sets", "--replace", sets=moved)

    def package(shift):
        rows = (
            [oneroster.school_class(f"set-{n}") for n in range(classes)],
            [*map(oneroster.user, learners)],
            [oneroster.enrolment(cohort, who) for who, cohort in places(shift)],
        )
        return oneroster.zipped(oneroster.files(*rows))

    yield "OneRoster", school.call("POST", "/v1/roster/oneroster", package(2))
    yield "OneRoster, by command", school.command("oneroster", "export", export=package(3))
    yield "cohorts: list", school.read("/v1/cohorts?limit=1000")
    yield "cohorts: rename", school.call("PATCH", "/v1/cohort?cohort=set-0", {"name": "The first"})


def reads(school):
    yield "plan", school.read("/v1/plan?learner=keen")
    yield "practice", school.read("/v1/next", {"learner": "keen", "method": "practice"})
    yield "groups of skills", school.read("/v1/groups.csv?cohort=year")
    between = f"from={school.start + 10 * DAY:.0f}&to={school.start + 30 * DAY:.0f}"
    yield "gains", school.read(f"/v1/gains?cohort=year&{between}")
    for view in "class", "class.csv", "gains", "progress":
        yield f"dashboard: {view}", school.read(f"/dashboard/api/{view}?cohort=year")
    yield "dashboard: learner", school.read("/dashboard/api/learner?learner=keen")
    yield "link: make", school.read("/v1/links", {"cohort": "year"})
    token = {"Authorization": f"Bearer {school.last.json()['token']}"}
    own, school.stack.http.headers = school.stack.http.headers, token
    took = school.read(f"/v1/mastery?learner={school.learners[0]}")
    school.stack.http.headers = own
    yield "link: read a member", took


def audit(school):
    for who in school.learners[: 100 * school.scale]:
        took = school.call("GET", f"/v1/learner/export?learner={who}")
    yield "audit: one more entry", took
    yield "audit: a page", school.read("/v1/audit")
    yield "audit: of a learner", school.read(f"/v1/audit?learner={school.learners[0]}")
    yield "audit: all, by command", school.command("audit", "--out", "trail.csv")


def erasure(school):
    yield "erase the idle: preview", school.read("/v1/erasures", {"idle_days": 5})
    order = {"cohorts": ["year"], "shared": True}
    yield "erase a year: preview", school.read("/v1/erasures", order)
    order["confirm"] = school.last.json()["learners"]
    yield "erase a year", school.call("POST", "/v1/erasures", order)
    leavers = "\n".join(["learner", *school.learners[-30 * school.scale :]])
    erasing = "erase", "--list", "leavers", "--yes"
    yield "erase a list, by command", school.command(*erasing, leavers=leavers)


def bank_at(scale):
    return simulate_bank(500 * scale, skills=100 * scale)


def scale_options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=int, default=10)
    return parser


def compare(jobs, scale):
    """Prints the times that `jobs(1)` and `jobs(scale)` yield, and fails if one grew too fast."""
    times = defaultdict(list)
    for size in 1, scale:
        for name, took in jobs(size):
            times[name].append(took)
    print(f"{'On the clock, ms':>19} {'CPU, ms':>19}")
    for name, ((clock, cpu), (large_clock, large_cpu)) in times.items():
        figures = (f"{seconds * 1000:9,.1f}" for seconds in (clock, large_clock, cpu, large_cpu))
        print(*figures, f"{large_cpu / cpu:5.1f}×  {name}")
    if steep := [
        name
        for name, (usual, large) in times.items()
        if large[1] > 2 * scale * usual[1] + _NOISE_SECONDS
    ]:
        raise SystemExit(f"These grew faster than their input: {'; '.join(steep)}")


def jobs(cluster, scale):
    with serving(bank := bank_at(scale), cluster) as stack:
        school = School(stack, bank, scale)
        for part in curriculum, imports, rosters, reads, audit, erasure:
            yield from part(school)


def main():
    parser = scale_options(__doc__)
    parser.add_argument("--cluster", action="store_true", help="on Kafka and Redis")
    options = parser.parse_args()
    compare(partial(jobs, options.cluster), options.scale)


if __name__ == "__main__":
    main()
