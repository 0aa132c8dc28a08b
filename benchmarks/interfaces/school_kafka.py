"""Times a school's messages, put straight on Kafka, at a usual size and at ten times that.

python -m benchmarks.interfaces.school_kafka [--scale 10]

The sizes are those of school.py. A plain producer sends each message by itself, and a job ends when
all are scored. It fails if a job's CPU time in the service grows clearly faster than the size.
"""

import asyncio
import json
from contextlib import AsyncExitStack, closing
from itertools import chain

from aiokafka import AIOKafkaProducer

from benchmarks.interfaces.school import School, bank_at, compare, scale_options, with_effort
from benchmarks.serving import serving
from ctm_services.runtime import open_runtime
from ctm_services.settings import Settings
from ctm_stream.ingest.sender import Sender
from ctm_stream.recovery import erasure


class Producer(School):
    def __init__(self, stack, bank, scale):
        super().__init__(stack, bank, scale)
        self._runner, self._open, self._letters = asyncio.Runner(), AsyncExitStack(), 0
        self._runner.run(self._connect(Settings(**stack.settings)))

    async def _connect(self, settings):
        runtime = await self._open.enter_async_context(open_runtime(settings, serving=False))
        self._sender = Sender(runtime.backend, runtime.control, wait_seconds=150)
        self._topic = f"{settings.prefix}.responses"
        self._producer = await self._open.enter_async_context(
            AIOKafkaProducer(bootstrap_servers=settings.kafka_brokers, enable_idempotence=True)
        )

    def close(self):
        with self._runner:
            self._runner.run(self._open.aclose())

    async def _deliver(self, records):
        await asyncio.gather(*[await self._producer.send(self._topic, *each) for each in records])
        await erasure.let_ledger_catch_up(self._sender)

    def send(self, messages, letters=0):
        """`letters` of the messages are meant to become dead letters."""
        records = [(json.dumps(each).encode(), each["learner"].encode()) for each in messages]
        took = self.timed(lambda: self._runner.run(self._deliver(records)))
        self._letters += letters
        listed = self.stack.http.get("/v1/dead-letters?limit=1").json()
        if listed["total"] != self._letters:
            raise SystemExit(f"There should be {self._letters} dead letters: {listed}")
        return took

    def named(self, name, *arguments, **options):
        """`answers`, each with an id."""
        rows = self.answers(*arguments, **options)
        return [row | {"id": f"{name}-{n}"} for n, row in enumerate(rows)]


def order(kind, answer, *fields, **more):
    """An instruction about an answer, or about its learner."""
    kept = ("learner", "tenant", *fields)
    return {"ctm": kind, **{name: answer[name] for name in kept if name in answer}, **more}


def answers(school):
    learners, taught, send = school.learners, school.taught, school.send
    school.call("POST", "/v1/curriculum", {"skills": school.curriculum})
    send(school.named("warm", [f"early-{n}" for n in range(100)], 30, taught))
    school.sent = school.named("plain", learners, 30, taught)
    yield "answers, under a curriculum", send(school.sent)

    def others(name):
        return school.named(name, [f"{name}-{who}" for who in learners], 30, taught)

    marks = [row | {"score": n % 5, "max_score": 4} for n, row in enumerate(others("marks"))]
    yield "answers with marks", send(marks)
    yield "variants with hints and seconds", send(with_effort(others("variants")))
    names = {"item": "question", "score": "points", "time": "timestamp"}
    respelt = [{names.get(k, k): value for k, value in row.items()} for row in others("respelt")]
    yield "answers in a file's spelling", send(respelt)
    yield "a late answer each", send(school.named("late", learners, 1, taught, first_day=15.5))
    conflicts = [row | {"score": 0.5} for row in marks[: len(learners)]]
    yield "a conflict each", send(conflicts, letters=len(conflicts))


def instructions(school):
    learners, send, count = school.learners, school.send, len(school.learners)
    first, second, third, fourth = (school.sent[n * count :][:count] for n in (5, 10, 15, 20))
    yield "a regrade each", send([order("regrade", row, "id", score=0.5) for row in first])
    yield "a void each", send([order("void", row, "id") for row in second])
    by_time = [order("regrade_at", row, "item", "time", id="again", score=0.5) for row in third]
    yield "a regrade by time each", send(by_time)
    new = school.named("mixed", learners, 1, school.taught, first_day=31)
    regrades = [order("regrade", row, "id", score=0.5) for row in fourth]
    yield "an answer and a regrade each, in turn", send([*chain(*zip(new, regrades, strict=True))])
    places = [
        order("enrol", row, cohort=f"set-{n % (12 * school.scale)}", name=f"Pupil {n}")
        for n, row in enumerate(first)
    ]
    yield "enrol each", send(places)
    yield "take each out", send([each | {"member": False} for each in places])
    school.call("POST", "/v1/imports", school.log(learners, 10, school.taught, first_day=0.5))
    number = int(school.last.json()["id"], 16)
    yield "undo an import", send([order("undo", row, **{"import": number}) for row in first])
    school.call("POST", "/v1/rules", {"threshold": 0.7})
    new = school.named("ruled", learners, 1, school.taught, first_day=32)
    yield "an answer each, after new rules", send(new)
    yield "erase a year", send([order("erase", row) for row in first[: 30 * school.scale]])


def tenants(school):
    count, schools = len(school.learners), 10 * school.scale
    rows = school.named("tenant", school.learners, 30, school.taught)
    rows = [row | {"tenant": f"school-{n % count % schools}"} for n, row in enumerate(rows)]
    yield "tenants: answers", school.send(rows)
    regrades = [order("regrade", row, "id", score=0.5) for row in rows[:count]]
    yield "tenants: a regrade each", school.send(regrades)
    yield (
        "tenants: enrol each",
        school.send([order("enrol", row, cohort="7B") for row in rows[:count]]),
    )


def jobs(scale):
    bank = bank_at(scale)
    with serving(bank, cluster=True) as stack, closing(Producer(stack, bank, scale)) as school:
        for part in answers, instructions, tenants:
            yield from part(school)


if __name__ == "__main__":
    compare(jobs, scale_options(__doc__).parse_args().scale)
