"""How far a curriculum's prerequisites bear on what newcomers know."""

import numpy as np
from msgspec.structs import replace

from ctm_stream.model.bank import Bank
from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.knowledge.frontier import evidence_of, infer
from ctm_stream.model.knowledge.graph import SkillGraph
from ctm_stream.model.responses import Responses

_LEAKS = 1.0, 0.7, 0.4, 0.2, 0.1, 0.03
_MOST_LEARNERS = 400
_MOST_PAIRS = 200_000
"""Of a learner and a skill or prerequisite, which bounds the work on a large curriculum."""
_CLEAR = 3.0
"""The gain in log-likelihood that it takes to move the leak from where it was."""


def with_prerequisites(bank: Bank, responses: Responses, curriculum: Curriculum) -> Bank:
    """The bank, with the `prerequisite_leak` that best explains learners' first answers on skills.

    Where the answers cannot tell, it stays as it was.
    """
    if not any(curriculum.needs.values()) or not len(responses):
        return bank
    model = Model(bank)
    graphs = [
        SkillGraph(curriculum, model, leak=leak) for leak in (bank.prerequisite_leak, *_LEAKS)
    ]
    order = np.argsort(responses.learner, kind="stable")
    histories = np.split(order, np.flatnonzero(np.diff(responses.learner[order])) + 1)
    size = len(graphs[0]) + len(graphs[0].link_to)
    most = min(_MOST_LEARNERS, max(_MOST_PAIRS // size, 20))
    fits = np.zeros(len(graphs))
    for rows in histories[:: -(-len(histories) // most)]:
        evidence = evidence_of(graphs[0], responses.take(rows).trimmed())
        fits += [infer(graph, evidence).log_likelihood for graph in graphs]
    fits[0] += _CLEAR
    return replace(bank, prerequisite_leak=graphs[int(fits.argmax())].leak)
