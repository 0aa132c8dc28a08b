"""Memory over long runs: python -m faults.endurance backlog [RESPONSES] | soak [MINUTES]."""

import asyncio
import logging
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.stream.workload import BANK, Workload, fill
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.ports import Topic
from deploy.local import Kafka, Redis
from faults.launcher import require
from faults.rig import FULL, Rig
from tests.support.stack import Stack

_MIB = 2**20
_GROWTH = 1.1
"""Memory is flat if the last quarter's median is below this many times the second quarter's."""


def _check_flat(sizes):
    quarter = len(sizes) // 4
    medians = [statistics.median(sizes[n * quarter : (n + 1) * quarter]) for n in range(4)]
    shown = ", ".join(f"{size / _MIB:.0f}" for size in medians)
    print(f"Resident MiB by quarter: {shown}; peak {max(sizes) / _MIB:.0f}")
    require(medians[3] < _GROWTH * medians[1], "Memory grows")


def backlog(folder, kafka, responses=10_000_000):
    """One scorer drains it all. A first one is sent SIGTERM in mid-flow."""
    save_bank(BANK, bank := folder / "bank.json")
    with (
        Redis(settings={"appendonly": "no"}) as redis,
        redis.client() as client,
        Stack(folder, kafka, redis, bank=bank, partitions=12) as stack,
    ):

        def offsets():
            keys = (f"{{{stack.settings['prefix']}:{p}}}:position" for p in range(12))
            return [int(client.hget(key, "offset") or 0) for key in keys]

        fill(stack.settings, Workload(2000, 0, responses))
        first = stack.start("scorer")
        while sum(offsets()) < responses / 50:
            require(first.popen.poll() is None, first.output)
            time.sleep(0.2)
        began = time.monotonic()
        require(first.stop() == 0, first.output)
        took = time.monotonic() - began
        print(f"SIGTERM took {took:.1f} s")
        require(took < 10, "SIGTERM took too long")

        scorer, began, sizes, spread = stack.start("scorer"), time.monotonic(), [], 0
        watched = psutil.Process(scorer.popen.pid)
        while sum(now := offsets()) < responses:
            require(scorer.popen.poll() is None, scorer.output)
            sizes.append(watched.memory_info().rss)
            if sum(now) < responses / 2:
                spread = max(spread, max(now) - min(now))
            time.sleep(1)
        print(f"{responses:,} responses drained in {time.monotonic() - began:.0f} s")
        print(f"In the first half, no partition was more than {spread:,} behind another")
        require(scorer.stop() == 0, scorer.output)
        ledger = stack.inside(lambda runtime: runtime.backend.log.spans(Topic.SCORES))
        print(f"The ledger has {sum(span.end for span in ledger.values()):,} records")
        _check_flat(sizes)


def soak(folder, kafka, minutes=20):
    """Every service in one process, with reads and recalibration. The audit follows."""

    async def run(redis):
        async with Rig(folder, FULL._replace(rate=150, responses=0), 1, kafka, redis) as rig:
            rig.is_predictable = False
            # The calibrator's sample grows to its limit by design, so let it get there early.
            rig.settings |= {"frozen": False, "calibration_answers": 10_000}
            await rig.open()
            service = await rig.start("serve")
            await service.says("Listening")
            watched, sizes = psutil.Process(service.pid), []
            async with rig.traffic():
                await rig.flowed()
                for _ in range(minutes * 30):
                    await asyncio.sleep(2)
                    await rig.http.get("/v1/mastery", params={"learner": rig.sent[-1].learner})
                    sizes.append(watched.memory_info().rss)
            await rig.control.refresh()
            print(f"{rig.responses:,} responses and {rig.control.latest.number} snapshots")
            _check_flat(sizes)
            await rig.audit()
            print(f"The audit passed: {rig.facts}")

    with Redis() as redis:
        asyncio.run(run(redis))


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    if (job := {"backlog": backlog, "soak": soak}.get("".join(sys.argv[1:2]))) is None:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="ctm-endurance-") as name, Kafka() as broker:
        job(Path(name), broker, *map(int, sys.argv[2:]))
