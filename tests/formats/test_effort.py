"""Hints and seconds, from each way in."""

import json

import pytest

from ctm_stream.errors import InputError
from ctm_stream.formats.platforms.caliper import read_events
from ctm_stream.formats.platforms.xapi import read_statement
from ctm_stream.formats.response_files import read_responses
from ctm_stream.messages.decoding import read_response


def effort(tmp_path, text):
    (path := tmp_path / "log.csv").write_text(text)
    responses = read_responses(path).responses
    return responses.hints.tolist(), responses.seconds.tolist()


def sent(**fields):
    return read_response(json.dumps({"learner": "a", "item": "q", "score": 1, **fields}).encode())


@pytest.mark.parametrize(
    "fields", [{"hints": 2, "seconds": 7.5}, {"hint_count": 2.0, "Seconds Taken": "7,5"}]
)
def test_a_request_keeps_them(fields):
    read = sent(**fields)
    assert (read.response.hints, read.response.seconds, [*read.ignored]) == (2, 7.5, [])


@pytest.mark.parametrize("fields", [{"hints": -1}, {"hints": 1.5}, {"seconds": "soon"}])
def test_a_request_with_a_bad_one_is_told_which(fields):
    with pytest.raises(InputError, match=next(iter(fields))):
        sent(**fields)


def test_a_file_keeps_them(tmp_path):
    text = "learner,item,score,Hints,seconds\na,p,1,3,7.5\na,q,0,,\na,r,1,999,2\n"
    assert effort(tmp_path, text) == ([3, 0, 255], [7.5, 0, 2])
    with pytest.raises(InputError, match="not a number of hints"):
        effort(tmp_path, text.replace("999", "-1"))


def test_assistments_gives_milliseconds_and_scores_the_first_try(tmp_path):
    text = (
        "order_id,user_id,problem_id,correct,ms_first_response,hint_count\n"
        "1,7,1,0,21000,2\n2,7,2,1,5250,1\n3,7,3,1,-40,0\n"
    )
    assert effort(tmp_path, text) == ([2, 0, 0], [21, 5.25, 0])


@pytest.mark.parametrize(
    ("platform", "duration", "seconds"),
    [("H5P", "PT1M2.5S", 62.5), ("H5P", "a while", None), ("Moodle", "PT1S", None)],
)
def test_xapi(platform, duration, seconds):
    extensions = {"https://example.org/xapi/hints-used": 2}
    statement = {
        "actor": {"mbox": "mailto:a@example.org"},
        "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
        "object": {"id": "https://example.org/q"},
        "result": {"success": True, "duration": duration, "extensions": extensions},
        "context": {"platform": platform},
    }
    response = read_statement(json.dumps(statement).encode()).response
    assert (response.hints, response.seconds) == (2, seconds)


@pytest.mark.parametrize(
    "timing",
    [
        {"duration": "PT40S"},
        {"startedAtTime": "2025-03-04T09:00:00Z", "endedAtTime": "2025-03-04T09:00:40Z"},
    ],
)
def test_caliper(timing):
    attempt = {"assignee": "a", "assignable": {"id": "q", "type": "AssessmentItem"}}
    event = {
        "type": "GradeEvent",
        "object": attempt | timing | {"extensions": {"hintCount": 1}},
        "generated": {"scoreGiven": 1, "maxScore": 1},
    }
    (verdict,) = read_events([json.dumps(event).encode()])
    assert (verdict.response.hints, verdict.response.seconds) == (1, 40)
