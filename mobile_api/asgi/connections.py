"""Database connections for the event loop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from django.db import connection


async def open_connection() -> psycopg.AsyncConnection:
    """Connect to Django's database, in autocommit mode."""
    parameters: dict[str, Any] = connection.get_connection_params() | {"cursor_factory": None, "context": None}
    return await psycopg.AsyncConnection.connect(**parameters, autocommit=True)


class ConnectionPool:
    """Opens connections on demand. Unlike psycopg's pool, it has no tasks that need a shutdown hook."""

    def __init__(self, max_size: int, setup_sql: str) -> None:
        self.semaphore = asyncio.Semaphore(max_size)
        self.setup_sql = setup_sql
        self.idle_connections: list[psycopg.AsyncConnection] = []

    @asynccontextmanager
    async def borrow_connection(self) -> AsyncIterator[psycopg.AsyncConnection]:
        """Yield a connection, which any exception closes."""
        async with self.semaphore:
            is_new = not self.idle_connections
            database = await open_connection() if is_new else self.idle_connections.pop()
            try:
                if is_new:
                    await database.execute(self.setup_sql)
                yield database
            except BaseException:
                await database.close()
                raise
            self.idle_connections.append(database)
