"""Imported once by the process that forked.py forks from."""

import gc

import pytest  # noqa: F401  Each fork imports the main script, and under test that imports pytest.

import ctm_services.cli
import ctm_services.everything
import ctm_services.recovery  # noqa: F401
from ctm_stream.queries.next_item.adviser import warm_up_advice
from ctm_stream.worker.warm_up import warm_up

warm_up()
warm_up_advice()
gc.freeze()
