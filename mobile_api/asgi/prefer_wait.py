"""`Prefer: wait=N`. The wait happens outside Django, after it has released the request's thread and connection."""

import asyncio
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from django.http import HttpRequest, HttpResponseBase

from mobile_api.asgi.listener import NotificationListener
from mobile_api.asgi.types import Application, Message, Receive, Scope, Send

MAX_WAIT_SECONDS = 10
PENDING_HEADER = "spadework-pending"  # never sent to the client
REFRESH_KEY = "spadework.is_refresh"  # of the ASGI scope
_BODY_HEADER_PREFIXES = (b"content-", b"transfer-encoding", b"expect")


def parse_wait_seconds(prefer_header: str, max_seconds: int = MAX_WAIT_SECONDS) -> int:
    """Return the `wait` preference in `prefer_header`, capped at `max_seconds`, or 0 if there is none."""
    match = re.search(r'(?:^|,)\s*wait\s*=\s*"?(\d{1,9})', prefer_header, re.IGNORECASE)
    return min(int(match[1]), max_seconds) if match else 0


def mark_pending(
    request: HttpRequest, response: HttpResponseBase, topic: str, path: str, max_seconds: int = MAX_WAIT_SECONDS
) -> None:
    """If the client prefers to wait, delay `response` until `topic` is notified, and then refresh it from `path`.

    `topic` has no spaces. `path` is URL-encoded, and may have a query string.
    """
    if wait_seconds := parse_wait_seconds(request.META.get("HTTP_PREFER", ""), max_seconds):
        response[PENDING_HEADER] = f"{wait_seconds} {topic} {path}"


def is_refresh(request: HttpRequest) -> bool:
    """Return whether `request` refreshes a pending response, as opposed to coming from the client."""
    return REFRESH_KEY in request.META.get("asgi.scope", ())


class _Response(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes
    topic: str  # empty unless the response is pending
    path: str
    wait_seconds: int


class PreferWaitMiddleware:
    """Delays the responses that `mark_pending` has marked. All others pass through."""

    def __init__(self, application: Application, listener: NotificationListener | None = None) -> None:
        self.application = application
        self.listener = listener or NotificationListener()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefer_header = b",".join(value for name, value in scope["headers"] if name == b"prefer")
        if not parse_wait_seconds(prefer_header.decode("latin-1")):
            await self.application(scope, receive, send)
            return

        sequence_number = self.listener.sequence_number
        held_messages: list[Message] = []

        async def hold_if_pending(message: Message) -> None:
            if held_messages or PENDING_HEADER.encode() in dict(message.get("headers", ())):
                held_messages.append(message)
            else:
                await send(message)

        await self.application(scope, receive, hold_if_pending)
        if not held_messages:
            return
        response = _join_messages(held_messages)
        with suppress(TimeoutError):
            response = await self._wait_until_ready(scope, response, sequence_number)
        await send({"type": "http.response.start", "status": response.status, "headers": response.headers})
        await send({"type": "http.response.body", "body": response.body})

    async def _wait_until_ready(self, scope: Scope, pending: _Response, sequence_number: int) -> _Response:
        """Return the first refresh that is not pending, with the status and `Location` of `pending`.

        `sequence_number` is the listener's from before `pending` was built. Raises TimeoutError when the wait ends.
        """
        deadline = asyncio.get_running_loop().time() + pending.wait_seconds
        while asyncio.get_running_loop().time() < deadline:
            async with asyncio.timeout_at(deadline):
                await self.listener.wait_for_topic(pending.topic, sequence_number)
            sequence_number = self.listener.sequence_number
            latest = await self._fetch_refresh(scope, pending.path)
            if latest.status != 200:
                return pending
            if not latest.topic:
                locations = [header for header in pending.headers if header[0] == b"location"]
                return latest._replace(status=pending.status, headers=latest.headers + locations)
        raise TimeoutError

    async def _fetch_refresh(self, scope: Scope, path_and_query: str) -> _Response:
        """Send a GET request with the client's headers, so that its token and permissions are checked again."""
        path, _, query = path_and_query.partition("?")
        refresh_scope = scope | {
            "method": "GET",
            "path": unquote(path),
            "raw_path": path.encode(),
            "query_string": query.encode(),
            "headers": [header for header in scope["headers"] if not header[0].startswith(_BODY_HEADER_PREFIXES)],
            REFRESH_KEY: True,
        }
        request_messages: asyncio.Queue[Message] = asyncio.Queue()
        request_messages.put_nowait({"type": "http.request"})
        response_messages: list[Message] = []

        async def record_message(message: Message) -> None:
            response_messages.append(message)

        await self.application(refresh_scope, request_messages.get, record_message)
        return _join_messages(response_messages)


def _join_messages(messages: list[Message]) -> _Response:
    start, *parts = messages
    wait_seconds, topic, path = dict(start["headers"]).get(PENDING_HEADER.encode(), b"0  ").decode().split(" ", 2)
    headers = [header for header in start["headers"] if header[0] != PENDING_HEADER.encode()]
    body = b"".join(part.get("body", b"") for part in parts)
    return _Response(start["status"], headers, body, topic, path, int(wait_seconds))
