import io
import json
import logging
import sys
import zipfile
from datetime import datetime
from unittest.mock import Mock

from backend.celery import app
from backend.core import messaging
from backend.core.logging import RedactingFormatter
from backend.core.queues import Queue
from backend.core.streaming import stream_zip

TOKEN = "sw_" + "a" * 40


def test_log_entry_has_documented_keys_only():
    record = logging.LogRecord("backend.jobs", logging.INFO, "", 0, "Job %s", ("backup",), None)
    record.job = 7
    record.request = object()

    entry = json.loads(RedactingFormatter().format(record))

    assert datetime.fromisoformat(entry.pop("time")).tzname() == "UTC"
    assert entry == {"level": "INFO", "logger": "backend.jobs", "message": "Job backup", "job": 7}


def test_token_in_traceback_is_redacted():
    record = logging.makeLogRecord({"exc_info": (ValueError, ValueError(TOKEN), None)})

    entry = json.loads(RedactingFormatter().format(record))

    assert entry["exception"] == "ValueError: [token]"


def test_terminal_log_is_redacted_plain_text(monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    record = logging.LogRecord("backend", logging.WARNING, "", 0, TOKEN, None, None)

    assert RedactingFormatter().format(record).endswith(" WARNING backend [token]")


def test_streamed_zip_contains_every_member():
    members = {"about.json": b"{}", "empty": b"", "plot/ñ.jpg": bytes(range(256))}

    archive = zipfile.ZipFile(io.BytesIO(b"".join(stream_zip(members.items()))))

    assert {name: archive.read(name) for name in archive.namelist()} == members


def test_streamed_zip_reads_one_member_per_chunk():
    members = iter([("first", b"first content"), ("second", b"second content")])

    assert b"first content" in next(stream_zip(members))
    assert list(members) == [("second", b"second content")]


def test_debouncer_merges_requests_after_first(monkeypatch):
    send_task = Mock()
    timer_class = Mock()
    monkeypatch.setattr(app, "send_task", send_task)
    monkeypatch.setattr(messaging.threading, "Timer", timer_class)
    monkeypatch.setattr(messaging, "DEBOUNCE_SECONDS", 60)
    debouncer = messaging.TaskDebouncer("jobs.maps")

    for _ in range(5):
        debouncer.request_send()

    send_task.assert_called_once()
    timer_class.assert_called_once()
    _, send_delayed_task = timer_class.call_args.args
    send_delayed_task()
    assert send_task.call_count == 2


def test_every_queue_receives_periodic_task():
    """A worker records its heartbeat only when it runs a task."""
    queue_names = {app.amqp.router.route({}, task_name)["queue"].name for task_name in app.conf.beat_schedule}

    assert queue_names == set(Queue)
