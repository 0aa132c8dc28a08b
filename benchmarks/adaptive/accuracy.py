"""How quickly each method measures, and how well it recovers from two early slips.

python -m benchmarks.adaptive.accuracy
"""

import numpy as np

from ctm_stream.adaptive.policy import Policy
from ctm_stream.adaptive.simulate import simulate_tests
from ctm_stream.adaptive.tester import Tester
from tests.adaptive.banks import target_bank

BANKS, LEARNERS = 10, 1000


def slip_bias(policy, delta=0.95):
    studies = [
        simulate_tests(
            Tester(target_bank(seed, delta=delta), policy),
            LEARNERS // 2,
            level=0.85,
            first=(0, 0),
            truth=target_bank(seed),
            seed=seed,
        )
        for seed in range(BANKS)
    ]
    return np.mean([study.bias for study in studies])


def main():
    for method in "variance", "information", "difficulty", "stratified", "blocked", "random":
        policy = Policy(method=method, length=40 if method == "random" else 30)
        testers = [Tester(target_bank(seed), policy) for seed in range(BANKS)]
        each = np.array([simulate_tests(t, LEARNERS, seed=n).rmse for n, t in enumerate(testers)])
        rmse = np.sqrt(np.mean(each**2, 0))
        print(
            f"{method:<12} {np.argmax(rmse <= 0.08)} items to RMSE 0.08; {rmse[10]:.4f} at 10 "
            f"(banks {each[:, 10].min():.4f} to {each[:, 10].max():.4f}), {rmse[30]:.4f} at 30; "
            f"bias after slips {slip_bias(Policy(method=method)):+.3f}"
        )
    print(f"Scored with δ = 1: bias after slips {slip_bias(Policy(), 1.0):+.3f}")
    capped = simulate_tests(Tester(target_bank(), Policy(max_rate=0.2)), 5000)
    print(f"Cap 0.2: highest rate {capped.exposure.max():.4f}, RMSE {capped.rmse[30]:.4f} at 30")


if __name__ == "__main__":
    main()
