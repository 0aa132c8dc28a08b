"""One pass over train.csv from an empty bank, judged on test.csv beside the offline fit.

python -m benchmarks.accuracy.live FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.events.live import run_live
from ctm_stream.calibration.evaluation import auc
from ctm_stream.calibration.fit import calibrate
from ctm_stream.formats.response_files import read_responses
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model


def from_share_right(responses, trace):
    """Mean mastery less the share right, for skills with 200 answers on items of their own."""
    links = np.diff(trace.layout.answers.link_start)
    alone = (links == 1).repeat(links)
    skill = trace.layout.link_skill[alone]
    gap = trace.outcome.mastery[alone] - responses.score[links == 1]
    answers = np.bincount(skill)
    return np.bincount(skill, gap)[answers >= 200] / answers[answers >= 200]


def main(folder):
    train, test = (read_responses(folder / f"{part}.csv").responses for part in ("train", "test"))
    live = run_live(train, growth=0.5)
    for name, bank in (("live", live.bank), ("offline", calibrate(train))):
        trace = run(Model(bank), test)
        gaps = np.abs(from_share_right(test, trace))
        print(
            f"{folder.name}, {name}: AUC {auc(test.score, trace.outcome.predicted):.4f}; a skill's "
            f"mean mastery is {np.median(gaps):.3f} from its share right, at most {gaps.max():.3f}"
        )
    print("  Pairs with an event:", {kind: len(pairs) for kind, pairs in live.reached.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
