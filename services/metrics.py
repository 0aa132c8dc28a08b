"""Every Prometheus metric. No label ever holds a learner, an item or a skill."""

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics

from ctm_services.monitoring.batches import Latency, Quality

disable_created_metrics()  # type: ignore[no-untyped-call]

# Every service. All but the first describe the whole installation: take their `max`.
READY = Gauge("ctm_ready", "1 while this process reaches the log and a whole store.")
LAG = Gauge("ctm_lag_messages", "Messages that wait for a scorer.")
EXPIRED = Gauge("ctm_expired_messages", "Messages that expired, and that no scorer has missed yet.")
ERASURES = Gauge("ctm_erasures_pending", "Erasures that were asked for and have not finished.")
OUTBOX = Gauge("ctm_outbox_messages", "Messages that are committed and not yet published.")
BANK_VERSION = Gauge("ctm_bank_version", "The version of the live bank.")
BANK_ITEMS = Gauge("ctm_bank_items", "Items in the live bank.")
BANK_TIME = Gauge("ctm_bank_live_timestamp_seconds", "When the live bank went live.")
CALIBRATION_TIME = Gauge("ctm_calibration_timestamp_seconds", "When the last fit ended, or 0.")
CALIBRATION_SECONDS = Gauge("ctm_calibration_duration_seconds", "How long the last fit took.")
CALIBRATION_RESPONSES = Gauge("ctm_calibration_responses", "Responses in the last fit.")

# The scorer.
RESPONSES = Counter("ctm_responses", "Messages that the scorer handled.", ["outcome"])
EVENTS = Counter("ctm_events", "Events published.", ["type"])
LATENCY, QUALITY = Latency(), Quality()
REGISTRY.register(LATENCY)
REGISTRY.register(QUALITY)

# The calibrator.
CALIBRATIONS = Counter("ctm_calibrations", "Fits, by what came of them.", ["outcome"])

# The gateway.
SUBMITTED = Counter("ctm_gateway_responses", "Responses sent to the gateway.", ["outcome"])
REQUESTS = Histogram(
    "ctm_http_request_duration_seconds", "Time to answer a request.", ["method", "route", "status"]
)

# The notifier.
DELIVERIES = Counter("ctm_webhook_deliveries", "Tries to call a webhook.", ["outcome"])


def start_at_zero(counter: Counter, *values: str) -> None:
    """Prometheus sees no increase in a series that first appears at 1."""
    for value in values:
        counter.labels(value)
