"""The CPU time and the lasting bytes of adding one item to a catalogue of 100,000.

python -m benchmarks.interfaces.catalogue [embedded] [cluster] [--parameters none|new|all]

`--parameters` says which items come with parameters, and so join the bank of 1,000: none, the new
ones, or all of them. By default it times each in turn.
"""

import argparse
import math
import statistics
import time
from functools import partial

import psutil

from benchmarks.serving import serving
from benchmarks.stream.workload import BANK, cpu_seconds
from ctm_stream.messages.incoming import encode

_LISTED, _ADDED = 100_000, 40
_FIRST_WITH_PARAMETERS = {"none": math.inf, "new": _LISTED, "all": 0}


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


def _item(first_with_parameters, number):
    item = {"id": f"listed-{number}", "skills": [f"skill-{number % 300}"], "name": f"No. {number}"}
    known = {"alpha": 1 + number % 29 / 10, "beta": (5 + number % 91) / 100}
    return item | known if number >= first_with_parameters else item


def measure(cluster, parameters):
    item_at = partial(_item, _FIRST_WITH_PARAMETERS[parameters])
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
            add(item := item_at(number))
            began = time.perf_counter()
            wanted = {"learner": "ada", "skills": item["skills"]}
            stack.http.post("/v1/next", json=wanted).raise_for_status()
            return time.perf_counter() - began

        add(*map(item_at, range(_LISTED)))
        add(item_at(_LISTED))
        spent = cpu_seconds(service)
        waits = [add(item_at(_LISTED + 1 + number)) for number in range(_ADDED)]
        spent = cpu_seconds(service) - spent
        asking = [ask(_LISTED + 1 + _ADDED + number) for number in range(9)]
        stack.processes[0].stop()
        print(
            f"{'Cluster' if cluster else 'Embedded'}, with parameters for {parameters}: "
            f"{1000 * spent / _ADDED:.0f} ms of CPU an item, "
            f"and a median wait of {1000 * statistics.median(waits):.0f} ms. "
            f"The next /v1/next takes {1000 * statistics.median(asking):.0f} ms. "
            f"{stack.inside(_sizes)}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", default=["embedded", "cluster"])
    parser.add_argument("--parameters", choices=_FIRST_WITH_PARAMETERS, action="append")
    options = parser.parse_args()
    for backend in options.backends:
        for parameters in options.parameters or _FIRST_WITH_PARAMETERS:
            measure(backend == "cluster", parameters)


if __name__ == "__main__":
    main()
