import logging
import re
import sys
from typing import Any

from pythonjsonlogger.json import JsonFormatter

# ODK Collect's token, a sign-in link and a password reset link are in the request path, which Django logs.
TOKEN_PATTERN = re.compile(r'(?<=/openrosa/)[^/\s"\\]+|(?<=/welcome/|/confirm/)[^\s"\\]+|sw_[0-9a-f]{40}')
# Other keys in `extra`, such as Django's `request`, are dropped.
EXTRA_KEYS = ("status_code", "job", "campaign", "kind", "count", "seconds")
JSON_KEYS = ("time", "level", "logger", "message", *EXTRA_KEYS, "exception")


class RedactingFormatter(JsonFormatter):
    """Formats a record as one line of JSON, or as plain text in a terminal, with access tokens redacted."""

    def __init__(self) -> None:
        super().__init__(
            ["levelname", "name", "message"],
            rename_fields={"levelname": "level", "name": "logger", "exc_info": "exception"},
            timestamp="time",
        )
        self.terminal_formatter = logging.Formatter("%(asctime)s %(levelname)s %(name)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        text = self.terminal_formatter.format(record) if sys.stderr.isatty() else super().format(record)
        return TOKEN_PATTERN.sub("[token]", text)

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        log_data["time"] = log_data["time"].isoformat(timespec="milliseconds")
        return {key: log_data[key] for key in JSON_KEYS if key in log_data}
