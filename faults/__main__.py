"""python -m faults [--short] [--seed N] [SCENARIO ...]. docs/guarantees.md has the results."""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from deploy.local import Kafka
from faults.control import without_the_fence
from faults.rig import FULL, SHORT
from faults.scenarios import SCENARIOS

_CONTROL = without_the_fence.__name__


async def _play(name, folder, size, seed, kafka):
    """Prints what came of one scenario, and returns how many responses it checked."""
    began = time.monotonic()
    if name == _CONTROL:
        print(f"ok    {name}: {await without_the_fence(folder, size, seed, kafka)}, as they must")
        return 0
    rig = await SCENARIOS[name].run(folder, size, seed, kafka)
    facts = {"responses": rig.responses} | rig.facts
    listed = ", ".join(f"{count:,} {what}" for what, count in facts.items())
    print(f"ok    {name}: {listed} ({time.monotonic() - began:.0f} s)")
    for what, times in rig.times.items():
        print(f"        {what}: {', '.join(f'{seconds:.1f}' for seconds in sorted(times))} s")
    return rig.responses


def main():
    names = [*SCENARIOS, _CONTROL]
    parser = argparse.ArgumentParser("python -m faults", epilog=f"Scenarios: {', '.join(names)}")
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", default=names)
    parser.add_argument("--short", action="store_true", help="the sizes that the tests use")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(names):
        parser.error(f"no scenario is named {min(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)

    size, failed, responses = SHORT if options.short else FULL, 0, 0
    with Kafka() as kafka:
        for name in options.scenarios:
            folder = Path(tempfile.mkdtemp(prefix=f"ctm-{name}-"))
            seed = options.seed * 100 + names.index(name)
            try:
                responses += asyncio.run(_play(name, folder, size, seed, kafka))
            except Exception:
                failed += 1
                print(f"FAIL  {name}. Its logs are in {folder}\n{traceback.format_exc(-4)}")
            else:
                shutil.rmtree(folder)
    print(f"{failed} of {len(options.scenarios)} failed; {responses:,} responses were checked.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
