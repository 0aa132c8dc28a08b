"""A browser, and a school for it to look at."""

import time
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.conftest import unavailable
from tests.monitoring.tools import find
from tests.support.data import BANK, lesson
from tests.support.stack import KEY

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}
PATIENCE_MS = 90_000
MARKUP = "<b>x</b>"
ODD = f'{MARKUP} & "é" #?%{{y}}'


def school():
    """Class A learns. In Class B one learner is stuck, one answered long ago, one has odd names."""
    now, adding = time.time(), [item.id for item in BANK.items if item.skills == ("add",)]
    rows = lesson(6, 180, timed=False)
    rows = [row | {"cohort": "Class A", "time": now - 300 + at / 10} for at, row in enumerate(rows)]
    in_b = {"cohort": "Class B", "skills": ["add"]}
    rows += [in_b | {"learner": "stuck", "item": item, "score": 0} for item in adding]
    rows += [
        in_b | {"learner": "absent", "item": item, "score": 1, "time": now - 40 * 86400 + at}
        for at, item in enumerate(adding)
    ]
    return [*rows, in_b | {"learner": ODD, "item": MARKUP, "skills": [MARKUP], "score": 1}]


@contextmanager
def chromium():
    """Playwright keeps an event loop running in this thread, so hold it no longer than a module."""
    found = find("chromium") or find("chromium-browser") or find("google-chrome")
    path = found or unavailable("Chromium was not found. Install it, or run `make servers`.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, timeout=PATIENCE_MS)


@contextmanager
def visit(browser, url, key=KEY):
    """A new tab. It must end with no script error, and ask nothing of any other host."""
    with browser.new_context(viewport=LAPTOP) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, errors = context.new_page(), []
        page.requests_made = []
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        page.on("request", lambda request: page.requests_made.append(request))
        page.goto(f"{url}/#key={key}" if key else url)
        yield page
        assert errors == []
        assert all(each.url.removeprefix("blob:").startswith(url) for each in page.requests_made)


def go(page, address):
    page.evaluate("address => { location.hash = address }", address)


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def check_access(page):
    for size in LAPTOP, PHONE:
        page.set_viewport_size(size)
        found = Axe().run(page).response["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def cell(page, learner, skill):
    return page.get_by_label(f"{learner}, {skill}:")


def title(page):
    return page.get_by_role("heading", level=1)


def date_of(days_ago):
    return time.strftime("%Y-%m-%d", time.localtime(time.time() - days_ago * 86_400))
