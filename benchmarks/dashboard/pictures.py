"""Retakes the pictures of the class and learner pages, from three weeks of a simulated class.

python -m benchmarks.dashboard.pictures [FOLDER]
"""

import math
import random
import sys
import time
from pathlib import Path

from benchmarks.serving import serving
from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.dynamics import Dynamics, Rates
from tests.dashboard.support import chromium, go, visit

DAY = 86_400
SKILLS = {
    "equivalent": ("Equivalent fractions", "Fractions", [], 20, 0.8),
    "comparing": ("Comparing fractions", "Fractions", ["equivalent"], 16, 0.97),
    "adding": ("Adding unlike fractions", "Fractions", ["equivalent"], 9, 0.9),
    "place": ("Place value", "Decimals", [], 18, 0.97),
    "rounding": ("Rounding", "Decimals", ["place"], 6, 0.95),
    "percent": ("Percentages of amounts", "Percentages", [], 3, 0.85),
    "change": ("Percentage change", "Percentages", ["percent"], 0, 0.5),
}
"""Its name, group and prerequisites, how many days ago it was taught, and the share who get it."""
NAMES = (  # noqa: SIM905
    "Aisha K.,Amelia R.,Ben T.,Callum D.,Chloé M.,Daniel O.,Ella W.,Farah S.,Finn B.,Grace L.,"
    "Hamza A.,Isla F.,Jakub N.,José P.,Kai H.,Leah C.,Mei Z.,Noah G.,Olivia J.,Priya V.,Ruby E.,"
    "Sam Y.,Tariq I.,Tom U.,Yusuf D.,Zoë B."
).split(",")
QUESTIONS = 16
TRAP = "adding-4"
"""Those who have not understood add the denominators, which is option C."""


def bank(chance):
    items = [
        Item(id=f"{skill}-{n + 1}", alpha=8, beta=chance.uniform(0.3, 0.7), gamma=0.15, delta=0.96,
             skills=(skill,))
        for skill in SKILLS
        for n in range(QUESTIONS)
    ]  # fmt: skip
    return Bank(items=tuple(items), dynamics=Dynamics(rates=Rates(learn=0.08, forget=0.038)))


def answers(chance, items, learner):
    """Each skill is a lesson, and homework two days later. Today's lesson has only just begun."""
    understood, now, ability = set(), time.time(), chance.gauss(0, 0.08)
    for skill, (_, _, needs, days, share) in SKILLS.items():
        if chance.random() < share * (1 if understood.issuperset(needs) else 0.15):
            understood.add(skill)
        insight = chance.randint(0, 7) if skill in understood else math.inf
        own = chance.sample([item for item in items if skill in item.skills], QUESTIONS)
        for at, item in enumerate(own if days else own[: chance.randint(1, 4)]):
            mastery = ability + (0.85 if at >= insight else 0.28)
            rise = 1 / (1 + math.exp(item.alpha * (item.beta - mastery)))
            is_right = chance.random() < item.gamma + (item.delta - item.gamma) * rise
            wrong = "C" if item.id == TRAP and chance.random() < 0.9 else chance.choice("BCD")
            yield {
                "learner": learner,
                "item": item.id,
                "correct": is_right,
                "choice": "A" if is_right else wrong,
                "time": now - (days - 2 * (at >= 10)) * DAY - 700 + 70 * (at % 10),
            }


def fill(stack, chance, items):
    """Returns the events."""
    groups = [{"id": group} for group in dict.fromkeys(each[1] for each in SKILLS.values())]
    skills = [
        {"id": id, "name": name, "parent": group, "prerequisites": needs}
        for id, (name, group, needs, _, _) in SKILLS.items()
    ]
    roster = [
        {"learner": f"p{100 + at}", "name": name, "cohort": "7B Maths"}
        for at, name in enumerate(NAMES)
    ]
    rows = [row for each in roster for row in answers(chance, items, each["learner"])]
    stack.http.post("/v1/curriculum", json={"skills": groups + skills}).raise_for_status()
    named = {"items": [{"id": TRAP, "name": "What is ½ + ⅓?"}]}
    stack.http.post("/v1/catalogue", json=named).raise_for_status()
    stack.http.post("/v1/roster", json=roster).raise_for_status()
    reply = stack.post(sorted(rows, key=lambda row: row["time"])).raise_for_status()
    return [event for result in reply.json()["results"] for event in result.get("events") or ()]


def main(folder="docs/images"):
    def take(name, width, height):
        page.set_viewport_size({"width": width, "height": height})
        page.screenshot(path=Path(folder) / f"{name}.png")

    chance = random.Random(1)
    given = bank(chance)
    with serving(given, cluster=False) as stack, chromium() as browser:
        events = fill(stack, chance, given.items)
        grown = next(event["data"] for event in events if event["type"] == "ctm.growth")
        with visit(browser, stack.url) as page:
            page.get_by_text("Likely +").wait_for()
            take("class", 1366, 1240)
            go(page, f"learner?id={grown['learner']}&skill={grown['skill']}")
            page.locator(".change summary").first.click()
            page.mouse.wheel(0, -1000)
            take("learner", 1366, 900)
            link = stack.http.post("/v1/links", json={"learner": grown["learner"]}).json()
            page.goto(link["url"])
            page.get_by_text("Hello").wait_for()
            take("own-page", 390, 900)


if __name__ == "__main__":
    main(*sys.argv[1:])
