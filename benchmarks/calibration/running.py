"""Runs a peer in its own environment, on one thread."""

import json
import os
import subprocess
from pathlib import Path

THREADS = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)


def run_peer(program, script, *arguments, limit=None):
    """The JSON lines that the script printed before it ended, or before `limit` seconds."""
    command = [program, Path(__file__).parent / "peers" / script, *map(str, arguments)]
    try:
        output = subprocess.run(
            command, stdout=subprocess.PIPE, env=os.environ | THREADS, timeout=limit, check=True
        ).stdout
    except subprocess.TimeoutExpired as expired:
        output = expired.stdout or b""
    return [json.loads(line) for line in output.split(b"\n")[:-1] if line.startswith(b"{")]
