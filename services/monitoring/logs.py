"""Logs go to standard error: as text to a terminal, otherwise as one JSON object a line."""

import json
import logging
import sys
import time
from collections import Counter
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_REPEATS_A_MINUTE = 10


class JsonLines(logging.Formatter):
    """Whatever a call gives as `extra` becomes fields."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        return json.dumps(line | extra, default=str)


class Repeats(logging.Filter):
    """Lets a line through only a few times a minute, so that no client can fill the disk."""

    def __init__(self) -> None:
        super().__init__()
        self._minute = 0
        self._counts: Counter[tuple[str, int, str]] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, self._counts = minute, Counter()
        # Below the first line, asyncio's messages name the socket or task that they are about.
        line = record.pathname, record.lineno, record.getMessage().partition("\n")[0]
        self._counts[line] += 1
        return self._counts[line] <= _REPEATS_A_MINUTE


def start_logging(level: int) -> None:
    """`level` is for our own loggers. Libraries log warnings and worse."""
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(text if sys.stderr.isatty() else JsonLines())
    handler.addFilter(Repeats())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # Its errors reach us as exceptions.
    for ours in "ctm_stream", "ctm_services":
        logging.getLogger(ours).setLevel(level)
