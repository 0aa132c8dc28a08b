"""Classes whose story is known, so that a test can say what their teacher should be told."""

import time

from tests.dashboard.support import school
from tests.support.data import BANK

DAY = 86_400
ADD = "Adding fractions with the same denominator"
TAKE = "Adding fractions with different denominators"
SHARE = "Sharing in a ratio"
CURRICULUM = [
    {"id": "fractions", "name": "Fractions"},
    {"id": "add", "name": ADD, "parent": "fractions"},
    {"id": "take", "name": TAKE, "parent": "fractions", "prerequisites": ["add"]},
    {"id": "share", "name": SHARE},
]
STUCK = [
    "Alexander Featherstonehaugh",
    "Alexander García-Hernández",
    "Alexander Papadopoulos-Abdulrahman",
    "Alexander Wojciechowski",
]
GROWN, AWAY, HASTY, NEW = "José Álvarez", "Mei Okonkwo", "=Tom O'Sullivan", "Zoë Müller"
IDS = {name: f"s-{at}" for at, name in enumerate([*STUCK, GROWN, AWAY, HASTY, NEW])}


def items(skill):
    return [item.id for item in BANK.items if item.skills == (skill,)]


def answers(learner, skill, scores, days_ago, first=0, **more):
    """One a minute, on the skill's items from the `first` on."""
    start = time.time() - days_ago * DAY
    return [
        {"learner": learner, "item": item, "score": score, "time": start + 60 * at, **more}
        for at, (item, score) in enumerate(zip(items(skill)[first:], scores, strict=False))
    ]


def _seven_b():
    """Four are stuck on a skill and on its prerequisite, and agree on one wrong option.

    One failed ten days ago and has since grown, one mastered a skill last year, one clicks
    through, and one has not begun.
    """
    for at, name in enumerate(STUCK):
        yield from answers(IDS[name], "add", [0] * 10 if at else [1] * 10, 12)
        yield from answers(IDS[name], "take", [0], 3, choice="C")
        yield from answers(IDS[name], "take", [0], 2.95, first=1, choice="ABDE"[at])
        yield from answers(IDS[name], "take", [0] * 8, 2.9, first=2)
    yield from answers(IDS[GROWN], "add", [0] * 8, 10)
    yield from answers(IDS[GROWN], "add", [1] * 12, 2, first=8)
    yield from answers(IDS[GROWN], "share", [0.5], 1)
    yield from answers(IDS[AWAY], "share", [1] * 14, 400)
    yield from answers(IDS[HASTY], "share", [0, 1, 0, 0], 1, seconds=0.4)


def fill(stack):
    """7B is above. 7C has only just begun, and Long has more rows than are drawn at first."""
    roster = [{"learner": id, "name": name, "cohort": "7B"} for name, id in IDS.items()]
    begun = [row for n in range(6) for row in answers(f"c-{n}", "add", [n % 2, 1], 1, cohort="7C")]
    long = [
        row
        for n in range(70)
        for row in answers(
            f"n{n}", "add", [n % 2, int(n % 3 > 0), int(n % 5 > 1)], 1, cohort="Long"
        )
    ]
    stack.http.post("/v1/curriculum", json={"skills": CURRICULUM}).raise_for_status()
    stack.http.post("/v1/roster", json=roster).raise_for_status()
    assert stack.post([*_seven_b(), *begun, *long, *school()]).status_code == 200
