"""The dashboard in Chromium, on a running service."""

import io
import re
from itertools import combinations
from urllib.parse import quote

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from PIL import Image
from playwright.sync_api import expect

from ctm_stream.control import banks
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.ports import Parcel, Topic
from tests.dashboard.support import MARKUP, ODD, card, check_access, chromium, go, school, visit
from tests.support.data import BANK
from tests.support.stack import KEY, Stack

CLASS_A, CLASS_B = "class?cohort=Class+A", "class?cohort=Class+B"
DRIFTED = replace(BANK.items[41], beta=BANK.items[41].beta / 2, flags=("drifted",))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """With an earlier bank, a flagged item and a dead letter."""

    async def prepare(runtime):
        await banks.start(runtime.control, BANK)
        await runtime.backend.log.append([Parcel(Topic.RESPONSES, 0, [b"a"], [MARKUP.encode()])])

    with Stack(tmp_path_factory.mktemp("dashboard")) as stack:
        stack.inside(prepare)
        items = tuple(DRIFTED if item.id == DRIFTED.id else item for item in BANK.items)
        save_bank(replace(BANK, items=items), stack.folder / "bank.json")
        stack.process = stack.serve("--bank", "bank.json", "--frozen")
        assert stack.post(school()).status_code == 200
        yield stack


@pytest.fixture(scope="module")
def browser(running):
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, running):
    with visit(browser, running.url) as opened:
        expect(opened.get_by_role("grid")).to_be_visible()
        yield opened


def cell(page, learner, skill):
    return page.get_by_label(f"{learner}, {skill}:")


def test_the_link_signs_in_and_its_key_goes_nowhere_else(page, running):
    assert KEY not in page.url
    page.reload()
    expect(page.get_by_role("grid")).to_be_visible()
    for request in page.requests_made[1:]:
        assert KEY not in request.url
        assert not request.headers.get("referer")
    assert KEY not in running.process.output

    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not known")
    check_access(page)
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("grid")).to_be_visible()


def test_the_map_shows_the_services_figures_and_no_evidence_is_not_zero(page, running):
    go(page, CLASS_B)
    stuck = running.mastery("stuck")["add"]
    expect(cell(page, "stuck", "add")).to_contain_class("help")
    assert int(cell(page, "stuck", "add").inner_text()) == pytest.approx(
        100 * stuck["mastery"], abs=0.6
    )
    upper = cell(page, "stuck", "add").evaluate("cell => cell.style.getPropertyValue('--upper')")
    assert float(upper) == pytest.approx(stuck["upper"], abs=1e-3)
    expect(cell(page, "stuck", MARKUP)).to_have_text("")
    expect(cell(page, "stuck", MARKUP)).to_have_class("none")
    expect(cell(page, "absent", "add")).to_contain_class("stale mastered")
    expect(card(page, "Needs help now").get_by_role("link")).to_have_text(["stuck"])
    go(page, CLASS_A)
    expect(card(page, "Just grew").get_by_role("link").first).to_contain_text("learner-")
    expect(card(page, "Progress").locator(".scatterlayer .trace")).to_have_count(3)


def test_sort_search_and_export(page):
    page.get_by_role("combobox", name="Class").select_option("Class B")
    names = page.get_by_role("rowheader")
    expect(names).to_have_count(3)
    page.get_by_role("button", name="add", exact=True).click()
    expect(names).to_have_text(["stuck", "absent", ODD])
    page.get_by_role("columnheader").last.click()
    expect(names).to_have_text(["absent", "stuck", ODD])
    page.get_by_label("Sort by").select_option("Needs help first")
    expect(names.first).to_have_text("stuck")
    page.get_by_label("Search").fill("STU")
    expect(names).to_have_text(["stuck"])
    page.get_by_label("Search").fill("add")
    expect(page.get_by_role("columnheader")).to_have_text(["Learner", "add"])
    with page.expect_download() as saved:
        page.get_by_role("button", name="Export CSV").click()
    assert set(pl.read_csv(saved.value.path())["learner"]) == {"stuck", "absent", ODD}


def test_it_is_live_and_typing_survives_an_update(page, running):
    go(page, "class?cohort=Live")
    expect(page.get_by_role("heading", name="Live")).to_be_visible()
    page.get_by_label("Search").press_sequentially("new")
    running.post({"learner": "newcomer", "item": "item-01", "score": 1, "cohort": "Live"})
    expect(cell(page, "newcomer", "add")).to_be_visible()
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.get_by_label("Search")).to_have_value("new")


def test_a_long_class_grows_as_it_is_scrolled(page, running):
    running.post(
        [{"learner": f"n{n}", "item": "q", "score": 1, "cohort": "Long"} for n in range(55)]
    )
    go(page, "class?cohort=Long")
    page.get_by_role("rowheader", name="n29").scroll_into_view_if_needed()
    expect(page.get_by_role("rowheader").last).to_have_text("n54")


def test_an_outage_is_shown_and_recovered_from(page):
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    expect(page.get_by_role("grid")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_charts_come_after_an_outage_that_cut_off_their_code(page):
    page.route("**/plotly.js", lambda route: route.abort(), times=1)
    with page.expect_event("requestfailed", lambda request: request.url.endswith("plotly.js")):
        page.reload()
    go(page, CLASS_B)
    expect(card(page, "Progress").locator(".scatterlayer .trace").first).to_be_attached()


def test_the_keyboard_alone_reaches_a_learners_skill(page, running):
    go(page, CLASS_A)
    expect(cell(page, "learner-2", "share")).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("!!document.activeElement.closest('.heat')"):
            break
    for key in "ArrowDown", "ArrowDown", "End", "ArrowLeft":
        page.keyboard.press(key)
    expect(cell(page, "learner-2", "share")).to_be_focused()
    expect(page.locator("#pointed")).to_contain_text("learner-2, share")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("learner-2")
    first, row = page.locator(".skill").first, running.mastery("learner-2")["share"]
    expect(first.get_by_role("heading")).to_have_text("share")
    expect(first.locator(".figure")).to_have_text(f"{100 * row['mastery']:.0f}")
    expect(first.locator(".scatterlayer .point")).to_have_count(row["answers"])
    events = running.http.get("/v1/learner/events?learner=learner-2&skill=share").json()["events"]
    expect(first.locator(".annotation")).to_have_count(len(events))
    expect(
        first.get_by_role("img", name="Where mastery may be").locator(".js-fill")
    ).to_be_visible()
    expect(first.locator(".next")).to_contain_text("chance of success")


def test_names_show_as_typed(page):
    go(page, CLASS_B)
    expect(card(page, "Progress")).to_contain_text(MARKUP)
    page.get_by_role("grid").get_by_role("link", name=ODD).click()
    expect(page.get_by_role("heading")).to_have_text([ODD, MARKUP])
    page.locator(".scatterlayer .point").hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(f"{MARKUP}: right")


def test_every_view_passes_axe_and_fits_a_phone(page):
    for address in CLASS_B, f"learner?id={quote('learner-1')}":
        go(page, address)
        view = page.locator(f"#{address.partition('?')[0]}-view")
        view.locator(".chart").first.scroll_into_view_if_needed()
        expect(view.locator(".chart svg").first).to_be_visible()
        check_access(page)


@pytest.mark.parametrize("sight", ["protanopia", "deuteranopia", "tritanopia"])
def test_the_maps_colours_differ_for_colour_blind_people(page, sight):
    page.context.new_cdp_session(page).send(
        "Emulation.setEmulatedVisionDeficiency", {"type": sight}
    )
    expect(page.locator(".legend .swatch").first).to_be_visible()
    boxes = [page.locator(".legend .swatch").nth(at).bounding_box() for at in range(6)]
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    seen = [np.array(picture.getpixel((box["x"] + 11, box["y"] + 7))) for box in boxes]
    assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) > 35


def test_a_teachers_key_shows_one_class(browser, running):
    wanted = {"name": "teacher", "scopes": ["read"], "cohorts": ["Class B"]}
    with visit(
        browser, running.url, running.http.post("/v1/keys", json=wanted).json()["key"]
    ) as page:
        expect(page.get_by_role("rowheader")).to_have_count(3)
        expect(page.get_by_role("option", name="Class")).to_have_text(["Class B"])
        expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(3)
        go(page, "learner?id=learner-1")
        expect(page.get_by_role("alert")).to_contain_text("none of this key's cohorts")


def test_the_demos_link_shows_a_class_growing_under_a_new_bank(browser, embedded):
    demo = embedded.start("demo", "--port", "0")
    url, key = demo.wait_for(r"(http\S+)/#key=(\S+)\n", 400).groups()
    with visit(browser, url, key) as page:
        expect(page.locator(".live")).to_contain_text(re.compile("bank [1-9]"))
        expect(card(page, "Just grew").get_by_role("link").first).to_be_visible()
    demo.wait_for("First growth")
    assert demo.stop() == 0
    assert len(demo.output.splitlines()) < 30


def test_old_answers_are_not_dated_now_and_a_withdrawn_mastery_is_not_labelled(page, running):
    row = {"learner": "early", "skill": "dosage", "score": 1, "cohort": "Old", "backfill": True}
    running.post([row | {"item": f"dose-{n}"} for n in range(20)])
    go(page, "class?cohort=Old")
    expect(card(page, "Just mastered")).to_contain_text("dosage · undated")
    go(page, "learner?id=early")
    expect(page.locator(".skill")).to_contain_text("Mastered after")
    stricter = {"skills": {"dosage": {"min_answers": 30}}}
    assert running.http.post("/v1/rules", json=stricter).status_code == 200
    page.reload()
    expect(page.locator(".skill")).to_contain_text("20 answers")
    expect(page.locator(".skill")).not_to_contain_text("Mastered")
