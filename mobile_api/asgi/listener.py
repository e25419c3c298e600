"""PostgreSQL notifications, as something that a request can await."""

import asyncio
import contextvars
import logging
from collections import deque
from itertools import islice

import psycopg

from backend.core.notifications import CHANNEL
from mobile_api.asgi.connections import open_connection

logger = logging.getLogger(__name__)

RECONNECT_DELAY_SECONDS = 1
HISTORY_LENGTH = 1000


class NotificationListener:
    """Holds one LISTEN connection for the process, however many requests wait."""

    def __init__(self) -> None:
        self.sequence_number = 0  # of the latest notification
        self.recent_topics: deque[str] = deque(maxlen=HISTORY_LENGTH)
        self.topics_by_event: dict[asyncio.Event, str] = {}
        self.task: asyncio.Task[None] | None = None

    async def wait_for_topic(self, topic: str, sequence_number: int) -> None:
        """Return once `topic` may have been notified since the listener had `sequence_number`."""
        if self.task is None:  # in an empty context, since it outlives the request
            self.task = asyncio.create_task(self._listen_forever(), context=contextvars.Context())
        new_count = self.sequence_number - sequence_number
        if new_count > len(self.recent_topics) or topic in islice(reversed(self.recent_topics), new_count):
            return
        event = asyncio.Event()
        self.topics_by_event[event] = topic
        try:
            await event.wait()
        finally:
            del self.topics_by_event[event]

    def dispatch_topic(self, topic: str) -> None:
        self.sequence_number += 1
        self.recent_topics.append(topic)
        for event, awaited_topic in self.topics_by_event.items():
            if awaited_topic == topic:
                event.set()

    def dispatch_all_topics(self) -> None:
        """Act as if every topic had been notified."""
        self.sequence_number += 1
        self.recent_topics.clear()
        for event in self.topics_by_event:
            event.set()

    async def _listen_forever(self) -> None:
        while True:
            try:
                await self._dispatch_notifications()
            except psycopg.Error as error:
                logger.warning("Cannot listen on the channel %s: %s", CHANNEL, error)
                await asyncio.sleep(RECONNECT_DELAY_SECONDS)

    async def _dispatch_notifications(self) -> None:
        async with await open_connection() as database:
            await database.execute(f"LISTEN {CHANNEL}")
            self.dispatch_all_topics()  # notifications sent before LISTEN are lost
            async for notification in database.notifies():
                self.dispatch_topic(notification.payload)
