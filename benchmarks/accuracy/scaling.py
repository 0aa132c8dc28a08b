"""The time and memory of a dynamic calibration, on a simulated log of a given size.

python -m benchmarks.accuracy.scaling RESPONSES
"""

import resource
import sys
import time

from ctm_stream.calibration.fit import calibrate
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses


def main(responses):
    bank = simulate_bank(5000, skills=50)
    log = simulate_responses(bank, responses // 100, answers=100, growth=0.3).responses
    calibrate(log.take(slice(500)))  # Loads the compiled code.
    began = time.process_time()
    calibrate(log)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(log):,} responses: {time.process_time() - began:.1f} CPU s, {peak:.2f} GiB")


if __name__ == "__main__":
    main(int(sys.argv[1]))
