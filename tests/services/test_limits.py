"""What one client can take of a gateway. Each test stalls or floods a gateway of its own."""

import json
import logging
import socket
import time
from contextlib import ExitStack, suppress

import httpx
import pytest

from ctm_services.http_server import MAX_HEAD_BYTES, make_room_for
from ctm_services.monitoring.logs import Repeats
from deploy.local import free_port
from tests.support.stack import COMMAND, KEY, eventually

ANSWER = json.dumps({"learner": "a", "item": "q", "score": 1}).encode()
POST = b"POST /v1/responses HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n" % len(ANSWER)
WITH_KEY = b"Authorization: Bearer %b\r\n" % KEY.encode()
STALLS = {
    "silent": b"",
    "half a head": b"GET /healthz HTTP/1.1\r\nHo",
    "half a body, no key": POST + b"\r\n{",
    "half a body": POST + WITH_KEY + b"\r\n{",
    "after a reply": b"GET /healthz HTTP/1.1\r\n\r\nGET /",
}


@pytest.fixture
def connect():
    with ExitStack() as opened:

        def to(url, sent=b""):
            address = "127.0.0.1", httpx.URL(url).port
            connection = opened.enter_context(socket.create_connection(address, timeout=60))
            with suppress(ConnectionError):
                connection.sendall(sent)
            return connection

        yield to


def until_closed(connection):
    received = b""
    with suppress(ConnectionError):
        while part := connection.recv(2**16):
            received += part
    return received


def test_more_stalled_connections_than_files_stop_nobody_else(embedded, connect):
    assert make_room_for(1200) == 1200
    probes = f"http://127.0.0.1:{free_port()}"
    script = f"ulimit -n 1024 && exec '{COMMAND}' serve"
    service = embedded.start("-c", script, program="sh", metrics_port=httpx.URL(probes).port)
    url = embedded.http.base_url = service.wait_for(r"Listening on (\S+)\n")[1]
    kinds = [sent for sent in STALLS.values() if WITH_KEY not in sent]
    for number in range(1030):
        connect(url, kinds[number % len(kinds)])
    for _ in range(100):
        connect(probes)
    for address in url, probes:
        assert httpx.get(f"{address}/healthz", timeout=8).status_code == 200
    assert embedded.post(json.loads(ANSWER)).status_code == 200
    assert "Too many open files" not in service.output
    assert len(service.output) < 10_000


def test_a_client_that_stalls_is_cut_off_and_a_slow_or_listening_one_is_not(embedded, connect):
    service = embedded.serve(idle_seconds=2)
    stalled = [connect(embedded.url, sent) for sent in STALLS.values()]
    listening = connect(embedded.url, b"GET /v1/events HTTP/1.1\r\n%b\r\n" % WITH_KEY)
    trickling = connect(embedded.url, b"GET /healthz HTTP/1.1\r\nX: ")
    uploading = connect(embedded.url, POST + WITH_KEY + b"\r\n")
    for at in range(0, len(ANSWER), 3):
        time.sleep(0.25)
        uploading.sendall(ANSWER[at : at + 3])
        with suppress(ConnectionError):
            trickling.sendall(b"x")
    assert uploading.recv(100).startswith(b"HTTP/1.1 202")
    with suppress(ConnectionError):
        trickling.sendall(b"\r\n\r\n")
    assert until_closed(trickling) == b""
    for connection in stalled:
        until_closed(connection)  # It times out if the connection stays open.

    assert listening.recv(2**16).startswith(b"HTTP/1.1 200")
    listening.settimeout(0.1)
    with pytest.raises(TimeoutError):
        until_closed(listening)
    assert "Traceback" not in service.output


def test_a_head_without_end_is_refused(embedded, connect):
    embedded.serve()
    endless = connect(embedded.url, b"GET /healthz HTTP/1.1\r\nX: " + b"x" * MAX_HEAD_BYTES)
    assert b"head is over" in until_closed(endless)


def test_one_key_cannot_use_up_the_rate_or_the_streams_of_others(embedded):
    embedded.serve(key_rate=0.5, max_connections=6)
    made = embedded.http.post("/v1/keys", json={"name": "app", "scopes": ["read"]}).json()
    headers = {"Authorization": f"Bearer {made['key']}"}
    with ExitStack() as streams:
        opening = [embedded.http.stream("GET", "/v1/events", headers=headers) for _ in range(4)]
        assert [streams.enter_context(each).status_code for each in opening] == [200] * 3 + [429]
    eventually(lambda: embedded.http.get("/v1/events?follow=false", headers=headers).is_success)

    replies = [embedded.http.get("/v1/key", headers=headers) for _ in range(40)]
    assert replies[0].status_code == 200
    refused = next(reply for reply in replies if reply.status_code == 429)
    assert "0.5 requests a second" in refused.json()["detail"]
    assert int(refused.headers["Retry-After"]) in (1, 2)
    assert embedded.http.get("/v1/key").status_code == 200
    eventually(lambda: embedded.http.get("/v1/key", headers=headers).is_success)


def test_the_log_takes_only_a_few_of_one_line(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    repeats = Repeats()

    def taken(text):
        return repeats.filter(logging.makeLogRecord({"msg": text}))

    assert sum(taken(f"Invalid request\nsocket {n}") for n in range(1000)) == 10
    assert taken("Another line")
    monkeypatch.setattr(time, "monotonic", lambda: 61.0)
    assert taken("Invalid request")
