"""The dashboard's own routes, in both backends."""

import gzip
import uuid

import msgspec
import numpy as np
import pytest

from ctm_services.gateway.dashboard import views
from ctm_services.gateway.file_options import MAX_UNPACKED_BYTES
from ctm_stream.queries.dashboard.rows import MASTERED, NEEDS_HELP, Row, Verdict
from tests.support.data import lesson
from tests.support.stack import eventually


def read(service, path, key=None, **query):
    headers = {} if key is None else {"Authorization": f"Bearer {key}"}
    return service.http.get(f"/dashboard/api/{path}", params=query, headers=headers)


def rows_of(service, cohort):
    return msgspec.convert(read(service, "class", cohort=cohort).json()["learners"], list[Row])


def key_for(service, scope, **more):
    return service.http.post("/v1/keys", json={"name": "t", "scopes": [scope], **more}).json()[
        "key"
    ]


def enrol(service, rows):
    """Sends the rows as a cohort and learners of their own."""
    cohort = uuid.uuid4().hex
    rows = [row | {"cohort": cohort, "learner": cohort + row["learner"]} for row in rows]
    assert service.post(rows).status_code == 200
    return cohort, sorted({row["learner"] for row in rows})


@pytest.mark.parametrize("timed", [True, False])
def test_the_map_and_the_end_of_progress_agree_with_mastery(service, timed):
    cohort, learners = enrol(service, lesson(8, 90, timed=timed))
    truth = {learner: service.mastery(learner) for learner in learners}
    shown = rows_of(service, cohort)
    assert [row.learner for row in shown] == learners
    for row in shown:
        assert len(row.cells) == 3
        for cell in row.cells:
            own = truth[row.learner][cell.skill]
            for name in "mastery", "lower", "upper", "expected_score":
                assert getattr(cell, name) == pytest.approx(100 * own[name], abs=0.5001)
            marks = cell.verdict in MASTERED, cell.verdict == Verdict.STRUGGLING
            assert (cell.answers, *marks) == (own["answers"], own["mastered"], own["struggling"])
    progress = read(service, "progress", cohort=cohort).json()
    assert (progress["timed"], progress["sampled"], len(progress["lines"])) == (timed, False, 3)
    for line in progress["lines"]:
        mean = np.mean([own[line["skill"]]["mastery"] for own in truth.values()])
        assert (line["mastery"][-1], line["learners"][-1]) == (pytest.approx(mean, abs=1e-3), 8)
        assert line["mastery"][-1] > line["mastery"][len(line["mastery"]) // 4] + 0.2


def test_an_answer_on_two_skills_is_one_answer(service):
    answer = {"learner": "a", "item": "both", "skills": ["add", "take"], "score": 1}
    (row,) = rows_of(service, enrol(service, [answer])[0])
    assert (row.answers, [cell.answers for cell in row.cells]) == (1, [1, 1])


def test_a_decline_is_marked_until_the_learner_recovers(service):
    items = [row for row in lesson(1, 240, timed=False) if row["skills"] == ["add"]]
    fall = [row | {"score": int(at < 40), "attempt": 1} for at, row in enumerate(items)]
    cohort, (learner,) = enrol(service, fall)
    assert rows_of(service, cohort)[0].cells[0].verdict in NEEDS_HELP
    service.post([row | {"learner": learner, "score": 1} for row in items])
    assert rows_of(service, cohort)[0].cells[0].verdict == Verdict.MASTERED


def test_growth_is_no_longer_news_after_a_relapse(service):
    def news():
        return [each["skill"] for each in read(service, "class", cohort=cohort).json()["news"]]

    items = [
        row | {"attempt": 1} for row in lesson(1, 120, timed=False) if row["skills"] == ["add"]
    ]
    cohort, (learner,) = enrol(service, [r | {"score": int(n >= 15)} for n, r in enumerate(items)])
    assert news() == ["add"]
    service.post([row | {"learner": learner, "score": 0} for row in items[:11]])
    assert news() == []


def test_a_limited_key_learns_nothing_of_other_learners(service, learner):
    answer = {"item": learner, "score": 1}
    ours, _ = enrol(service, [answer | {"learner": "a"}, answer | {"learner": "b", "score": 0}])
    theirs, (other,) = enrol(service, [answer | {"learner": "c"}])
    key = key_for(service, "read", cohorts=[ours])
    for path in "class", "class.csv", "gains", "progress":
        assert read(service, path, key, cohort=ours).status_code == 200
        assert read(service, path, key, cohort=theirs).status_code == 403
        assert read(service, path, key).status_code == 403
    assert read(service, "learner", key, learner=other).status_code == 403
    for path in "pulse", "items", "system":
        assert theirs not in read(service, path, key).raise_for_status().text

    def observed(key):
        (card,) = read(service, "items", key, search=learner).json()["cards"]
        return [(group["answers"], group["score"]) for group in card["groups"]]

    everyone = key_for(service, "read", cohorts=[ours, theirs])
    assert observed(everyone) == [(3, pytest.approx(2 / 3))]
    assert observed(key) == [(2, 0.5)]


def test_every_read_needs_a_key_that_may_read(service):
    sender = key_for(service, "send")
    for route in views.router.routes:
        codes = [read(service, route.path[1:], key).status_code for key in ("wrong", sender)]
        assert codes == [401, 403]


def test_a_file_counts_once_and_a_bad_one_is_named(service, learner):
    def upload(body, **headers):
        query = {"name": "marks.csv", "cohort": learner}
        return service.http.post("/v1/imports", params=query, content=body, headers=headers)

    body = f"learner,item,score\n{learner},q1,1\n{learner},q2,0\n".encode()
    for each in body, gzip.compress(body):
        assert upload(each).json()["rows"] == 2
    service.post({"learner": learner, "item": "q3", "score": 1})
    assert service.mastery(learner)["general"]["answers"] == 3
    assert eventually(lambda: read(service, "class", cohort=learner).json()["learners"])
    too_large = gzip.compress(body + b"\n" * MAX_UNPACKED_BYTES, 1)
    for bad in too_large, b"", b"\x00\xff" * 50, b"learner,item,score\na,q,seven\n":
        refused = upload(bad)
        assert refused.status_code == 422
        assert refused.json()["detail"].startswith("marks.csv")
    assert upload(body, Authorization=f"Bearer {key_for(service, 'read')}").status_code == 403


def test_pages_need_no_key_and_are_sent_once(service):
    for path in "/", "/dashboard/plotly.js":
        first = service.http.get(path, headers={"Authorization": ""})
        assert "default-src 'self'" in first.headers["content-security-policy"]
        again = service.http.get(path, headers={"If-None-Match": first.headers["etag"]})
        assert (first.status_code, again.status_code) == (200, 304)
    assert service.http.get("/dashboard/routes.py").status_code == 404
