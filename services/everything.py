"""The services of a process that runs them all."""

from ctm_services.calibrator.service import calibrator
from ctm_services.gateway.service import gateway
from ctm_services.notifier.service import notifier
from ctm_services.scorer.service import scorer

SERVICES = (scorer, calibrator, notifier, gateway)
