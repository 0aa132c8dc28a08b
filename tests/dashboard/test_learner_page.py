"""One learner in Chromium: their teacher's view, their own page, and their report."""

import re

from playwright.sync_api import expect

from tests.dashboard.classes import ADD, AWAY, GROWN, HASTY, IDS, NEW, SHARE, STUCK, TAKE, answers
from tests.dashboard.support import card, cell, check_access, go, title

JARGON = r"(?i)posterior|mastery|calibrat|probabilit|interval|\bbank\b|\bitem|cohort|struggl|%"


def tab_to(page, selector):
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate("selector => !!document.activeElement.closest(selector)", selector):
            return
    raise AssertionError(f"Tab never reached {selector}")


def test_the_keyboard_alone_reaches_the_answers_on_which_a_learner_grew(page, running):
    row = page.locator(".heat tbody th").all_inner_texts().index(GROWN)
    tab_to(page, ".heat")
    for key in ["ArrowDown"] * (row + 2) + ["End", "Home", "ArrowRight"]:
        page.keyboard.press(key)
    expect(cell(page, GROWN, ADD)).to_be_focused()
    expect(page.locator("#pointed")).to_contain_text(f"{GROWN}, {ADD}")
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text(GROWN)

    query = {"learner": IDS[GROWN], "skill": "add"}
    events = running.http.get("/v1/learner/events", params=query).json()["events"]
    grew = next(event["data"] for event in events if event["type"] == "ctm.growth")
    first, last = grew["first_answer"], grew["answers"]
    assert first <= 10 < last
    tab_to(page, ".change")
    page.keyboard.press("Enter")
    change = page.locator(".change").first
    expect(change).to_contain_text(f"on answers {first} to {last}")
    expect(change.locator("tbody td:nth-child(2)")).to_have_text(
        ["Right" if place > 8 else "Wrong" for place in range(first, last + 1)]
    )
    expect(page.locator(".skill").first.locator(".results i")).to_have_count(20)
    expect(card(page, ADD).locator(".next")).to_contain_text("chance of success")
    expect(page.locator(".legend")).to_contain_text("Part marks")
    expect(card(page, SHARE).locator(".results .part")).to_have_count(1)
    check_access(page)


def test_the_map_the_learners_page_and_their_report_give_one_number(page):
    go(page, "class?cohort=Class+A")
    expect(title(page)).to_have_text("Class A")
    shown = {
        learner: [cell(page, learner, skill).inner_text() for skill in (ADD, TAKE, SHARE)]
        for learner in page.locator(".heat tbody th").all_inner_texts()
    }
    assert len(shown) == 6
    for learner, figures in shown.items():
        for view, selector in ("learner", ".skill .figure"), ("learner-report", "td strong"):
            go(page, f"{view}?id={learner}")
            expect(title(page)).to_have_text(learner)
            expect(page.locator(selector)).to_have_text(figures)


def test_their_own_page_is_plain_and_true(page):
    expected = {
        GROWN: [
            f"{ADD}You are clearly better",
            "You got 5 of your last 5 right",
            f"Start {TAKE}",
            "0 of your last 1 right, and 1 partly right",
        ],
        STUCK[1]: [f"Get a hand with {ADD}", "Worth asking for help"],
        AWAY: [f"Refresh {SHARE}"],
        HASTY: ["were very quick"],
        NEW: ["Once you have answered", "What to do next"],
    }
    for name, phrases in expected.items():
        go(page, f"learner?id={IDS[name]}")
        expect(title(page)).to_have_text(name)
        page.get_by_role("link", name="Their own page").click()
        expect(title(page)).to_have_text(f"Hello, {name}")
        main = page.get_by_role("main")
        for phrase in phrases:
            expect(main).to_contain_text(phrase)
        assert not re.search(JARGON, main.inner_text())
        assert ("clearly better" in main.inner_text()) == (name == GROWN)
        if name in (GROWN, HASTY):
            check_access(page)


def test_a_skill_that_needs_help_comes_before_one_that_is_only_begun(page, running):
    for stuck, begun, first in ("add", "share", ADD), ("share", "add", SHARE):
        learner = f"stuck-on-{stuck}"
        rows = answers(learner, stuck, [0] * 10, 2) + answers(learner, begun, [1], 1)
        running.post([row | {"cohort": "Steps"} for row in rows])
        go(page, f"learner?id={learner}")
        expect(title(page)).to_have_text(learner)
        expect(page.locator(".steps li").first).to_contain_text(f"Reteach {first}")


def test_their_report_fits_one_sheet_and_names_nobody_else(page):
    cell(page, STUCK[0], TAKE).click()
    expect(page.locator(".skill h2").first).to_have_text(TAKE)
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_role("button", name="Print")).to_be_visible()
    expect(card(page, "Where they stand")).to_contain_text(f"Needs help with{TAKE}")
    expect(card(page, "What comes next")).to_contain_text(f"Reteach {TAKE}")
    expect(page.get_by_role("main")).to_contain_text(f"ID {IDS[STUCK[0]]}")
    assert [name for name in IDS if name in page.inner_text("body")] == [STUCK[0]]
    check_access(page)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1
