"""Timers for the benchmarks."""

import os
import subprocess
import time


def measure_wall_time(function, *arguments):
    """Return the result of the call, and its duration in seconds."""
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def measure_cpu_time(function, *arguments):
    """Return the result of the call, and this process's CPU time during it, in seconds."""
    start = time.process_time()
    result = function(*arguments)
    return result, time.process_time() - start


def measure_command(installation, *arguments):
    """Run a command of `installation`. Return its seconds, with its start, and its peak memory in MB."""
    start = time.perf_counter()
    command = [installation.executable, *arguments]
    with subprocess.Popen(command, env=installation.environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024
