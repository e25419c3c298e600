"""The long-lived threads on which Django runs. Each keeps its database connection between requests."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


class Thread:
    """Runs functions in order, on one thread."""

    def __init__(self) -> None:
        self.executor = ThreadPoolExecutor(1, "django")

    async def run_function[T](self, function: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.executor, function)


class ThreadPool:
    """Lends a thread for several calls, since a streamed response reads from the connection of its view's thread.

    The borrowers limit their own number. The most recently used thread is lent first, so that a quiet server has few.
    """

    def __init__(self) -> None:
        self.idle_threads: list[Thread] = []

    @contextmanager
    def borrow_thread(self) -> Iterator[Thread]:
        thread = self.idle_threads.pop() if self.idle_threads else Thread()
        try:
            yield thread
        finally:
            self.idle_threads.append(thread)
