"""The oldest data folder. `1.json` holds what 0.1.0 answered from `1.sqlite.xz`."""

import json
import lzma
from pathlib import Path

import pytest

from tests.support.stack import Stack


@pytest.mark.server
def test_the_first_data_folder_opens_whole(tmp_path):
    file = Path(__file__).with_name("1.sqlite.xz")
    then = json.loads(file.with_name("1.json").read_text())
    (tmp_path / "data").mkdir()
    (tmp_path / "data/ctm.sqlite").write_bytes(lzma.decompress(file.read_bytes()))

    def check(stack):
        for learner, skills in then["mastery"].items():
            now = stack.mastery(learner)
            assert {s: [r["mastery"], r["sd"], r["answers"]] for s, r in now.items()} == {
                skill: pytest.approx(figures, abs=2e-6) for skill, figures in skills.items()
            }
        outcomes = [each["outcome"] for each in stack.post(then["sent"]).json()["results"]]
        assert outcomes == ["duplicate", "duplicate", "erased"]

    with Stack(tmp_path) as stack:
        service = stack.serve("--frozen")
        check(stack)
        for learner, ids in then["events"].items():
            told = stack.http.get("/v1/learner/events", params={"learner": learner}).json()
            assert [event["id"] for event in told["events"]] == ids
        service.stop()
        stack.run("rebuild")
        stack.serve("--frozen")
        check(stack)
