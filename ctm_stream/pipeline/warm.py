"""Compiles or loads the numba code before the first real response has to wait for it."""

from ctm_stream.formats.incoming import Response
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.pipeline.decision import Decision
from ctm_stream.pipeline.mastery import mastery
from ctm_stream.pipeline.partitioning import partition_of
from ctm_stream.pipeline.runs import Run, score
from ctm_stream.pipeline.scoring import Scoring
from ctm_stream.pipeline.state.draft import Draft


def warm_up() -> None:
    scoring, draft = Scoring(Snapshot()), Draft()
    in_order_then_late = [Response("learner", "item", 1.0, time=time) for time in (2.0, 1.0)]
    score([Run(Decision(draft, 0, lambda _: scoring), in_order_then_late, [0, 1], [3.0, 3.0])])
    mastery(draft, scoring.model, "learner", at=4.0)
    partition_of("learner", 2)
