"""One pass over train.csv from an empty bank, judged on test.csv beside the offline fit.

python -m benchmarks.accuracy.live FOLDER
"""

import sys
from pathlib import Path

from benchmarks.events.live import run_live
from ctm_stream.calibration.evaluation import auc
from ctm_stream.calibration.fit import calibrate
from ctm_stream.formats.response_files import read_responses
from ctm_stream.scoring.offline import score_responses


def main(folder):
    train, test = (read_responses(folder / f"{part}.csv").responses for part in ("train", "test"))
    live = run_live(train, growth=0.5)
    for name, bank in (("live", live.bank), ("offline", calibrate(train))):
        predicted = score_responses(test, bank).predicted
        print(f"{folder.name}, {name}: AUC {auc(test.score, predicted):.4f}")
    print("  Pairs with an event:", {kind: len(pairs) for kind, pairs in live.reached.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
