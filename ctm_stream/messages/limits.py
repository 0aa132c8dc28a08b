"""The limits on what senders may bring. docs/interfaces.md lists them for users."""

MAX_TEXT = 1024
"""Characters in a learner, item, skill, id, cohort or sitting."""
MAX_SKILLS = 32
"""Skills on one response."""
MAX_MESSAGE_BYTES = 64 * 1024
"""One response as JSON."""
MAX_BATCH = 10_000
"""Responses in one HTTP request."""
MAX_BODY_BYTES = 16 * 1024 * 1024
"""One HTTP request."""
MAX_REASON = 300
"""Characters in a reason for the audit trail."""
MAX_TIME = 32_503_680_000.0
"""Unix seconds at the year 3000. Anything larger is milliseconds or a mistake."""
EARLIEST_DATE = 946_684_800.0
"""Unix seconds at the year 2000. An earlier time is no date: it comes from a device with no clock,
or from a file that counts seconds from some start of its own."""
MAX_DURATION = 1e9
"""Of one answer, in seconds."""
