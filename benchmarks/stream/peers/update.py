"""Our filter for one response at a time, over any key-value state.

It does less than the scorer: it keeps no history, so it can take no late answer or correction.
"""

import os
from pathlib import Path

import msgspec
import numpy as np
from prometheus_client import Counter, start_http_server

from ctm_stream.formats.bank_file import load_bank
from ctm_stream.messages.incoming import Response
from ctm_stream.model.detect.events import EVENT_KINDS
from ctm_stream.model.filter.advance import advance
from ctm_stream.model.filter.layout import lay_out
from ctm_stream.model.filter.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label, Responses

BROKERS, PREFIX = os.environ["CTM_KAFKA_BROKERS"], os.environ["CTM_PREFIX"]
decode = msgspec.json.Decoder(Response).decode
encode = msgspec.json.Encoder().encode


class Update:
    def __init__(self) -> None:
        self._model = Model(load_bank(Path(os.environ["CTM_BANK"])))
        self._states = [np.zeros(1, kind) for kind in (LEARNER, SKILL, MEMORY)]
        self._views = [state.view(np.uint8).data for state in self._states]
        self._rows = {}
        for item in self._model.bank.items:
            blank = (np.zeros(1, kind) for kind in ("i8", "i8", "f8", "f8", "u4", "u1"))
            alone = Responses(["learner"], [Label(item.id, item.skills)], *blank)
            self._rows[item.id] = lay_out(self._model, alone).answers
        self._count = 0
        counter = Counter("ctm_responses", "Responses handled.")
        self._add = counter.inc
        start_http_server(int(os.environ["CTM_METRICS_PORT"]), "127.0.0.1")

    @staticmethod
    def keys(response: Response) -> list[str]:
        """The learner's, skill's and item's state, and the mark that this id has counted."""
        return ["L", f"S{response.skills[0]}", f"J{response.item}", f"I{response.id}"]

    def __call__(
        self, response: Response, stored: list[bytes | None]
    ) -> tuple[list[bytes], bytes, list[bytes]]:
        """New values for the keys, the score, and any events."""
        for view, value in zip(self._views, stored, strict=False):
            view[:] = value or bytes(len(view))
        row = self._rows[response.item]
        row.score[0], row.time[0] = response.score, response.time
        done = advance(self._model, *self._states, row)
        score = {
            "response": response,
            "predicted": done.predicted.item(),
            "before": done.before.item(),
            "mastery": done.mastery.item(),
            "sd": done.sd.item(),
            "answers": done.answers.item(),
        }
        kinds = done.events["kind"].tolist() if len(done.events) else ()
        events = [encode({"type": EVENT_KINDS[kind], "data": score}) for kind in kinds]
        self._count += 1
        if self._count % 100 == 0:
            self._add(100)
        return [*map(bytes, self._views), b"1"], encode(score), events
