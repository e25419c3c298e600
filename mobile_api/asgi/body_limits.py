"""Receives a request's whole body before it takes a thread, within limits on size, time and memory."""

import asyncio
import io
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from django.core.exceptions import RequestAborted
from django.http import HttpResponse, JsonResponse

from mobile_api.asgi.types import Receive, Scope
from mobile_api.openrosa.responses import build_message_response

MAX_BODY_BYTES = 200 * 2**20
IDLE_TIMEOUT_SECONDS = 60
MIN_BYTES_PER_SECOND = 250  # on average; a 2G link carries ten times as much
MAX_BUFFERED_BYTES = 24 * 2**20  # of all bodies in a process's memory


class BodyError(Exception):
    """A body exceeds a limit. An OpenRosa client gets `message` as XML, and any other client gets `json_body`."""

    def __init__(self, status: int, message: str, json_body: object) -> None:
        super().__init__(message)
        self.status = status
        self.json_body = json_body

    def build_response(self, path: str) -> HttpResponse:
        if path.startswith("/openrosa/"):
            return build_message_response(str(self), self.status)
        return JsonResponse(self.json_body, status=self.status)


class BodyStore:
    """Keeps bodies in memory up to `MAX_BUFFERED_BYTES` in total, and the others in temporary files."""

    def __init__(self) -> None:
        self.buffered_bytes = 0

    @contextmanager
    def open_file(self, scope: Scope) -> Iterator[IO[bytes]]:
        """Yield an empty file for the body of `scope`, or raise BodyError if its declared length is too large."""
        content_length = int(dict(scope["headers"]).get(b"content-length", 0))
        _check_size(content_length)
        if not content_length:  # no body, or one of unknown length
            with tempfile.SpooledTemporaryFile(io.DEFAULT_BUFFER_SIZE) as file:
                yield file
        elif self.buffered_bytes + content_length > MAX_BUFFERED_BYTES:
            with tempfile.TemporaryFile() as file:
                yield file
        else:
            self.buffered_bytes += content_length
            try:
                with io.BytesIO(bytes(content_length)) as file:  # allocated once
                    yield file
            finally:
                self.buffered_bytes -= content_length


async def receive_body(receive: Receive, file: IO[bytes]) -> int:
    """Write the body to `file`, rewind it and return its size. Raise BodyError, or RequestAborted on a disconnect."""
    start_time = time.monotonic()
    received_bytes = 0
    has_more_body = True
    while has_more_body:
        lag_seconds = time.monotonic() - start_time - received_bytes / MIN_BYTES_PER_SECOND
        try:
            async with asyncio.timeout(IDLE_TIMEOUT_SECONDS - max(0, lag_seconds)):
                message = await receive()
        except TimeoutError:
            error_message = "The upload stalled, and nothing of it was stored. Send it again."
            raise BodyError(408, error_message, {"detail": error_message}) from None
        if message["type"] == "http.disconnect":
            raise RequestAborted
        received_bytes += file.write(message.get("body", b""))  # a write to the page cache needs no thread
        _check_size(received_bytes)
        has_more_body = message.get("more_body", False)
    file.seek(0)
    return received_bytes


def _check_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        message = "The request is over the limit of 200 MB, and a file may have 50 MB."
        raise BodyError(413, message, {"file": [f"{message} Use `announced` to send one at a time."]})
