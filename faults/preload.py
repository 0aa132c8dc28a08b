"""Imported once by the process that all services are forked from, so that each starts at once."""

import ctm_services.cli
import ctm_services.everything
import ctm_services.recovery  # noqa: F401
from ctm_stream.worker.warm_up import warm_up

warm_up()
