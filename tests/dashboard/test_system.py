"""Each state of the System view in Chromium, brought about on real servers."""

import asyncio
import os
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest
from playwright.sync_api import expect
from redis import from_url

from ctm_stream.backends.sqlite.database import FILE_NAME
from ctm_stream.ports import Commit, Parcel, Topic
from ctm_stream.recalibrate.calibrator import Calibration
from deploy.local import Kafka, Redis
from tests.dashboard.support import MARKUP, card, check_access, chromium, go, visit
from tests.support.stack import Stack

ANSWER = {"learner": "ada", "item": "q", "score": 1}


@pytest.fixture(scope="module")
def browser():
    """These tests start services of their own."""
    with chromium() as launched:
        yield launched


@contextmanager
def system(browser, stack):
    with visit(browser, stack.url) as page:
        go(page, "system")
        yield page


def says(page, *titles):
    expect(page.locator(".state strong")).to_have_text([*titles])


@contextmanager
def elsewhere(stack, work):
    """Runs `stack.inside(work)` beside the block, since the browser has this thread's loop."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(stack.inside, work)
        yield
        running.result()


def test_refusals_dead_letters_and_a_frozen_or_stopped_service(browser, stack):
    process = stack.serve("--frozen")
    with system(browser, stack) as page:
        says(page, "Running")
        check_access(page)
        for view, words in ("items", "as soon as"), ("class", "No answers"), ("system", "None yet"):
            go(page, view)
            expect(page.get_by_role("main")).to_contain_text(words)

        stack.post([ANSWER, {"learner": "ada"}])
        for score in 7, 8:
            stack.post(ANSWER | {"score": score})
        stack.http.post("/v1/responses", content=b"[{")
        stack.http.post("/v1/responses", json=ANSWER, headers={"Authorization": "Bearer wrong"})
        says(page, "Some of what is sent is turned away")
        refusals = card(page, "Turned away").locator("tbody tr")
        expect(refusals).to_have_count(4)
        for reason in "missing required field item", "cut short", "The key is not known":
            expect(refusals.filter(has_text=reason)).to_contain_text("once/v1/responses")
        expect(refusals.filter(has_text="add max_score")).to_contain_text("2 times")

        nobodys = {"actor": {}, "verb": {"id": "urn:x/answered"}, "object": {"id": MARKUP}}
        for _ in range(2):  # A letter that is published twice counts once.
            stack.http.post("/xapi/statements", json=[nobodys, {"not": "a statement"}])
        says(page, "Some of what is sent is turned away", "2 messages could not be used")
        letters = card(page, "Dead letters").locator("tbody tr")
        expect(letters.filter(has_text="names no learner")).to_contain_text(f"item {MARKUP}")
        expect(letters.filter(has_text="actor")).to_contain_text("No learner or item could be read")
        check_access(page)
        letters.first.get_by_role("button", name="Discard").click()
        expect(letters).to_have_count(1)

        os.kill(process.popen.pid, signal.SIGSTOP)
        says(page, "No word from the service")
        expect(page.locator(".tiles")).to_contain_text("Unknown")
        os.kill(process.popen.pid, signal.SIGCONT)
        expect(page.locator(".state").last).to_contain_text("1 message could not be used")
        process.kill()
        says(page, "No word from the service")
        expect(page.locator(".state")).to_contain_text("cannot be reached")
        check_access(page)
        go(page, "send")
        file = {"name": "late.csv", "mimeType": "text/csv", "buffer": b"learner,item,score"}
        page.locator(".drop input").set_input_files(file)
        expect(card(page, "late.csv")).to_contain_text("The service cannot be reached.")


def test_a_locked_database_is_noticed_though_nobody_sends(browser, embedded):
    embedded.serve("--frozen")
    with system(browser, embedded) as page:
        with closing(sqlite3.connect(embedded.folder / "data" / FILE_NAME, timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            says(page, "The database is locked")
            assert embedded.http.get("/readyz").status_code == 503
            check_access(page)
        says(page, "Running")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="It needs Linux's prlimit")
def test_a_file_that_cannot_grow_is_noticed(browser, embedded):
    process, unlimited = psutil.Process(embedded.serve("--frozen").popen.pid), psutil.RLIM_INFINITY
    with system(browser, embedded) as page:
        process.rlimit(psutil.RLIMIT_FSIZE, (1, unlimited))
        assert embedded.post(ANSWER).status_code == 503
        says(page, "The database cannot be used", "Some of what is sent is turned away")
        process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
        says(page, "Some of what is sent is turned away")
        expect(card(page, "Turned away")).to_contain_text("could not store it")


def test_a_failed_calibration_is_shown_with_its_reason(browser, stack):
    failed = Calibration(time.time(), 1.0, 300, 300, "failed", "It did not converge.")
    with elsewhere(stack, lambda runtime: runtime.control.put("calibration", "last", failed)):
        pass
    stack.serve("--frozen")
    with system(browser, stack) as page:
        says(page, "The last calibration failed")
        expect(card(page, "Calibration")).to_contain_text(failed.reason)


def test_a_store_that_is_full_or_has_been_wiped(browser, kafka, launch, tmp_path):
    server = launch(Redis())
    with Stack(tmp_path, kafka, server, partitions=1) as stack, from_url(server.url) as client:
        stack.serve("--frozen")
        stack.post(ANSWER)
        with system(browser, stack) as page:
            client.config_set("maxmemory", 1)
            stack.post(ANSWER, wait=False)
            says(page, "The store is full")
            client.config_set("maxmemory", 0)
            says(page, "Running")
            client.flushall()
            says(page, "The store cannot be used")
            expect(page.locator(".state")).to_contain_text("ctm-stream rebuild")


def test_no_scorer_a_backlog_and_servers_that_are_down(browser, launch, tmp_path):
    kafka, redis, is_seen = launch(Kafka()), launch(Redis()), False

    async def crawl(runtime):
        """A scorer that gets through two messages a second."""
        store, installation = runtime.backend.store, runtime.control.installation.id
        store.claim(0, "slow", installation, create=True)
        for offset in range(400):
            store.commit(0, "slow", offset, Commit(offset + 1, {}, None, {}))
            await asyncio.sleep(0.5)
            if is_seen:
                return

    async def produce_garbage(runtime):
        await runtime.backend.log.append([Parcel(Topic.RESPONSES, 0, [b"a"], [MARKUP.encode()])])

    with Stack(tmp_path, kafka, redis, partitions=1) as stack:
        stack.serve(command="gateway")
        stack.post([ANSWER] * 500, wait=False)
        with system(browser, stack) as page:
            says(page, "Nothing is being scored")
            expect(page.locator(".tiles")).to_contain_text("Waiting500")
            check_access(page)
            with elsewhere(stack, crawl):
                says(page, "Scoring is behind")
                is_seen = True
            with elsewhere(stack, produce_garbage):
                stack.start("scorer")
            says(page, "1 message could not be used")
            expect(card(page, "Dead letters").locator("code")).to_have_text(MARKUP)
            expect(card(page, "Dead letters")).to_contain_text("JSON")

            for server, name in (redis, "Redis"), (kafka, "Kafka"):
                server.kill()
                says(page, f"{name} does not answer", "1 message could not be used")
                check_access(page)
            shown = stack.http.get("/dashboard/api/system").text
            assert kafka.brokers not in shown
