"""A bank that the first release fitted and wrote, beside what that release predicted with it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.events import scenarios as made
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.model.filter.layout import run
from ctm_stream.model.filter.tables import Model

FOLDER = Path(__file__).parent / "released"
WRITTEN = (FOLDER / "bank.json").read_bytes().strip()


def history(bank):
    turn = np.arange(120).reshape(3, 40)
    responses = made.responses_of(bank, turn**2 // 7 % len(bank.items), turn**3 % 11 < 7)
    return replace(responses, time=(np.arange(120.0) ** 3))


def test_it_predicts_as_it_did():
    bank = decode_bank(WRITTEN)
    assert bank.dynamics.readout.output
    outcome = run(Model(bank), history(bank)).outcome
    for name, values in json.loads((FOLDER / "outcome.json").read_text()).items():
        assert getattr(outcome, name) == pytest.approx(values, abs=1e-6)


def test_it_keeps_its_bytes_by_which_a_service_knows_it():
    assert encode_bank(decode_bank(WRITTEN)) == WRITTEN
