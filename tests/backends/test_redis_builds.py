"""Servers that speak Redis's protocol, other than the one that most tests use."""

import pytest

from ctm_stream.backends.redis.client import connect
from ctm_stream.errors import InputError
from deploy.local import Redis
from tests.integration.tools import answer
from tests.support.data import lesson
from tests.support.partition import after
from tests.support.stack import Stack


def test_redis_6_is_refused_by_its_version(launch):
    old = launch(Redis(build="redis-server-6.2"))
    with pytest.raises(InputError, match=r"Redis 6\.2.* needs Redis 7"), connect(old.url):
        pass


def test_valkey_scores_caps_exposure_erases_and_rebuilds(launch, kafka, bank_file, tmp_path):
    valkey, rows = launch(Redis(build="valkey-server")), lesson(40, 60, timed=False)
    learner = rows[0]["learner"]
    expected = {skill: row.mastery for skill, row in after(rows).mastery(learner).items()}
    with Stack(tmp_path, kafka, valkey, partitions=1) as stack:

        def served():
            return {skill: row["mastery"] for skill, row in stack.mastery(learner).items()}

        stack.serve("--bank", bank_file, "--frozen")
        assert stack.post(rows).status_code == stack.post(answer("gone")).status_code == 200
        assert served() == expected
        asked = {"learner": "new", "skill": "add", "sitting": "s", "max_rate": 0.3}
        assert stack.http.post("/v1/next", json=asked).json()["item"]
        assert stack.http.delete("/v1/learner?learner=gone").status_code == 200
        with valkey.client() as client:
            assert client.info()["server_name"] == "valkey"
            client.flushall()
        stack.run("rebuild")
        assert (served(), stack.mastery("gone")) == (expected, {})
