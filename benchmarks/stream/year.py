"""A school year at speed on a cluster, with a report for each month of 20 school days.

python -m benchmarks.stream.year [--learners 20000] [--months 10]
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from functools import partial
from itertools import islice

import httpx
import numpy as np
import psutil

from benchmarks.stream.workload import cpu_seconds
from ctm_services.runtime import open_runtime
from ctm_services.settings import Settings
from ctm_stream.control import catalogue
from ctm_stream.formats.snapshot import Listing
from ctm_stream.ingest.backlog import read_backlog
from ctm_stream.ingest.submit import submit
from ctm_stream.messages.incoming import Erase, Regrade, Response
from ctm_stream.model.bank import Bank
from ctm_stream.model.curve import curves, midpoints
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import Topic
from ctm_stream.psychometrics.simulate import simulate_bank
from ctm_stream.recalibrate.calibrator import last_calibration
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.rescoring import bring_up_to_date
from ctm_stream.state.transaction import Transaction
from deploy.local import Kafka, Redis
from tests.support.stack import Stack

DAYS, MONTH, CLASS, SCHOOL = 200, 20, 25, 500
_SKILLS, _ITEMS, _LESSON = 50, 40, 10
_TRUTH = simulate_bank(_SKILLS * _ITEMS, seed=0)
_MOST_LAG = 100_000
_READS = {
    "mastery": "/v1/mastery?learner={learner}",
    "trajectory": "/v1/trajectory?learner={learner}&skill=skill-00",
    "plan": "/v1/plan?learner={learner}",
    "class": "/dashboard/api/class?cohort={cohort}",
}


class Year:
    """A class has a lesson of ten answers each on half of the days, mostly on that week's skill.

    A new skill and its items come every four days. Each day one answer in 1,000 of the day before
    is regraded, and one learner in 10,000 leaves and is erased.
    """

    def __init__(self, learners):
        self.random = random = np.random.default_rng(0)
        self.learners, self.gone, self._disputed = learners, set(), []
        ability = random.normal(size=(learners, 1))
        self._level = ability * 0.7 + random.normal(-0.6, 0.5, (learners, _SKILLS))
        self._chances = curves([item.parameters for item in _TRUTH.items], midpoints(64))
        self._began = time.time() - (DAYS + 1) * 86_400
        self.responses = 0

    def who(self, number):
        return {
            "learner": f"learner-{number % SCHOOL:03}",
            "cohort": f"class-{number % SCHOOL // CLASS}",
            "tenant": f"school-{number // SCHOOL}",
        }

    def new_items(self, day):
        skill, later = divmod(day, DAYS // _SKILLS)
        items = () if later else _TRUTH.items[skill * _ITEMS : (skill + 1) * _ITEMS]
        return {item.id: Listing((f"skill-{skill:02}",)) for item in items}

    def messages(self, day):
        random, current = self.random, day * _SKILLS // DAYS
        yield from self._disputed
        taught = [n for n in range(self.learners) if (n // CLASS + day) % 2 and n not in self.gone]
        self._disputed = []
        for start in range(0, len(taught), 2000):  # So many are in a lesson at one time.
            present = np.array(taught[start : start + 2000])
            names = [*map(self.who, present.tolist())]
            for turn in range(_LESSON):
                earlier = random.integers(current + 1, size=len(present))
                skill = np.where(random.random(len(present)) < 0.8, current, earlier)
                item = skill * _ITEMS + random.integers(_ITEMS, size=len(present))
                cell = (64 / (1 + np.exp(-self._level[present, skill]))).astype(int).clip(0, 63)
                right = random.random(len(present)) < self._chances[item, cell]
                self._level[present, skill] += 0.08
                times = self._began + day * 86_400 + start + 60 * (turn + random.random(len(item)))
                rows = zip(names, item.tolist(), right.tolist(), times.tolist(), strict=True)
                for who, what, score, when in rows:
                    self.responses += 1
                    id = f"{self.responses * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}"
                    yield Response(
                        item=_TRUTH.items[what].id, score=float(score), id=id, time=when, **who
                    )
                    if self.responses % 1000 == 0:
                        order = Regrade(who["learner"], id, 0.5, tenant=who["tenant"])
                        self._disputed.append(order)
        # The first school keeps its learners, whom the reads ask for.
        for number in random.integers(SCHOOL, self.learners, random.poisson(self.learners / 1e4)):
            self.gone.add(int(number))
            yield Erase(self.who(number)["learner"], tenant=self.who(number)["tenant"])


async def _until_lag(backend, most):
    while True:
        spans = await backend.log.spans(Topic.RESPONSES)
        if (await read_backlog(backend.store, spans)).unscored <= most:
            return
        await asyncio.sleep(0.2)


def _on_disk(kafka, topic):
    return sum(f.stat().st_size for f in kafka.folder.glob(f"*/data/*.{topic}-*/*.log"))


async def _rescoring(runtime, year):
    """CPU seconds to score everyone again, from 100 learners of the first school."""
    _, backend, control = runtime
    snapshot = (await control.live()).snapshot
    scoring = Scoring(snapshot, 2**20).of("school-0")
    by_partition = {}
    for number in range(100):
        learner = year.who(number)["learner"]
        partition = partition_of(learner, control.installation.partitions)
        by_partition.setdefault(partition, []).append(learner)
    began = time.thread_time()
    for partition, learners in by_partition.items():
        transaction = Transaction(partial(backend.store.read, partition)).of("school-0")
        bring_up_to_date(transaction, scoring, learners)
    return (time.thread_time() - began) * year.learners / 100


def _latencies(http, year):
    medians = {}
    for name, path in _READS.items():
        times = []
        for number in range(0, SCHOOL, CLASS * 2):
            began = time.perf_counter()
            http.get(path.format(**year.who(number))).raise_for_status()
            times.append(time.perf_counter() - began)
        medians[f"{name}, ms"] = f"{1000 * statistics.median(times):.1f}"
    return medians


async def _restart(stack, control, calibrator):
    """A new calibrator, the seconds until it has read the ledger, and those of its first fit."""
    calibrator.stop()
    await control.put("calibration", "last", None)  # With no last fit, one is due at once.
    began, calibrator = time.time(), stack.start("calibrator")
    while not (fit := last_calibration(control)):
        await asyncio.sleep(0.2)
        await control.refresh()
    return calibrator, fit.time - fit.seconds - began, fit.seconds


async def run(stack, kafka, redis, options):
    stack.serve(command="gateway")
    scorer, calibrator = stack.start("scorer"), stack.start("calibrator")
    new = {"name": "teacher", "scopes": ["read"], "tenant": "school-0"}
    key = {"Authorization": f"Bearer {stack.http.post('/v1/keys', json=new).json()['key']}"}
    year, watched, spent = Year(options.learners), psutil.Process(scorer.popen.pid), 0.0
    async with open_runtime(Settings(**stack.settings), serving=False) as runtime:
        _, backend, control = runtime
        for month in range(options.months):
            before = year.responses
            for day in range(month * MONTH, (month + 1) * MONTH):
                if listings := year.new_items(day):
                    await catalogue.update(control, listings, Bank())
                messages = year.messages(day)
                while batch := [*islice(messages, 20_000)]:
                    await submit(backend.log, control.installation.partitions, batch)
                    await _until_lag(backend, _MOST_LAG)
            await _until_lag(backend, 0)
            await control.refresh()
            with httpx.Client(base_url=stack.url, headers=key, timeout=60) as http:
                latencies = _latencies(http, year)
            if not month:
                await _rescoring(runtime, year)  # It loads the compiled code.
            rescoring = await _rescoring(runtime, year)
            calibrator, restart, fit = await _restart(stack, control, calibrator)
            with redis.client() as client:
                memory = client.info("memory")
            stored = memory["used_memory"] - memory["mem_not_counted_for_evict"]
            cost = (cpu_seconds(watched) - spent) / (year.responses - before)
            spent = cpu_seconds(watched)
            row = {
                "Month": month + 1,
                "Responses, millions": f"{year.responses / 1e6:.1f}",
                "Redis, MB": f"{stored / 1e6:,.0f}",
                "Ledger, MB": f"{_on_disk(kafka, 'scores') / 1e6:,.0f}",
                "Banks": control.latest.bank_version,
                "Snapshots": control.latest.number,
                "Their MB": f"{_on_disk(kafka, 'snapshots') / 1e6:.1f}",
                "Scorer, µs": f"{cost * 1e6:.0f}",
                "Its MiB": f"{watched.memory_info().rss / 2**20:,.0f}",
                "Re-scoring, s": f"{rescoring:.0f}",
                "Restart, s": f"{restart:.0f}",
                "Fit, s": f"{fit:.0f}",
            } | latencies
            for cells in [row, ["---"] * len(row)] * (not month) + [row.values()]:
                print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", type=int, default=20_000, help="at least 1,000")
    parser.add_argument("--months", type=int, default=DAYS // MONTH)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Kafka() as kafka,
        Redis() as redis,
        Stack(folder, kafka, redis, partitions=12) as stack,
    ):
        asyncio.run(run(stack, kafka, redis, options))


if __name__ == "__main__":
    main()
