"""Notifies Celery workers of new work. The messages carry no arguments: workers read the work from the database."""

import logging
import os
import threading
import time
from functools import cache

from django.db import transaction
from kombu.exceptions import OperationalError

from backend.celery import app

logger = logging.getLogger(__name__)

DEBOUNCE_SECONDS = 0.05


def send_task_on_commit(task_name: str) -> None:
    """Send the task once the transaction commits. If the broker is down, the task's next periodic run does the work."""
    transaction.on_commit(_get_debouncer(task_name, os.getpid()).request_send)


class TaskDebouncer:
    """Sends the first request immediately, and merges those of the next `DEBOUNCE_SECONDS` into one message.

    Merging loses nothing, because one run of the task processes all pending rows.
    """

    def __init__(self, task_name: str) -> None:
        self.task_name = task_name
        self.lock = threading.Lock()
        self.next_send_time = 0.0
        self.is_send_scheduled = False
        self.broker_connection = app.connection_for_write(transport_options={"max_retries": 0})

    def request_send(self) -> None:
        with self.lock:
            if self.is_send_scheduled:
                return
            self.is_send_scheduled = True
            delay = self.next_send_time - time.monotonic()
        if delay > 0:
            threading.Timer(delay, self._send_task).start()
        else:
            self._send_task()

    def _send_task(self) -> None:
        with self.lock:
            self.is_send_scheduled = False
            try:
                app.send_task(self.task_name, connection=self.broker_connection, ignore_result=True)
            except OperationalError as error:
                logger.warning("Could not send task %s: %s", self.task_name, error)
                self.broker_connection = self.broker_connection.clone()
            self.next_send_time = time.monotonic() + DEBOUNCE_SECONDS


@cache
def _get_debouncer(task_name: str, process_id: int) -> TaskDebouncer:
    """Return the task's debouncer. `process_id` is in the cache key so that a forked child opens a new connection."""
    return TaskDebouncer(task_name)
