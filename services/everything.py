"""The services of a process that runs them all."""

from ctm_services.calibrator.service import calibrator
from ctm_services.gateway.service import gateway
from ctm_services.scorer.service import scorer

SERVICES = (scorer, calibrator, gateway)
