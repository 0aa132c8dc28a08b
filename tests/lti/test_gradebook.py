import threading
from contextlib import closing

from tests.integration.tools import get
from tests.lti.lms import Lms
from tests.lti.tools import answer_in_moodle, cohort_of, launched, learner_of, register
from tests.support.stack import eventually

COLUMN = "Mastery: general"


def test_the_gradebook_follows_answers_regrades_and_voids(stack, bank_file):
    stack.serve("--bank", bank_file, "--frozen", gradebook_seconds=0.2)
    with Lms() as lms:
        register(stack.http, lms)
        course = lms.course()
        teacher, ada, bo, _ = (course.enrol(role, "N") for role in ["Instructor"] + ["Learner"] * 3)
        query = {"cohort": cohort_of(lms, course)}
        ids = answer_in_moodle(stack.http, lms, course, ada, [0, 0, 1])
        answer_in_moodle(stack.http, lms, course, bo, [1, 1])

        def mark(sub):
            return round(100 * stack.mastery(learner_of(lms, sub))["general"]["mastery"])

        def correct(*changes):
            body = [{"learner": learner_of(lms, ada)} | change for change in changes]
            assert stack.http.post("/v1/corrections?wait=true", json=body).status_code == 200

        def problems():
            return get(page, "/v1/lti/course", **query)["course"]["problems"]

        with closing(launched(lms, course, teacher)) as page:
            assert get(page, "/v1/lti/gradebook", **query)["skills"] == course.columns == []
            link = stack.http.post("/v1/links", json=query).json()["token"]
            for skill, token, status in (
                ("general", link, 403),
                ("typo", None, 422),
                ("general", None, 200),
            ):
                headers = {"Authorization": f"Bearer {token}"} if token else {}
                body = {"skills": [skill]}
                reply = page.put("/v1/lti/gradebook", params=query, json=body, headers=headers)
                assert reply.status_code == status, reply.text
            before = mark(ada)
            eventually(lambda: course.grades(COLUMN) == {ada: before, bo: mark(bo)})

            course.refused.add(ada)
            correct({"id": ids[0], "score": 1})
            assert "refused 1 of them" in eventually(problems)[0]
            course.refused.clear()
            assert mark(ada) > before
            eventually(lambda: course.grades(COLUMN)[ada] == mark(ada) and not problems())

            correct(*({"id": each, "void": True} for each in ids))
            eventually(lambda: course.grades(COLUMN) == {bo: mark(bo)})
            assert len(course.columns) == 1
            assert [score["userId"] for _, score in course.scores].count(bo) == 1


def test_a_gateway_that_is_slow_undoes_no_others_grades(cluster, bank_file):
    cluster.serve("--bank", bank_file, "--frozen", gradebook_seconds=0.2)
    cluster.start("gateway", gradebook_seconds=0.2).wait_for("Listening on")
    with Lms() as lms:
        register(cluster.http, lms)
        course, stalled, go_on = lms.course(), threading.Event(), threading.Event()
        teacher, ada, bo = (course.enrol(role, "N") for role in ["Instructor"] + ["Learner"] * 2)
        query = {"cohort": cohort_of(lms, course)}

        def stall_once():
            if not stalled.is_set():
                stalled.set()
                go_on.wait(60)

        def status():
            return get(cluster.http, "/v1/lti/course", **query)["course"]

        for sub in ada, bo:
            answer_in_moodle(cluster.http, lms, course, sub, [0])
        launched(lms, course, teacher).close()
        course.on_score = stall_once
        cluster.http.put("/v1/lti/gradebook", params=query, json={"skills": ["general"]})
        eventually(stalled.is_set)  # One gateway has sent Ada's grade, and still has Bo's to send.
        answer_in_moodle(cluster.http, lms, course, bo, [0, 1, 1, 1])
        mark = round(100 * cluster.mastery(learner_of(lms, bo))["general"]["mastery"])
        eventually(lambda: course.grades(COLUMN).get(bo) == mark)
        count = len(course.scores)
        go_on.set()
        eventually(lambda: course.late)
        eventually(lambda: status()["grades_sent"] and not status()["problems"])
        assert (course.grades(COLUMN)[bo], len(course.scores), len(course.columns)) == (
            mark,
            count,
            1,
        )
