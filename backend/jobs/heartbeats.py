"""Tracks which queues have a live worker."""

import time
from datetime import timedelta

from django.utils import timezone

from backend.core.queues import Queue
from backend.jobs.models import Heartbeat

HEARTBEAT_INTERVAL_SECONDS = 10
HEARTBEAT_TIMEOUT = timedelta(minutes=2)

_last_heartbeat_times: dict[str, float] = {}


def record_heartbeat(queue: str) -> None:
    """Record that a worker of `queue` is alive. Each process writes at most once in `HEARTBEAT_INTERVAL_SECONDS`."""
    now = time.monotonic()
    last_time = _last_heartbeat_times.get(queue)
    if last_time is None or now - last_time >= HEARTBEAT_INTERVAL_SECONDS:
        _last_heartbeat_times[queue] = now
        Heartbeat.objects.update_or_create(worker=queue)


def get_worker_liveness() -> dict[str, bool]:
    """Return, by queue name, whether a worker has recorded a heartbeat within `HEARTBEAT_TIMEOUT`."""
    recent_heartbeats = Heartbeat.objects.filter(seen_at__gt=timezone.now() - HEARTBEAT_TIMEOUT)
    live_queues = set(recent_heartbeats.values_list("worker", flat=True))
    return {queue.value: queue in live_queues for queue in Queue}
