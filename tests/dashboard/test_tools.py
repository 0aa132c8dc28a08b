"""The Items, Send and System views in Chromium, on a running service."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from ctm_stream.control import banks
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.ports import Parcel, Topic
from tests.dashboard.support import MARKUP, card, check_access, chromium, go, school, visit
from tests.support.data import BANK
from tests.support.stack import Stack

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


def test_a_flagged_item_comes_first_with_its_change(page):
    go(page, "items")
    first = page.locator(".item").first
    for text in DRIFTED.id, "difficulty has changed", "since bank 1", f"was {2 * DRIFTED.beta:.2f}":
        expect(first).to_contain_text(text)
    expect(first.locator(".scatterlayer .trace")).to_have_count(3)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("Page 2 of 6")


def test_an_empty_service_explains_itself_and_takes_a_dropped_file(browser, embedded):
    def drop(text):
        make = (
            "t => { const d = new DataTransfer(); d.items.add(new File([t], 'm.csv')); return d }"
        )
        page.locator(".drop").dispatch_event(
            "drop", {"dataTransfer": page.evaluate_handle(make, text)}
        )

    embedded.serve("--frozen")
    with visit(browser, embedded.url) as page:
        for view, words in ("items", "as soon as"), ("system", "None yet"), ("class", "No answers"):
            go(page, view)
            expect(page.get_by_role("main")).to_contain_text(words)
        expect(page.get_by_label("An example request")).to_contain_text(f"{embedded.url}/v1/resp")
        check_access(page)
        marks = "Student;Question;Score\nZoë;q1;4\nZoë;q2;0\n007;q1;2,5\n"
        drop(marks)
        expect(page.locator(".card .problem")).to_contain_text("--max-score")
        page.get_by_label("Full marks").fill("5")
        page.get_by_label("Class, if").fill("7b")
        drop(marks)
        expect(page.get_by_role("rowheader")).to_have_text(["007", "Zoë"])
        expect(page.get_by_role("heading", level=1)).to_have_text("7b")


def test_names_show_as_typed(page):
    go(page, "items")
    page.get_by_label("Search").fill(MARKUP)
    expect(page.locator(".item h2")).to_have_text([MARKUP])
    go(page, "system")
    expect(card(page, "Dead letters").locator("code")).to_have_text(MARKUP)
    expect(card(page, "Dead letters")).to_contain_text("JSON")


def test_every_view_passes_axe_and_fits_a_phone(page):
    for address in "items", "system":
        go(page, address)
        view = page.locator(f"#{address.partition('?')[0]}-view")
        view.locator(".chart").first.scroll_into_view_if_needed()
        expect(view.locator(".chart svg").first).to_be_visible()
        check_access(page)
