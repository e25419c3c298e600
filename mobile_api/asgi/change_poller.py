"""Wakes the requests that wait for the change feed. One poll a second serves all those of the process."""

import asyncio
import contextvars
import logging
from collections.abc import Mapping
from functools import partial

from django.db import DatabaseError, InterfaceError, close_old_connections

from backend.observations.change_watching import TOPIC_PREFIX, Watch, find_changed_watches
from mobile_api.asgi.gateway import DjangoGateway
from mobile_api.asgi.listener import NotificationListener

logger = logging.getLogger(__name__)

POLL_INTERVAL_SECONDS = 1.0


class PollingListener(NotificationListener):
    """Also dispatches the topics of the change feed, which nobody notifies. It polls only while one is awaited."""

    def __init__(self, gateway: DjangoGateway) -> None:
        super().__init__()
        self.gateway = gateway
        self.poll_task: asyncio.Task[None] | None = None

    async def wait_for_topic(self, topic: str, sequence_number: int) -> None:
        if not topic.startswith(TOPIC_PREFIX):
            await super().wait_for_topic(topic, sequence_number)
            return
        if self.poll_task is None or self.poll_task.done():  # in an empty context, since it outlives the request
            self.poll_task = asyncio.create_task(self._poll_while_awaited(), context=contextvars.Context())
        await super().wait_for_topic(topic, self.sequence_number)  # the topic itself says from where to look

    async def _poll_while_awaited(self) -> None:
        next_xids: dict[Watch, int] = {}
        while True:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            watches = {Watch.parse(topic) for topic in self.topics_by_event.values() if topic.startswith(TOPIC_PREFIX)}
            if not watches:
                return
            first_xids = {watch: next_xids.get(watch, watch.xid) for watch in watches}
            try:
                changed, next_xid = await self.gateway.run_in_thread(partial(_find_changed_watches, first_xids))
            except (DatabaseError, InterfaceError) as error:
                logger.warning("Cannot poll the change feed: %s", error)
                continue
            next_xids = dict.fromkeys(watches.difference(changed), next_xid)
            for watch in changed:
                self.dispatch_topic(str(watch))


def _find_changed_watches(first_xids: Mapping[Watch, int]) -> tuple[list[Watch], int]:
    close_old_connections()  # as Django does at the start of a request
    return find_changed_watches(first_xids)
