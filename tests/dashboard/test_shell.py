"""The dashboard's frame in Chromium: signing in, what a key may open, and outages."""

import os
import re
import signal
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.dashboard.classes import ADD, GROWN, IDS, STUCK
from tests.dashboard.support import PATIENCE_MS, card, cell, check_access, go, title, visit
from tests.lti.lms import Lms
from tests.support.stack import KEY


def made(running, path, **wanted):
    return running.http.post(path, json=wanted).raise_for_status().json()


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


def test_a_new_tab_opens_the_learner_and_signs_out_with_the_first(page):
    for target in page.get_by_role("grid").get_by_role("link", name=GROWN), cell(page, GROWN, ADD):
        with page.context.expect_page() as opened:
            target.click(modifiers=["Control"])
        expect(title(opened.value)).to_have_text(GROWN)
    assert page.evaluate("localStorage.length + document.cookie.length") == 0
    page.get_by_role("button", name="Sign out").click()
    expect(title(opened.value)).to_have_text("Sign in")


def test_another_class_is_refused_with_a_way_back(browser, running):
    key = made(running, "/v1/keys", name="teacher", scopes=["read"], cohorts=["7B"])["key"]
    with visit(browser, running.url, key) as page:
        expect(title(page)).to_have_text("7B")
        expect(page.get_by_role("combobox", name="Class")).to_have_count(0)
        expect(page.get_by_role("link", name="Send", exact=True)).to_have_count(0)
        ways_back = {
            "class?cohort=7C": "Class",
            "learner?id=c-1": "Back to your class",
            "class-report?cohort=7C": "Back to your class",
        }
        for address, way_back in ways_back.items():
            go(page, address)
            page.reload()
            expect(page.get_by_role("alert")).to_contain_text("not in any class that you have")
            page.get_by_role("link", name=way_back, exact=True).click()
            expect(title(page)).to_have_text("7B")
        go(page, "class?cohort=7C")
        expect(page.get_by_role("alert")).to_be_visible()
        check_access(page)


def test_a_link_to_a_class_shows_it_alone_and_survives_a_reload(browser, running):
    with visit(browser, running.url, None) as page:
        page.goto(made(running, "/v1/links", cohort="7B")["url"])
        expect(title(page)).to_have_text("7B")
        expect(page.get_by_role("navigation")).to_have_count(0)
        cell(page, GROWN, ADD).click()
        page.reload()
        expect(title(page)).to_have_text(GROWN)
        go(page, "system")
        expect(title(page)).to_have_text("7B")
        assert page.evaluate("sessionStorage.length + document.cookie.length") == 0
        check_access(page)


def test_a_link_to_a_class_passes_to_a_new_tab_and_not_to_a_copied_address(browser, running):
    link, other = (made(running, "/v1/links", cohort=cohort) for cohort in ("7B", "7C"))
    with visit(browser, running.url, None) as page:
        page.goto(other["url"])
        expect(title(page)).to_have_text("7C")
        first = page.context.new_page()
        first.goto(link["url"])
        with page.context.expect_page() as opened:
            first.get_by_role("grid").get_by_role("link", name=GROWN).click(modifiers=["Control"])
        expect(title(opened.value)).to_have_text(GROWN)
        assert link["token"] not in first.content() + opened.value.url
        with visit(browser, running.url, None) as elsewhere:
            elsewhere.goto(opened.value.url)
            expect(title(elsewhere)).to_have_text("This address alone opens nothing")
        first.close()
        opened.value.reload()
        expect(title(opened.value)).to_have_text(GROWN)


def test_a_class_in_another_sites_frame_opens_a_learner_in_a_new_tab(browser, running):
    with Lms() as lms, browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        link = made(running, "/v1/links", cohort="7B", origins=[lms.url])
        page = context.new_page()
        page.goto(f"{lms.url}/app?{urlencode({'src': link['url']})}")
        page.locator("#tool").evaluate("frame => { frame.width = 1200; frame.height = 700 }")
        grid, control = page.frame_locator("#tool").get_by_role("grid"), {"modifiers": ["Control"]}
        name, figure = grid.get_by_role("link", name=GROWN), cell(grid, GROWN, ADD)
        for target, how in (name, control), (name, {"button": "middle"}), (figure, control):
            with context.expect_page() as opened:
                target.click(**how)
            expect(title(opened.value)).to_have_text(GROWN)
            assert link["token"] not in opened.value.url


def test_a_link_to_a_learner_shows_their_own_page_until_it_ends(browser, running):
    key = made(running, "/v1/keys", name="app", scopes=["read"])
    bearer = {"Authorization": f"Bearer {key['key']}"}
    link = running.http.post("/v1/links", json={"learner": IDS[GROWN]}, headers=bearer).json()
    with visit(browser, running.url, None) as page:
        page.goto(link["url"])
        for address in "class?cohort=7B", f"own?id={IDS[STUCK[0]]}":
            go(page, address)
            expect(title(page)).to_have_text(f"Hello, {GROWN}")
        expect(page.get_by_role("link")).to_have_count(0)
        running.http.delete(f"/v1/keys/{key['id']}").raise_for_status()
        expect(title(page)).to_have_text("This link has expired")
        check_access(page)


def test_a_new_bank_is_explained_to_a_teacher_and_not_to_a_learner(page):
    def go_live(version):
        def pulse(route):
            route.fulfill(json=route.fetch().json() | {"bank_version": version})

        page.route("**/api/pulse*", pulse)
        expect(page.locator(".live")).to_contain_text(f"bank {version}")

    go(page, f"own?id={IDS[GROWN]}")
    expect(title(page)).to_have_text(f"Hello, {GROWN}")
    go_live(98)
    assert page.locator("#notice").inner_text() == ""
    go(page, "class")
    expect(title(page)).to_have_text("7B")
    go_live(99)
    expect(page.locator("#notice")).to_contain_text("figures may move a little")
    page.unroute_all(behavior="ignoreErrors")


def test_a_frozen_service_is_warned_of_in_view(page, running):
    page.mouse.wheel(0, 5000)
    expect(title(page)).not_to_be_in_viewport()
    os.kill(running.process.popen.pid, signal.SIGSTOP)
    try:
        # The other possible cause of a warning, a request that timed out, has other words.
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        expect(page.get_by_role("alert")).to_be_in_viewport()
        expect(page.locator(".live")).to_have_text("Not live")
    finally:
        os.kill(running.process.popen.pid, signal.SIGCONT)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_an_outage_keeps_the_page_and_is_said_in_plain_words(page):
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    page.get_by_role("button", name="Export CSV").click()
    expect(page.get_by_role("status")).to_have_text("The service cannot be reached.")
    expect(page.get_by_role("grid")).to_be_visible()
    check_access(page)
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_charts_come_after_an_outage_that_cut_off_their_code(page):
    page.route("**/plotly.js", lambda route: route.abort(), times=1)
    with page.expect_event("requestfailed", lambda request: request.url.endswith("plotly.js")):
        page.locator(".chart").scroll_into_view_if_needed()
    go(page, "class?cohort=Class+A")
    expect(title(page)).to_have_text("Class A")
    page.locator(".chart").scroll_into_view_if_needed()
    expect(card(page, "Progress").locator(".scatterlayer .trace")).to_have_count(3)


def test_the_demo_shows_a_class_growing_and_then_that_it_has_stopped(browser, embedded, running):
    if "kafka_brokers" in running.settings:
        pytest.skip("The demo is embedded")
    demo = embedded.start("demo", "--port", "0")
    url, key = demo.wait_for(r"(http\S+)/#key=(\S+)\n", 400).groups()
    with visit(browser, url, key) as page:
        expect(page.locator(".live")).to_contain_text(re.compile("bank [1-9]"))
        expect(card(page, "Worth a word of praise")).to_contain_text(re.compile("Grew in|Mastered"))
        demo.wait_for("First growth")
        page.mouse.wheel(0, 5000)
        assert demo.stop() == 0
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        expect(page.get_by_role("alert")).to_be_in_viewport()
    assert len(demo.output.splitlines()) < 30
