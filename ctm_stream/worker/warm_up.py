"""Compiles or loads the numba code before the first real response has to wait for it."""

from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.messages.incoming import Response
from ctm_stream.partitioning import partition_of
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import mastery
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.runs import Run, score


def warm_up() -> None:
    scoring, transaction = Scoring(Snapshot()), Transaction()
    in_order_late_and_repeated = [
        Response("learner", "item", 1.0, time=time) for time in (2.0, 1.0, 1.0)
    ]
    score(
        [
            Run(
                Decision(transaction, 0, lambda _: scoring),
                in_order_late_and_repeated,
                [0, 1, 2],
                [3.0] * 3,
            )
        ]
    )
    mastery(transaction, scoring.model, "learner", at=4.0)
    partition_of("learner", 2)
