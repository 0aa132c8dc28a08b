"""What the tests of the HTTP interface share."""

import functools
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook
from typer.testing import CliRunner

from ctm_services.cli import app
from ctm_stream.ports import Parcel, Topic
from tests.support.data import lesson
from tests.support.stack import KEY

_lesson = functools.cache(lambda: lesson(1, 200, timed=False))


def answer(learner, **fields):
    return {"learner": learner, "item": "item-01", "score": 1, "skill": "add", **fields}


def learn(service, learner, **fields):
    """Sends a lesson in which the learner grows, and returns its events."""
    reply = service.post([row | {"learner": learner} | fields for row in _lesson()])
    events = [event for result in reply.json()["results"] for event in result["events"]]
    assert len(events) > 2
    return events


def get(http, path, **query):
    reply = http.get(path, params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()


def every_page(http, path, field, **query):
    found, cursor = [], {}
    while True:
        page = get(http, path, **query, **cursor)
        found += page[field]
        if page["next"] is None:
            return found
        cursor = {"cursor": page["next"]}


def messages(reply):
    """(id, event) from a stream of server-sent events. Only the id, where there is no event."""
    fields = {}
    for line in reply.iter_lines():
        if line:
            name, _, fields[name] = line.partition(": ")
        else:
            yield fields["id"], json.loads(fields.get("data", "null"))
            fields = {}


def kept_events(http, after="start", **query):
    with http.stream(
        "GET", "/v1/events", params={"after": after, "follow": False, **query}
    ) as reply:
        assert reply.status_code == 200
        return [event for _, event in messages(reply) if event]


def command(service, *arguments, input=None):
    environment = {"CTM_URL": service.url, "CTM_API_KEY": KEY}
    words = [*map(str, arguments)]
    result = CliRunner().invoke(app, words, input, environment, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def produce(service, *pairs):
    """Writes (key, value) to the responses topic. An embedded service must have stopped first."""
    keys, values = map(list, zip(*pairs, strict=True))
    service.inside(
        lambda runtime: runtime.backend.log.append([Parcel(Topic.RESPONSES, 0, keys, values)])
    )


class Receiver:
    """`answer` is a status, a function from the event to one, or None to hang."""

    def __init__(self, answer):
        self.answer, self.tries, self.taken = answer, [], []
        self._closing = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                status = receiver._take(body, dict(self.headers))
                with suppress(OSError):
                    self.send_response(status)
                    self.send_header("Location", "/elsewhere")
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def subscribe(self, service, **subscription):
        reply = service.http.post("/v1/webhooks", json={"url": self.url, **subscription})
        assert reply.status_code == 201, reply.text
        self.id, self.secret = reply.json()["id"], reply.json()["secret"]
        return self

    def _take(self, body, headers):
        event = Webhook(self.secret).verify(body, headers)
        assert headers["webhook-id"] == event["id"]
        self.content_type = headers["content-type"]
        status = self.answer(event) if callable(self.answer) else self.answer
        self.tries.append((time.monotonic(), event))
        if status is None:
            self._closing.wait()
        elif status < 300:
            self.taken.append(event)
        return status or 500

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
