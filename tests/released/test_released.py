"""What each release stored opens whole, and gives what that release gave.

A folder here is one release's SQLite file, cluster and backup, each with that release's answers.
record.py made them, and tells the story that they hold.
"""

import json
import lzma
from contextlib import closing
from pathlib import Path

import pytest

from tests.integration.tools import Receiver, get, kept_events, learn
from tests.released.load import load_backup, load_cluster, load_sqlite
from tests.support.stack import eventually

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/sqlite.xz"))
VERDICTS = ("mastered", "mastered_once", "struggling")


def assert_holds(now, then, place="reply"):
    """A later release may add fields to a reply, and may round its last digit another way.

    Its rules may also reach a verdict sooner, and find more events in the same history.
    """
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{place} has no {name}"
            if name == "events":
                stored = {event["id"] for event in value}
                assert all(e["backfill"] for e in now[name] if e["id"] not in stored), place
                assert_holds([e for e in now[name] if e["id"] in stored], value, f"{place}.events")
            elif not (name in VERDICTS and value is False):
                assert_holds(now[name], value, f"{place}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{place}[{number}]")
    else:
        assert now == (pytest.approx(then, abs=2e-6) if isinstance(then, float) else then), place


def under_one_bank(then):
    """Learners who began under an earlier bank are scored again, as `rebuild --rescore` did."""
    was, again = then["later_mastery"], then["rescored_mastery"]
    return [learner for learner in then["mastery"] if was[learner] == again[learner]]


def check_first_mastery(stack, then):
    same = under_one_bank(then)
    assert 0 < len(same) < len(then["mastery"])
    check_mastery(stack, {learner: then["mastery"][learner] for learner in same})


def check_mastery(stack, then):
    assert_holds({learner: [*stack.mastery(learner).values()] for learner in then}, then, "mastery")


def export(stack, learner):
    return get(stack.http, "/v1/learner/export", learner=learner)


def outcomes(stack, requests):
    replies = [stack.http.post(path, params={"wait": True}, json=body) for path, body in requests]
    assert {reply.status_code for reply in replies} == {200}
    results = [reply.json()["results"] for reply in replies if "results" in reply.json()]
    return [row["outcome"] for rows in results for row in rows]


def check_events_found_again(stack, then):
    """A backup holds no events. A restore finds them in the answers, by today's rules."""
    for learner, held in then["learners"].items():
        had = {event["type"] for event in held.pop("events")}
        found = get(stack.http, "/v1/trajectory", learner=learner)["events"]
        if learner != "waiting" and "ctm.mastered" in had:
            assert "ctm.mastered" in {event["type"] for event in found}, learner


def check_whole(stack, then):
    def scores(held):
        return [answer["score"] for answer in held["answers"]]

    for learner, held in then["learners"].items():  # Some messages were left unscored.
        eventually(lambda who=learner, held=held: scores(export(stack, who)) == scores(held))
        assert_holds(export(stack, learner), held, learner)
    for path, reply in then["reads"].items():
        assert_holds(get(stack.http, path), reply, path)
    stream = {event["id"]: event["data"] for event in kept_events(stack.http)}
    assert stream.keys() >= set(then["stream"])
    # Only the messages that were left unscored may bring more: a re-scoring sends none.
    assert {stream[new]["learner"] for new in stream.keys() - then["stream"]} <= {"waiting"}
    check_first_mastery(stack, then)


def check_keys(stack, keys):
    def status(key, learner):
        headers = {"Authorization": f"Bearer {keys[key]}"}
        return stack.http.get(f"/v1/mastery?learner={learner}", headers=headers).status_code

    assert status("teacher", "ana") == 200
    assert status("teacher", "learner-01") == status("app", "ana") == 403
    assert status("revoked", "ana") == 401


def check_repeats(stack, then):
    assert outcomes(stack, then["repeats"]) == then["repeat_outcomes"]
    assert set(then["repeat_outcomes"]) == {"duplicate", "voided", "erased"}
    (stack.folder / "quiz.csv").write_text(then["quiz"])
    stack.run("send", "quiz.csv", "--url", stack.url, "--key", then["keys"]["app"])


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize(
    ("stored", "load", "stack"),
    [
        pytest.param("sqlite", load_sqlite, "embedded", id="sqlite"),
        pytest.param("cluster", load_cluster, "cluster", id="cluster"),
        pytest.param("backup", load_backup, "embedded", id="backup"),
    ],
    indirect=["stack"],
)
def test_it_opens_whole_and_scoring_goes_on(release, stored, load, stack):
    then = json.loads(lzma.decompress((release / f"{stored}.json.xz").read_bytes()))
    stack.settings["api_key"] = None
    stack.http.headers["Authorization"] = f"Bearer {then['keys']['first']}"
    with closing(Receiver(200)) as receiver:
        receiver.secret = then["webhook"]["secret"]
        load(release, stack, then, receiver.url)
        then["reads"]["/v1/webhooks"]["webhooks"][0]["subscription"]["url"] = receiver.url

        service = stack.serve("--frozen")
        if stored == "backup":
            check_events_found_again(stack, then)
        check_whole(stack, then)
        check_keys(stack, then["keys"])
        check_repeats(stack, then)
        check_first_mastery(stack, then)

        assert outcomes(stack, then["later"]) == then["later_outcomes"]
        check_mastery(stack, then["rescored_mastery"])
        first, *_ = learn(stack, "newcomer", cohort="7B")
        eventually(lambda: first["id"] in {event["id"] for event in receiver.taken})

        for options in [], ["--rescore"]:
            assert service.stop() == 0
            stack.run("rebuild", *options)
            service = stack.serve("--frozen")
            check_mastery(stack, then["rescored_mastery"])
        check_repeats(stack, then)
        check_mastery(stack, then["rescored_mastery"])
        assert service.stop() == 0
