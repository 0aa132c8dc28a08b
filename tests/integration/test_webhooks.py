import time

from tests.integration.tools import Receiver, command, get, kept_events, learn
from tests.support.stack import eventually


def trouble(service, receiver):
    rows = get(service.http, "/v1/webhooks")["webhooks"]
    return next(row["trouble"] for row in rows if row["id"] == receiver.id)


def test_chosen_events_arrive_signed_and_in_order_beside_dead_receivers(
    service, receiver, learner, cohort
):
    earlier = learn(service, f"{learner}-earlier", cohort=cohort)
    eventually(lambda: kept_events(service.http, cohort=cohort) == earlier)
    hanging, gone, moved = receiver(None), receiver(410), receiver(307)
    plain, all_news = receiver(cohorts=[cohort]), receiver(cohorts=[cohort], backfill=True)
    growth = receiver(cohorts=[cohort], types=["ctm.growth"])
    learn(service, f"{learner}-other")
    old = learn(service, f"{learner}-old", cohort=cohort, backfill=True)
    events = learn(service, learner, cohort=cohort)

    eventually(lambda: plain.taken == events and len(all_news.taken) == len(old + events))
    eventually(lambda: growth.taken == [event for event in events if event["type"] == "ctm.growth"])
    assert plain.content_type == "application/cloudevents+json"
    assert eventually(lambda: hanging.tries)
    assert eventually(lambda: trouble(service, gone))["stopped"]
    assert eventually(lambda: trouble(service, moved))["error"] == "It answered 307"
    assert len(gone.tries) <= 2
    listing = command(service, "webhooks", "list")
    assert "stopped" in listing
    assert plain.secret not in listing + service.http.get("/v1/webhooks").text
    assert plain.taken == events


def test_failures_are_retried_and_hold_up_neither_others_nor_an_erasure(service, receiver, learner):
    erased, kept, other = (f"{learner}-{name}" for name in ("erased", "kept", "other"))
    flaky = receiver(lambda event: 200 if event["data"]["learner"] == other else 500)
    learn(service, erased)
    late, prompt = learn(service, kept), learn(service, other)
    eventually(lambda: flaky.taken == prompt)
    assert service.http.delete("/v1/learner", params={"learner": erased}).status_code == 200

    def tries():
        return [at for at, event in flaky.tries if event == late[0]]

    first, second, third = eventually(lambda: len(tries()) > 2 and tries()[:3])
    assert (second - first > 0.7, third - second > 1.4) == (True, True)
    flaky.answer = 204
    eventually(lambda: flaky.taken == prompt + late)
    eventually(lambda: trouble(service, flaky) is None)
    time.sleep(2)
    assert flaky.taken == prompt + late


def test_undelivered_events_outlive_a_killed_notifier(stack, bank_file, learner):
    process, down = stack.serve("--bank", bank_file, "--frozen"), Receiver(503)
    try:
        down.subscribe(stack)
        events = learn(stack, learner)
        eventually(lambda: len(down.tries) > 1)
        process.kill()
        down.answer = 200
        stack.start("notifier" if "kafka_brokers" in stack.settings else "serve")
        eventually(lambda: down.taken == events)
    finally:
        down.close()


def test_a_webhook_needs_a_web_address(service):
    for url in "", "hook", "ftp://127.0.0.1/x", "http://", "http://127.0.0.1:99999":
        assert service.http.post("/v1/webhooks", json={"url": url}).status_code == 422
