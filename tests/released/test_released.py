"""Files that a release wrote. `N.json` holds what that release answered from `N.sqlite.xz`."""

import json
import lzma
from pathlib import Path

import pytest

from tests.support.stack import Stack


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("*.sqlite.xz")), ids=lambda f: f.name
)
def test_a_released_installation_opens_whole(file, tmp_path):
    then = json.loads(file.with_suffix("").with_suffix(".json").read_text())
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
