"""Every Prometheus metric. No label ever holds a learner, an item or a skill."""

from prometheus_client import Counter, Gauge, Histogram

RESPONSES = Counter("ctm_responses", "Messages that the scorer handled.", ["outcome"])
EVENTS = Counter("ctm_events", "Events published.", ["type"])
BANK_VERSION = Gauge("ctm_bank_version", "The version of the latest bank.")
CALIBRATIONS = Counter("ctm_calibrations", "Fits, by what came of them.", ["outcome"])
SUBMITTED = Counter("ctm_gateway_responses", "Responses sent to the gateway.", ["outcome"])
REQUESTS = Histogram(
    "ctm_http_request_duration_seconds", "Time to answer a request.", ["method", "route", "status"]
)
