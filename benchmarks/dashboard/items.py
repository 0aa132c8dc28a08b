"""Times the Items view's request, at a usual size and at ten times that.

python -m benchmarks.dashboard.items [embedded] [cluster]

An answer arrives before each request, as in a lesson. The first request after a start is given
apart. CPU time is the service's.
"""

import statistics
import sys
import tempfile
from functools import partial

import psutil

from benchmarks.interfaces.growth import seconds, simulate
from benchmarks.serving import serving
from ctm_stream.formats.bank_file import load_bank
from tests.support.stack import Stack

REQUESTS = 15


def measure(scale, cluster):
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as made:
        simulate(made, scale)
        bank = load_bank(made.folder / "bank.json")
        with serving(bank, cluster) as stack:
            stack.run("send", made.folder / "responses.csv", "--url", stack.url)
            service, took, cpu = psutil.Process(stack.processes[0].popen.pid), [], []
            for turn in range(1 + REQUESTS):
                stack.post({"learner": f"new-{turn}", "item": bank.items[0].id, "score": 1})
                before = sum(service.cpu_times()[:2])
                took.append(seconds(partial(stack.http.get, "/dashboard/api/items")))
                cpu.append(sum(service.cpu_times()[:2]) - before)
    return took[0], statistics.median(took[1:]), statistics.mean(cpu[1:])


def main():
    for backend in sys.argv[1:] or ("embedded", "cluster"):
        for scale in 1, 10:
            first, median, cpu = (1000 * each for each in measure(scale, backend == "cluster"))
            size = f"{600 * scale:,} learners, {100 * scale:,} items"
            figures = f"first {first:.0f} ms, then {median:.0f} ms, with {cpu:.0f} ms of CPU"
            print(f"{backend}, {size}: {figures}", flush=True)


if __name__ == "__main__":
    main()
