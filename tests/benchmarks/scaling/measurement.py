"""The cost of one operation that runs in this process: its CPU time with PostgreSQL's, and its number of queries."""

import os
import time
from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from django.core.cache import caches
from django.db import connection, transaction
from django.test import TestCase

MAX_REPEAT_COUNT = 2
REPEAT_BUDGET_SECONDS = 0.6  # an operation is repeated only until it has used this much CPU time


@dataclass(frozen=True)
class Operation:
    name: str
    run: Callable[[], object]
    writes: bool = False  # its transaction is rolled back afterwards


class Cost(NamedTuple):
    cpu_seconds: float
    query_count: int


def read_cpu_seconds():
    """Return the CPU time of this process, its database backend, and its own and PostgreSQL's exited children."""
    connection.ensure_connection()
    backend = Path(f"/proc/{connection.connection.info.backend_pid}")
    backend_ns = int((backend / "schedstat").read_text().split()[0])
    server = Path(f"/proc/{read_status_fields(backend)[1]}")
    worker_ticks = sum(map(int, read_status_fields(server)[13:15]))  # includes the workers of parallel queries
    own_times = os.times()
    child_seconds = own_times.children_user + own_times.children_system + worker_ticks / os.sysconf("SC_CLK_TCK")
    return time.process_time() + backend_ns / 10**9 + child_seconds


def read_status_fields(process_directory):
    """Return the fields of proc_pid_stat(5) from `state` on."""
    return (process_directory / "stat").read_text().rpartition(")")[2].split()


@contextmanager
def roll_back_afterwards():
    with transaction.atomic():
        with TestCase.captureOnCommitCallbacks(execute=True):
            yield
        transaction.set_rollback(True)


def measure_once(operation):
    query_count = 0

    def count_query(execute, *arguments):
        nonlocal query_count
        query_count += 1
        return execute(*arguments)

    caches["rate_limits"].clear()
    start_seconds = read_cpu_seconds()
    with connection.execute_wrapper(count_query), roll_back_afterwards() if operation.writes else nullcontext():
        operation.run()
    return Cost(read_cpu_seconds() - start_seconds, query_count)


def measure_cost(operation, restore_files):
    """Return the lowest cost of a few runs. `restore_files` is called after each run that writes."""
    costs = []
    while len(costs) < MAX_REPEAT_COUNT and sum(cost.cpu_seconds for cost in costs) < REPEAT_BUDGET_SECONDS:
        costs.append(measure_once(operation))
        if operation.writes:
            restore_files()
    return min(costs)
