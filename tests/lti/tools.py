"""A launch without a browser: the steps of dashboard/lti.js, one at a time."""

import json
import re
from html import unescape

import httpx

from tests.integration.tools import get


def register(http, lms, **choices):
    urls = get(http, "/v1/lti/platforms")
    lms.add_tool(urls["login_url"], urls["launch_url"], urls["keys_url"])
    reply = http.post("/v1/lti/platforms", json=lms.setup | choices)
    assert reply.status_code == 201, reply.text
    return reply.json()["id"]


def step_of(reply):
    assert reply.status_code == 200, reply.text
    return json.loads(unescape(re.search(r"data-step='(.*?)'", reply.text)[1]))


def proof(lms, course, sub, **claims):
    """What the browser sends to `open`."""
    login = step_of(httpx.get(lms.login_url(course, sub)))
    form = lms.launch(dict(httpx.URL(login["url"]).params), **claims)
    return step_of(httpx.post(form.pop("launch_url"), data=form))["proof"] | {
        "verifier": login["verifier"]
    }


def send(lms, shown, gateway=None):
    url = httpx.URL(lms.registration.get_launch_url()).join("open")
    return httpx.post(f"{gateway}{url.path}" if gateway else url, json=shown, timeout=90)


def launched(lms, course, sub):
    """A client with the token that the launch gave."""
    reply = send(lms, proof(lms, course, sub))
    assert reply.status_code == 200, reply.text
    page, _, token = reply.json()["url"].partition("#token=")
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=page.partition("/embed")[0], headers=headers, timeout=90)


def learner_of(lms, sub):
    return f"account:{lms.url}|{sub}"


def cohort_of(lms, course):
    return f"{lms.url}/course/view.php?id={course.id}"


def answer_in_moodle(http, lms, course, sub, marks):
    """Sends statements as Moodle's Logstore xAPI plugin shapes them. Returns their ids."""
    kind = {"type": "https://w3id.org/xapi/cmi5/activitytype/course"}
    parent = {"id": cohort_of(lms, course), "definition": kind}
    statements = [
        {
            "actor": {"account": {"homePage": lms.url, "name": sub}},
            "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
            "object": {"id": f"{lms.url}/question/question.php?cmid=4&id={number}"},
            "result": {"success": bool(mark), "completion": True, "response": "x"},
            "context": {"platform": "Moodle", "contextActivities": {"parent": [parent]}},
        }
        for number, mark in enumerate(marks)
    ]
    reply = http.post("/xapi/statements?wait=true", json=statements)
    assert reply.status_code == 200, reply.text
    return reply.json()


def names(http, cohort):
    return {
        row["learner"]: row["name"] for row in get(http, "/v1/learners", cohort=cohort)["learners"]
    }
