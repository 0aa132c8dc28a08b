"""Times `ctm-stream demo` from its start to its link, its first bank and its first growth event.

python -m benchmarks.dashboard.demo [--cold]
"""

import os
import subprocess
import sys
import tempfile
import time

from tests.support.stack import COMMAND

AWAITED = {"#key=": "The link", "is live": "The first bank", "First growth": "The first growth"}


def main():
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if "--cold" in sys.argv else {})
        command, began, left = [COMMAND, "demo", "--port", "0"], time.monotonic(), dict(AWAITED)
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
            for line in demo.stdout:
                for words in [words for words in left if words in line]:
                    print(f"{left.pop(words)}: {time.monotonic() - began:.1f} s", flush=True)
                if not left or "is over" in line:
                    break
            demo.terminate()
    if left:
        sys.exit(f"Never came: {', '.join(left.values())}")


if __name__ == "__main__":
    main()
