"""Launches in Chromium, in a frame on another site, with third-party cookies blocked."""

import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import unavailable
from tests.dashboard.support import LAPTOP, PATIENCE_MS
from tests.integration.tools import command
from tests.lti.lms import Lms
from tests.lti.tools import answer_in_moodle, cohort_of, launched, learner_of, proof
from tests.monitoring.tools import find
from tests.support.stack import Stack, eventually

STRICT = "strict.localhost"
"""A site whose frames are denied every kind of storage."""
BLOCK = 2


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """The settings that block cookies are a profile's, so this browser has one."""
    path = find("chromium") or find("chromium-browser") or find("google-chrome")
    path = path or unavailable("Chromium was not found. Install it, or run `make servers`.")
    profile = tmp_path_factory.mktemp("profile")
    (profile / "Default").mkdir()
    denied = {f"http://127.0.0.1:*,http://{STRICT}:*": {"setting": BLOCK}}
    settings = {"cookie_controls_mode": 1, "content_settings": {"exceptions": {"cookies": denied}}}
    (profile / "Default/Preferences").write_text(json.dumps({"profile": settings}))
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            profile,
            executable_path=path,
            args=["--host-resolver-rules=MAP *localhost 127.0.0.1"],
            viewport=LAPTOP,
            timeout=PATIENCE_MS,
        )
        context.set_default_timeout(PATIENCE_MS)
        yield context
        context.close()


@pytest.fixture(scope="module")
def school(tmp_path_factory, bank_file, browser):
    """An LMS that has registered itself in a frame, as in the guide, and a course in it."""
    with Stack(tmp_path_factory.mktemp("lti")) as service, Lms() as lms:
        service.serve("--bank", bank_file, "--frozen", gradebook_seconds=0.2)
        origins = [f"--origin={lms.url}", f"--origin=http://{STRICT}:{lms.port}"]
        invitation = command(service, "lti", "invite", *origins).strip()
        with browser.new_page() as page:
            page.goto(f"{lms.url}/storage")
            query = f"&openid_configuration={lms.url}/configuration&registration_token=once"
            said = page.evaluate(
                """src => new Promise((resolve) => {
                    onmessage = ({ data }) => resolve(data.subject);
                    document.body.append(Object.assign(document.createElement("iframe"), { src }));
                })""",
                invitation + query,
            )
            assert said == "org.imsglobal.lti.close"
        course = lms.course()
        course.teacher = course.enrol("Instructor", "Teacher")
        course.one, course.two = (course.enrol("Learner", f"Pupil {n}") for n in ("One", "Two"))
        course.ids = answer_in_moodle(service.http, lms, course, course.one, [0, 0, 1])
        yield service, lms, course


@pytest.fixture
def page(browser):
    with browser.new_page() as made:
        errors = []
        made.on("pageerror", lambda error: errors.append(error.stack))
        yield made
        assert errors == []


def open_course(page, school, sub, site="localhost", more=""):
    _, lms, course = school
    page.goto(f"http://{site}:{lms.port}/course?course={course.id}&user={sub}{more}")
    return page.frame_locator("#tool")


def test_a_teacher_sees_the_class_and_turns_grades_on(page, school):
    service, lms, course = school
    requests = []
    page.on("request", lambda request: requests.append((request.url, request.headers)))
    frame = open_course(page, school, course.teacher)
    expect(frame.get_by_role("heading", level=1)).to_have_text(course.title)
    expect(frame.get_by_text("Pupil Two").first).to_be_visible()
    keep = "document.cookie = 'a=1; Secure; SameSite=None'; document.cookie"
    assert page.frame("tool").evaluate(keep) == ""
    for url, headers in requests:
        assert "ctm_link_" not in url.partition("#")[0] + headers.get("referer", "")

    frame.get_by_role("button", name="Gradebook").click()
    frame.get_by_role("checkbox", name="general").check()
    frame.get_by_role("button", name="Send these").click()
    before = eventually(lambda: course.grades("Mastery: general"))[course.one]
    regrade = {"learner": learner_of(lms, course.one), "id": course.ids[0], "score": 1}
    service.http.post("/v1/corrections", json=regrade)
    eventually(lambda: course.grades("Mastery: general")[course.one] > before)


def test_a_new_class_whose_roster_fails_says_why(page, school):
    service, lms, _ = school
    course = lms.course()
    course.is_down = True
    frame = open_course(page, (service, lms, course), course.enrol("Instructor", "T"))
    expect(frame.get_by_role("heading", level=1)).to_have_text(course.title)
    expect(frame.get_by_role("alert")).to_contain_text("answered 503")


def test_a_learner_sees_their_own_page_and_no_classmates(page, school):
    _, lms, course = school
    frame = open_course(page, school, course.one)
    expect(frame.get_by_role("heading", level=1)).to_contain_text("Pupil One")
    with page.expect_request("**/dashboard/api/pulse*") as asked:
        pass
    status = page.frame("tool").evaluate(
        "async ([url, authorization]) => (await fetch(url, {headers: {authorization}})).status",
        [f"v1/mastery?learner={learner_of(lms, course.two)}", asked.value.headers["authorization"]],
    )
    assert status == 403
    expect(frame.get_by_text("Pupil Two")).to_have_count(0)


def test_with_no_storage_it_uses_the_platforms_or_a_new_tab(page, school):
    course = school[2]
    frame = open_course(page, school, course.teacher, STRICT, "&storage=1")
    expect(frame.get_by_role("heading", level=1)).to_have_text(course.title)
    frame = open_course(page, school, course.teacher, STRICT)
    with page.context.expect_page() as opened:
        frame.get_by_role("link", name="Open it in a new tab").click()
    with opened.value as tab:
        expect(tab.get_by_role("heading", level=1)).to_have_text(course.title)


def test_a_launch_begun_elsewhere_signs_nobody_in(page, school):
    _, lms, course = school
    shown = proof(lms, course, course.teacher)
    fields = "".join(f'<input name={name} value="{shown[name]}">' for name in ("state", "id_token"))
    action = lms.registration.get_launch_url()
    page.set_content(f'<form method="post" action="{action}">{fields}<button>Go</button></form>')
    page.get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("began in another browser")


def test_an_app_embeds_links_of_its_own_where_all_storage_is_denied(page, school):
    service, lms, course = school
    launched(lms, course, course.teacher).close()  # For the names.
    site = f"http://{STRICT}:{lms.port}"
    for wanted, heading in [
        ({"cohort": cohort_of(lms, course)}, course.title),
        ({"learner": learner_of(lms, course.one)}, "Pupil One"),
        ({"learner": learner_of(lms, course.one), "seconds": 1}, "expired"),
    ]:
        link = service.http.post("/v1/links", json=wanted | {"origins": [site]}).json()
        page.goto(f"{site}/app?{urlencode({'src': link['url']})}")
        expect(page.frame_locator("#tool").get_by_role("heading", level=1)).to_contain_text(heading)


def test_no_other_site_can_frame_it(page, school):
    with page.expect_event("console", lambda said: "frame-ancestors" in said.text):
        open_course(page, school, school[2].teacher, "other.localhost")
