"""After a first file, every read gives what the bank that was fitted to it gives."""

import io

import polars as pl
import pytest

from tests.integration.tools import get
from tests.support.data import lesson, write_csv
from tests.support.stack import KEY, eventually


def by_pair(table):
    return {
        (who, skill): value for who, skill, value in table["learner", "skill", "mastery"].rows()
    }


def test_learners_come_up_to_date_by_themselves(embedded, tmp_path):
    stack, file = embedded, write_csv(lesson(40, 40), tmp_path / "lesson.csv")
    stack.serve()
    stack.run("send", file, "--url", stack.url, "--key", KEY)
    version = eventually(lambda: get(stack.http, "/v1/banks")["live"])
    assert stack.http.post(f"/v1/banks/{version}/rollback").json()["pinned"]

    (tmp_path / "bank.json").write_bytes(stack.http.get(f"/v1/banks/{version}").content)
    stack.run("score", file, "--bank", tmp_path / "bank.json", "--out", tmp_path / "out")
    due = pytest.approx(by_pair(pl.read_csv(tmp_path / "out/mastery.csv")), abs=2e-6)
    assert by_pair(pl.read_csv(io.BytesIO(stack.http.get("/v1/mastery.csv").content))) == due

    trajectory = get(stack.http, "/v1/trajectory", learner="learner-01")
    last = {point["skill"]: point["mastery"] for point in trajectory["points"]}
    assert last == {skill: row["mastery"] for skill, row in stack.mastery("learner-01").items()}
