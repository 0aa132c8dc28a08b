"""The CPU time and the lasting bytes of adding one item to a catalogue of 100,000.

python -m benchmarks.interfaces.catalogue
"""

import statistics
import time

import psutil

from benchmarks.serving import serving
from benchmarks.stream.workload import BANK, cpu_seconds
from ctm_stream.messages.incoming import encode

_ADDED = 40


async def _sizes(runtime):
    control, last = runtime.control, runtime.control.latest
    (patch,) = await control.encoded(range(last.number, last.number + 1))
    whole = max(each.room for each in control.activations.values())
    patches = whole // (control.activations[last.number - 1].room - last.room)
    own = len(patch) + len(encode(last))
    return (
        f"It keeps {own:,} bytes, and every {patches + 1}th the whole {whole:,}: "
        f"{own + whole // (patches + 1):,} on average"
    )


def _item(number):
    return {"id": f"listed-{number}", "skills": [f"skill-{number % 300}"], "name": f"No. {number}"}


def measure(cluster):
    with serving(BANK, cluster) as stack:
        service = psutil.Process(stack.processes[0].popen.pid)

        def add(*items):
            """Until an answer has been scored under the new catalogue."""
            began = time.perf_counter()
            stack.http.post("/v1/catalogue", json={"items": items}).raise_for_status()
            stack.post({"learner": "ada", "item": items[0]["id"], "score": 1}).raise_for_status()
            return time.perf_counter() - began

        def ask(number):
            """The first request for an item after one has been added."""
            add(item := _item(number))
            began = time.perf_counter()
            wanted = {"learner": "ada", "skills": item["skills"]}
            stack.http.post("/v1/next", json=wanted).raise_for_status()
            return time.perf_counter() - began

        add(*map(_item, range(100_000)))
        add(_item(100_000))
        spent = cpu_seconds(service)
        waits = [add(_item(100_001 + number)) for number in range(_ADDED)]
        spent = cpu_seconds(service) - spent
        asking = [ask(100_001 + _ADDED + number) for number in range(9)]
        stack.processes[0].stop()
        print(
            f"{'Cluster' if cluster else 'Embedded'}: {1000 * spent / _ADDED:.0f} ms of CPU an "
            f"item, and a median wait of {1000 * statistics.median(waits):.0f} ms. "
            f"The next /v1/next takes {1000 * statistics.median(asking):.0f} ms. "
            f"{stack.inside(_sizes)}"
        )


if __name__ == "__main__":
    measure(cluster=False)
    measure(cluster=True)
