"""Launches, rosters and refusals, on both backends."""

from contextlib import closing

import httpx
import jwt
import pytest
from pylti1p3.dynamic_registration import generate_key_pair

from ctm_stream.ports import Topic
from tests.integration.tools import command, get
from tests.lti.lms import Lms
from tests.lti.tools import (
    answer_in_moodle,
    cohort_of,
    launched,
    learner_of,
    names,
    proof,
    register,
    send,
    step_of,
)
from tests.support.disk import in_data_folder
from tests.support.stack import Stack, eventually

LTI = "https://purl.imsglobal.org/spec/lti/claim/"


def problems(teacher, cohort):
    return get(teacher, "/v1/lti/course", cohort=cohort)["course"]["problems"]


def test_a_teacher_sees_the_class_by_name_and_a_learner_themselves(service, lms):
    course = lms.course()
    teacher, *pupils = (
        course.enrol(*each)
        for each in [("Instructor", "T"), ("Learner", "A"), ("Learner", "Bé"), ("Learner", "C")]
    )
    course.enrol("Learner", "Left", status="Inactive")
    course.enrol("Mentor", "Parent")
    for sub in teacher, pupils[0]:  # The teacher tried the quiz out.
        answer_in_moodle(service.http, lms, course, sub, [1, 0, 1])
    cohort, (first, second, third) = cohort_of(lms, course), (learner_of(lms, p) for p in pupils)
    with closing(launched(lms, course, teacher)) as page:
        assert names(page, cohort) == {first: "A", second: "Bé", third: "C"}
        assert get(page, "/v1/cohorts")["cohorts"][0]["name"] == course.title
        assert problems(page, cohort) == []
        assert page.get("/v1/learners").status_code == 403
    with closing(launched(lms, course, pupils[0])) as page:
        assert get(page, "/v1/mastery", learner=first)["skills"][0]["answers"] == 3
        assert page.get("/v1/mastery", params={"learner": second}).status_code == 403
        assert page.get("/v1/learners", params={"cohort": cohort}).status_code == 403
        assert page.put("/v1/lti/gradebook", params={"cohort": cohort}).status_code == 403

    del course.members[pupils[1]]
    with closing(launched(lms, course, teacher)) as page:
        assert [*names(page, cohort).keys() - {first, third}] == []
        command(service, "lti", "remove", lms.id)
        assert page.get("/v1/key").status_code == 401


def test_a_roster_that_fails_or_names_others_empties_no_class(service, lms):
    course = lms.course()
    teacher, _ = (
        course.enrol("Instructor", "T"),
        course.enrol("Learner", "A", ext_user_username="a"),
    )
    answer_in_moodle(service.http, lms, course, "a", [1])
    cohort, course.is_down = cohort_of(lms, course), True
    for problem in "answered 503", "how learners are named":
        with closing(launched(lms, course, teacher)) as page:
            assert learner_of(lms, "a") in names(page, cohort)
            assert problem in problems(page, cohort)[0]
        course.is_down = False
    command(service, "lti", "change", lms.id, "--learner", "account:{issuer}|{username}")
    with closing(launched(lms, course, teacher)) as page:
        assert (names(page, cohort), problems(page, cohort)) == ({learner_of(lms, "a"): "A"}, [])


def test_bad_launches_are_refused(lms):
    course = lms.course()
    sub = course.enrol("Learner", "A")
    good, other = proof(lms, course, sub), proof(lms, course, sub)
    claims = jwt.decode(good["id_token"], options={"verify_signature": False})
    header = jwt.get_unverified_header(good["id_token"])
    forged = jwt.encode(claims, generate_key_pair(2048)[0], "RS256", header)
    expired = lms.registration.platform_encode_and_sign(claims, expiration=-60)
    for shown, reason in [
        (good | {"verifier": other["verifier"]}, "another browser"),
        (good | {"id_token": other["id_token"]}, "another login"),
        (good | {"state": good["state"][:-4] + "AAAA"}, "did not begin here"),
        (good | {"id_token": forged}, "Signature verification failed"),
        (good | {"id_token": expired}, "expired"),
        (
            good | {"id_token": jwt.encode(claims, None, "none", {"kid": header["kid"]})},
            "public key",
        ),
        (good | {"id_token": "W10.W10.x"}, "not an LTI 1.3 message"),
        (proof(lms, course, sub, aud="another tool"), "Client id"),
        (proof(lms, course, sub, iss="https://other.example"), "another LMS"),
        (proof(lms, course, sub, **{f"{LTI}context": None}), "within a course"),
        (proof(lms, course, course.enrol("Mentor", "Parent")), "neither"),
    ]:
        reply = send(lms, shown)
        assert (reply.status_code, reason in reply.text) == (403, True), reply.text
    assert send(lms, good).status_code == 200
    assert "has been used" in send(lms, good).text


def test_only_a_registered_platform_and_deployment_may_launch(service):
    with Lms() as lms:
        course = lms.course()
        sub = course.enrol("Instructor", "T")
        urls = get(service.http, "/v1/lti/platforms")
        lms.add_tool(urls["login_url"], urls["launch_url"], urls["keys_url"])
        reply = httpx.get(lms.login_url(course, sub))
        assert (reply.status_code, "not registered" in reply.text) == (403, True)
        assert reply.headers["content-security-policy"].endswith("frame-ancestors 'none'")
        options = [f"--{name.replace('_', '-')}={value}" for name, value in lms.setup.items()]
        made = command(service, "lti", "add", lms.url, *options[1:], "--deployment=2").split()[-1]
        assert made in command(service, "lti", "list")
        assert "deployment" in send(lms, proof(lms, course, sub)).text
        in_time = proof(lms, course, sub, **{f"{LTI}deployment_id": "2"})
        service.http.delete(f"/v1/keys/{made}")
        assert "revoked" in send(lms, in_time).text


def test_canvas_registers_itself_and_its_learners_are_those_of_its_exports(service, learner):
    invitation = command(service, "lti", "invite").strip()
    with Lms("canvas") as lms:
        query = {"openid_configuration": f"{lms.url}/configuration", "registration_token": "once"}
        url = httpx.URL(invitation).copy_merge_params(query)
        assert httpx.get(url.copy_set_param("registration_token", "bad")).status_code == 403
        assert step_of(httpx.get(url)) == {"name": "registered"}
        again = httpx.get(url)
        assert "has been used" in again.text
        assert again.headers["content-security-policy"].endswith(f"frame-ancestors {lms.url}")
        asked = lms.tool["https://purl.imsglobal.org/spec/lti-tool-configuration"]
        ((name, variable),) = asked["custom_parameters"].items()
        assert (variable, "email" in asked["claims"]) == ("$Canvas.user.id", False)
        course = lms.course()
        pupil = course.enrol("Learner", "A", message=[{f"{LTI}custom": {name: learner}}])
        with closing(launched(lms, course, course.enrol("Instructor", "T"))) as page:
            assert names(page, *get(page, "/v1/key")["cohorts"]) == {learner: "A"}
        export = "Name,ID,ItemID,ItemType,Odd?,EarnedPoints,Status,PointsPossible,OverallScore\n"
        export += f"A,{learner},71,choice,No,1,Graded,1,1\n"
        sent = service.http.post("/v1/imports?wait=true", content=export)
        assert sent.is_success, sent.text
        with closing(launched(lms, course, pupil)) as page:
            (skill,) = eventually(lambda: get(page, "/v1/mastery", learner=learner)["skills"])
            assert skill["answers"] == 1
    with Lms("canvas") as second:
        assert "ids overlap" in service.http.post("/v1/lti/platforms", json=second.setup).text
        register(service.http, second, learner="{canvas_id}")


def test_a_launch_is_used_once_across_gateways(cluster_service):
    service = cluster_service
    second = service.start("gateway")
    other = second.wait_for(r"Listening on (\S+)\n")[1]
    with Lms() as lms:
        register(service.http, lms)
        course = lms.course()
        shown = proof(lms, course, course.enrol("Instructor", "T"))
        token = send(lms, shown, other).json()["url"].partition("#token=")[2]
        assert "has been used" in send(lms, shown).text
        reply = service.http.get("/v1/key", headers={"Authorization": f"Bearer {token}"})
        assert reply.json()["cohorts"] == [cohort_of(lms, course)]
    second.kill()


def test_launches_store_nothing_and_an_erased_learner_stays_erased(embedded, bank_file):
    process = embedded.serve("--bank", bank_file, "--frozen", gradebook_seconds=0.2)
    with Lms() as lms:
        register(embedded.http, lms)
        course = lms.course()
        teacher, kept = course.enrol("Instructor", "T"), course.enrol("Learner", "Kept")
        erased, cohort = course.enrol("Learner", "Erasable Pupil"), cohort_of(lms, course)
        for sub in kept, erased:
            answer_in_moodle(embedded.http, lms, course, sub, [1])
        for sub in [teacher, kept, erased] * 3:
            launched(lms, course, sub).close()
        columns = {"skills": ["general"]}
        embedded.http.put("/v1/lti/gradebook", params={"cohort": cohort}, json=columns)
        eventually(lambda: len(course.scores) == 2)
        embedded.http.delete("/v1/learner", params={"learner": learner_of(lms, erased)})
        with closing(launched(lms, course, teacher)) as page:
            assert [*names(page, cohort).values()] == ["Kept"]
            assert problems(page, cohort)[0].startswith("1 learner of this course is not listed")
        process.stop()
    assert len(course.scores) == 2
    control = embedded.topic(Topic.CONTROL)
    assert sum("roster_url" in str(entry) for entry in control) == 1
    assert sum(entry["kind"] == "enrolment" for entry in embedded.topic(Topic.SCORES)) == 1
    stored = in_data_folder(embedded.folder / "data")
    assert b"Kept" in stored
    for text in erased, "Erasable Pupil", "ctm_link_":
        assert text.encode() not in stored
        assert text not in process.output


def test_a_class_that_was_erased_says_why_it_is_empty(service, lms):
    course = lms.course()
    teacher, cohort = course.enrol("Instructor", "T"), cohort_of(lms, course)
    pupils = [course.enrol("Learner", name) for name in ("One", "Two")]
    launched(lms, course, teacher).close()
    erased = service.http.post("/v1/erasures", json={"cohorts": [cohort], "confirm": 2})
    assert erased.json()["finished"]
    with closing(launched(lms, course, teacher)) as page:
        assert names(page, cohort) == {}
        assert problems(page, cohort) == [
            "2 learners of this course are not listed, since their data was erased. "
            "A learner is listed again once they answer, or open this tool from the course"
        ]
    for sub in pupils:
        launched(lms, course, sub).close()
    with closing(launched(lms, course, teacher)) as page:
        assert sorted(names(page, cohort).values()) == ["One", "Two"]
        assert problems(page, cohort) == []


@pytest.mark.parametrize("choice", [{"learner": "{name}"}, {"cohort": "one"}, {"origins": ["*"]}])
def test_choices_that_cannot_work_are_refused(embedded_service, choice):
    assert embedded_service.http.post("/v1/lti/invitations", json=choice).status_code == 422


def test_a_platform_and_its_key_pair_come_back_from_a_backup(embedded, bank_file, tmp_path):
    process = embedded.serve("--bank", bank_file, "--frozen")
    with Lms() as lms, Stack(tmp_path / "restored") as restored:
        register(embedded.http, lms)
        keys = httpx.URL(get(embedded.http, "/v1/lti/platforms")["keys_url"]).path
        before = get(embedded.http, keys)
        process.stop()
        embedded.run("backup", tmp_path / "backup")
        restored.run("restore", tmp_path / "backup")
        restored.serve("--frozen")
        assert get(restored.http, keys) == before
        base = restored.url + keys.removesuffix("/keys")
        lms.add_tool(f"{base}/login", f"{base}/launch", f"{base}/keys")
        course = lms.course()
        course.enrol("Learner", "A")
        with closing(launched(lms, course, course.enrol("Instructor", "T"))) as page:
            assert [*names(page, cohort_of(lms, course)).values()] == ["A"]


def test_two_tenants_with_one_lms_share_nothing(stack, bank_file):
    """The second registers the first's LMS, whose addresses and client id are no secret."""
    stack.serve("--bank", bank_file, "--frozen", private_calls=True, gradebook_seconds=0.2)
    with Lms() as lms:
        lms.id = register(stack.http, lms)
        _register_again_as_a_tenant(stack, lms)


def _register_again_as_a_tenant(service, lms):
    course = lms.course()
    teacher, pupil = course.enrol("Instructor", "T"), course.enrol("Learner", "A")
    cohort, ours = cohort_of(lms, course), get(service.http, "/v1/lti/platforms")
    new = {"name": "t", "scopes": ["admin"], "tenant": "a/b"}
    headers = {"Authorization": f"Bearer {service.http.post('/v1/keys', json=new).json()['key']}"}
    with httpx.Client(base_url=service.url, headers=headers) as other:
        assert other.delete(f"/v1/lti/platforms/{lms.id}").status_code == 404
        for_us = proof(lms, course, teacher)
        made = register(other, lms)
        theirs = get(other, "/v1/lti/platforms")
        assert [each["id"] for each in theirs["platforms"]] == [made]
        assert httpx.get(theirs["keys_url"]).json() != httpx.get(ours["keys_url"]).json()
        assert "did not begin here" in send(lms, for_us).text
        with closing(launched(lms, course, teacher)) as page:
            assert [*names(page, cohort).values()] == [*names(other, cohort).values()] == ["A"]
        assert names(service.http, cohort) == {}
        assert get(service.http, "/v1/lti/course", cohort=cohort) == {"course": None}

        answer_in_moodle(service.http, lms, course, pupil, [0, 0, 0])
        answer_in_moodle(other, lms, course, pupil, [1, 1, 1])
        (own,) = get(other, "/v1/mastery", learner=learner_of(lms, pupil))["skills"]
        other.put("/v1/lti/gradebook", params={"cohort": cohort}, json={"skills": ["general"]})
        grades = eventually(lambda: course.grades("Mastery: general"))
        assert grades == {pupil: round(100 * own["mastery"])}
