"""Erasures that meet a full disk, an outage longer than the log keeps them, or a quiet Kafka."""

import psutil

from tests.integration.tools import answer
from tests.support.data import lesson
from tests.support.stack import eventually


def erase(stack, learner):
    return stack.http.delete("/v1/learner", params={"learner": learner})


def test_an_erasure_that_lacks_disk_says_so_everywhere_and_ends_once_there_is_room(embedded):
    service = embedded.serve("--frozen")
    embedded.post([*lesson(100, 60), answer("pupil-to-erase")])
    assert service.stop() == 0
    service = embedded.serve("--frozen", wait_seconds=4)
    file = embedded.settings["data"] / "ctm.sqlite"
    # A limit on the size of its files stands in for a disk too full for a second copy.
    process, unlimited = psutil.Process(service.popen.pid), psutil.RLIM_INFINITY
    process.rlimit(psutil.RLIMIT_FSIZE, (file.stat().st_size // 2, unlimited))

    reply = erase(embedded, "pupil-to-erase")
    assert (reply.status_code, reply.json()["finished"]) == (202, False)
    assert "SQLite" in reply.json()["problem"]
    ready = embedded.http.get("/readyz")
    assert ready.status_code == 503
    assert "SQLite" in ready.json()["detail"]
    eventually(lambda: embedded.metric("ctm_erasures_pending") == 1)
    eventually(lambda: embedded.metric("ctm_ready") == 0)

    process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
    eventually(lambda: embedded.http.get("/readyz").status_code == 200)
    eventually(lambda: embedded.metric("ctm_erasures_pending") == 0)
    assert not any(b"pupil-to-erase" in path.read_bytes() for path in file.parent.iterdir())
