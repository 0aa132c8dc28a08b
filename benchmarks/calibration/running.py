"""Runs a peer in its own environment, on one thread."""

import json
import os
import resource
import subprocess
import threading
from pathlib import Path

THREADS = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_peer(program, script, *arguments, limit=None):
    """The results that the script prints, as JSON lines.

    A line with `began`, the script's CPU seconds so far, announces a fit. If that fit outlasts
    `limit` seconds the script is stopped, and the last result is `unfinished`: the CPU seconds
    that the fit had taken by then.
    """
    command = [program, Path(__file__).parent / "peers" / script, *map(str, arguments)]
    before, results, running, timer = children_seconds(), [], None, None
    stopped = threading.Event()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | THREADS) as peer:
        for line in peer.stdout:
            if not (line.startswith(b"{") and line.endswith(b"\n")):
                continue
            if timer:
                timer.cancel()
            message = json.loads(line)
            running = message if "began" in message else None
            if not running:
                results.append(message)
            elif limit:
                timer = threading.Timer(limit, lambda: (stopped.set(), peer.kill()))
                timer.daemon = True
                timer.start()
    if not stopped.is_set() and peer.returncode:
        raise subprocess.CalledProcessError(peer.returncode, command)
    if running:
        spent = children_seconds() - before - running["began"]
        results.append({"setup": running["setup"], "unfinished": min(spent, limit)})
    return results
