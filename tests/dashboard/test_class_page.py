"""The class page and its report, in Chromium."""

import csv
import io
import re
from itertools import combinations

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.dashboard.classes import ADD, AWAY, GROWN, HASTY, IDS, NEW, SHARE, STUCK, TAKE, answers
from tests.dashboard.support import (
    LAPTOP,
    MARKUP,
    ODD,
    PHONE,
    card,
    cell,
    check_access,
    date_of,
    go,
    title,
)


def names(page):
    return page.locator(".heat tbody th")


def test_a_shared_cause_follows_the_learners_who_share_it(page, running):
    rows = [answers(f"o-{n}", "take", [0] * 10, 1, choice="C") for n in range(8)]
    rows += [answers(f"o-low-{n}", "take", [0, 0], 1) for n in range(2)]
    running.post([row | {"cohort": "Order"} for own in rows for row in own])
    go(page, "class?cohort=Order")
    expect(title(page)).to_have_text("Order")
    said = page.locator(".weak p:not(.quiet)")
    expect(said).to_contain_text(["Reteach to 8", "All 8 chose the same", "2 others look low"])


def test_it_leads_with_what_to_reteach_to_whom_and_why(page):
    reteach = card(page, "What to reteach")
    expect(reteach).to_be_in_viewport()
    expect(reteach.get_by_role("heading", level=3)).to_have_text([TAKE, ADD])
    weakest = reteach.locator(".weak").first
    assert sorted(weakest.get_by_role("link").all_inner_texts()) == STUCK
    expect(weakest).to_contain_text(f"3 of them are also low on {ADD}")
    expect(weakest).to_contain_text("All 4 chose the same wrong answer, C, to item-02")
    expect(reteach.locator(".weak").last.locator(".cause")).to_have_count(0)

    needy = card(page, "Who needs help")
    expect(needy).to_contain_text("5 of 8 learners")
    expect(needy.get_by_role("listitem").first).to_contain_text(f"{HASTY}Answering too fast")
    expect(needy).to_contain_text(f"No answers yet from {NEW}")
    needy.get_by_role("button", name="Show all 5").click()
    expect(needy.get_by_role("link").last).to_have_text(STUCK[0])
    expect(card(page, "Due for review").get_by_role("listitem")).to_have_text(
        [f"{SHARE}Now for {AWAY}"]
    )
    expect(card(page, "Worth a word of praise")).to_contain_text(GROWN)
    page.locator(".chart").scroll_into_view_if_needed()
    expect(page.locator(".chart svg").first).to_be_visible()
    check_access(page)


def test_too_few_answers_are_no_all_clear(page):
    page.get_by_role("combobox", name="Class").select_option("7C")
    expect(title(page)).to_have_text("7C")
    for each in "What to reteach", "Who needs help":
        expect(card(page, each).locator(".conclusion")).to_have_text("Too few answers to tell yet.")
    expect(cell(page, "c-0", ADD)).to_contain_class("early")
    check_access(page)


def test_a_class_that_looks_low_is_pointed_out_in_the_map_and_nobody_is_named(page, running):
    running.post(
        [
            row
            for n in range(20)
            for row in answers(f"low-{n}", "take", [int(n < 4)] * 2, 1, cohort="Low")
        ]
    )
    go(page, "class?cohort=Low&toggled=Fractions")
    weak = page.locator(".weak", has_text="16 of 20 look low")
    expect(weak).to_contain_text("Check with the whole class")
    expect(weak.get_by_role("link")).to_have_count(0)
    page.get_by_label("Search").fill("low-1")
    weak.get_by_role("button", name="See who").click()
    expect(page.get_by_role("grid").get_by_role("button", name=TAKE)).to_be_focused()
    expect(names(page).first).to_have_text("low-4")
    expect(names(page).first).to_be_in_viewport()


def test_gains_are_the_services_own_since_a_chosen_date(page, running):
    gained = card(page, "What the class gained")
    page.get_by_label("Since").fill(date_of(0))
    expect(gained).to_contain_text("Too few answers in this time")
    go(page, "class?cohort=Class+A")
    rows = running.http.get("/v1/gains?cohort=Class A").json()["class_gains"]
    (gain,) = (round(100 * row["gain"]) for row in rows if row["skill"] is None)
    expect(gained).to_contain_text(f"Up by about {gain} points")
    expect(gained.get_by_role("listitem")).to_have_count(3)


def test_the_map_has_names_means_marks_and_groups_that_close(page, running):
    expect(page.locator(".skills th")).to_have_text(["Learner", ADD, TAKE, SHARE])
    stuck = running.mastery(IDS[STUCK[0]])
    expect(cell(page, STUCK[0], TAKE)).to_have_text(f"{100 * stuck['take']['mastery']:.0f}")
    expect(cell(page, STUCK[0], TAKE)).to_contain_class("help")
    expect(cell(page, AWAY, SHARE)).to_contain_class("due stale")
    expect(cell(page, HASTY, SHARE)).to_have_class("none guessing")
    expect(cell(page, NEW, ADD)).to_have_text("")
    begun = [int(cell(page, name, ADD).inner_text()) for name in (*STUCK, GROWN)]
    expect(cell(page, "Class average", ADD)).to_have_text(f"{np.mean(begun):.0f}")

    both = int(cell(page, STUCK[0], TAKE).inner_text()) + begun[0]
    page.get_by_role("button", name="Fractions", exact=True).click()
    page.reload()
    expect(page.locator(".skills th")).to_have_text(["Learner", "Average of 2 skills", SHARE])
    expect(cell(page, STUCK[0], "Fractions")).to_have_text(str((both + 1) // 2))
    expect(cell(page, STUCK[0], "Fractions")).to_contain_class("help")
    check_access(page)


def test_a_past_date_shows_the_class_and_its_learners_as_they_stood(page):
    expect(cell(page, GROWN, ADD)).to_contain_class("mastered")
    page.get_by_label("As of").fill(date_of(6))
    expect(page.locator(".past")).to_contain_text("as it stood")
    expect(page.locator(".skills th")).to_have_text(["Learner", ADD, SHARE])
    expect(card(page, "What to reteach").get_by_role("link", name=GROWN)).to_be_visible()
    expect(card(page, "Worth a word of praise")).not_to_contain_text(GROWN)
    then = cell(page, GROWN, ADD).inner_text()
    cell(page, GROWN, ADD).click()
    expect(page.locator(".skill .figure")).to_have_text([then])
    expect(page.locator(".skill summary")).to_have_text([re.compile("All 8 answers")])
    page.go_back()
    page.get_by_role("button", name="Back to today").click()
    expect(cell(page, GROWN, ADD)).to_contain_class("mastered")


def test_search_and_sort(page):
    for typed, found in ("jose", [GROWN]), ("MULLER zoe", [NEW]), ("s-5", [AWAY]):
        page.get_by_label("Search").fill(typed)
        expect(names(page)).to_have_text(found)
    page.get_by_label("Search").fill("ratio")
    expect(page.locator(".skills th")).to_have_text(["Learner", SHARE])
    page.get_by_label("Search").fill("")
    for first in re.compile("^Alexander"), re.compile(f"{GROWN}|{STUCK[0]}"):
        page.get_by_role("grid").get_by_role("button", name=ADD).click()
        expect(names(page).first).to_have_text(first)
    assert set(names(page).all_inner_texts()[-3:]) == {AWAY, HASTY, NEW}
    page.get_by_label("Sort by").select_option("Needs help first")
    expect(names(page).first).to_have_text(HASTY)


@pytest.mark.parametrize("way", ["browser", "link"])
def test_back_brings_the_same_rows_and_place(page, way):
    go(page, "class?cohort=Long")
    expect(title(page)).to_have_text("Long")
    page.get_by_label("Sort by").select_option("Highest mastery")
    page.get_by_label("Search").fill("n")
    names(page).nth(29).scroll_into_view_if_needed()
    chosen = page.locator(".heat tbody td").nth(45)
    chosen.click(trial=True)
    expect(card(page, "What the class gained").locator(".conclusion")).to_be_visible()
    expect(page.locator(".chart")).to_be_attached()
    place = "[scrollY, document.getElementById('map').scrollTop]"
    before, rows = page.evaluate(place), names(page).all_inner_texts()[:46]
    assert min(before) > 0
    chosen.click()
    expect(title(page)).to_have_text(rows[45])
    if way == "browser":
        page.go_back()
    else:
        page.get_by_role("link", name="← Class").click()
    expect(chosen).to_be_focused()
    expect(page.locator(".chart")).to_be_attached()
    assert (page.evaluate(place), names(page).all_inner_texts()[:46]) == (before, rows)
    expect(page.get_by_label("Search")).to_have_value("n")


def test_the_export_is_the_screen(page):
    with page.expect_download() as saved:
        page.get_by_role("button", name="Export CSV").click()
    assert saved.value.suggested_filename == f"7B mastery {date_of(0)}.csv"
    text = saved.value.path().read_text("utf-8")
    assert text[0] == "\N{BYTE ORDER MARK}"
    rows = {row["Learner"]: row for row in csv.DictReader(io.StringIO(text[1:]))}
    assert rows.keys() == set(IDS.values())
    for name, learner in IDS.items():
        assert rows[learner]["Name"] == ("'" + name if name == HASTY else name)
        for skill in ADD, TAKE, SHARE:
            assert rows[learner][skill] == cell(page, name, skill).inner_text()
    assert rows[IDS[STUCK[0]]]["Needs help with"] == TAKE


def test_typing_and_focus_stay_put_while_answers_come(page, running):
    def answer(learner, minutes_ago, first=0):
        running.post(answers(learner, "add", [1], minutes_ago / 1440, first, cohort="Live"))

    go(page, "class?cohort=Live&order=recent")
    expect(page.get_by_role("main")).to_contain_text("Nobody is in this class yet")
    answer("live-a", 10)
    page.get_by_label("Search").press_sequentially("live")
    answer("live-b", 11)
    answer("live-c", 12)
    expect(names(page)).to_have_text(["live-a", "live-b", "live-c"])
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.get_by_label("Search")).to_have_value("live")
    cell(page, "live-b", ADD).focus()
    answer("live-c", 5, 1)
    expect(names(page)).to_have_text(["live-c", "live-a", "live-b"])
    answer("live-b", 1, 1)
    expect(names(page)).to_have_text(["live-b", "live-c", "live-a"])
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text("live-b")


def test_long_names_are_shown_whole(page):
    cut = """elements => elements
        .filter(e => e.scrollWidth > e.clientWidth || e.scrollHeight > e.clientHeight + 1)
        .map(e => e.textContent)"""
    for size in LAPTOP, PHONE:
        page.set_viewport_size(size)
        assert {*STUCK, ADD, TAKE} <= set(page.locator(".heat th").all_inner_texts())
        assert page.locator(".heat th, .heat th > *").evaluate_all(cut) == []


def test_names_show_as_typed(page):
    go(page, "class?cohort=Class+B")
    expect(card(page, "Progress")).to_contain_text(MARKUP)
    page.get_by_role("grid").get_by_role("link", name=ODD).click()
    expect(title(page)).to_have_text(ODD)
    page.locator(".skill", has_text=MARKUP).locator("summary").click()
    expect(page.get_by_role("cell").first).to_have_text(f"1. {MARKUP}")


def test_old_answers_are_not_dated_now_and_a_withdrawn_mastery_goes(page, running):
    row = {"learner": "early", "skill": "dosage", "score": 1, "cohort": "Old", "backfill": True}
    running.post([row | {"item": f"dose-{n}"} for n in range(20)])
    go(page, "class?cohort=Old")
    praise = card(page, "Worth a word of praise")
    expect(praise.locator("li p")).to_have_text(["Mastered dosage"])
    stricter = {"skills": {"dosage": {"min_answers": 30}}}
    assert running.http.post("/v1/rules", json=stricter).status_code == 200
    expect(cell(page, "early", "dosage")).not_to_contain_class("mastered")
    expect(praise).not_to_contain_text("Mastered")


def test_the_report_has_every_name_and_no_controls_on_paper(page):
    go(page, "class?cohort=Long")
    expect(title(page)).to_have_text("Long")
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_role("button", name="Print")).to_be_enabled()
    expect(names(page)).to_have_count(70)
    go(page, "class-report?cohort=7B")
    expect(card(page, "Who needs help").get_by_role("link")).to_have_count(5)
    check_access(page)
    page.emulate_media(media="print")
    expect(page.get_by_role("button").or_(page.get_by_role("navigation"))).to_have_count(0)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 2


@pytest.mark.parametrize("sight", ["protanopia", "deuteranopia", "tritanopia"])
def test_the_maps_colours_differ_for_colour_blind_people(page, sight):
    page.context.new_cdp_session(page).send(
        "Emulation.setEmulatedVisionDeficiency", {"type": sight}
    )
    expect(page.locator(".chart")).to_be_attached()
    expect(card(page, "What the class gained").locator(".conclusion")).to_be_visible()
    picture = page.locator(".legend").first
    left = picture.bounding_box()["x"]
    places = [picture.locator(".swatch").nth(at).bounding_box()["x"] - left for at in range(6)]
    image = Image.open(io.BytesIO(picture.screenshot())).convert("RGB")
    seen = [np.array(image.getpixel((x + 11, image.height / 2))) for x in places]
    assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) > 35
