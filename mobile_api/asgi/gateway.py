"""Serves Django's WSGI application over ASGI.

The event loop receives bodies and sends responses, so a slow client takes no thread unless its response is streamed.
A request changes threads once. Django's own ASGI handler starts a thread for each request, and changes to it for each
middleware and signal.
"""

import asyncio
import sys
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import IO, Any
from wsgiref.types import WSGIEnvironment

from django.core.exceptions import RequestAborted
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse

from mobile_api.asgi.body_limits import BodyError, BodyStore, receive_body
from mobile_api.asgi.threads import Thread, ThreadPool
from mobile_api.asgi.types import Message, Receive, Scope, Send

# A process has at most MAX_CONCURRENT_VIEWS + MAX_CONCURRENT_STREAMS threads, each with a database connection.
MAX_CONCURRENT_VIEWS = 8
MAX_CONCURRENT_STREAMS = 8
MAX_CONCURRENT_LARGE_UPLOADS = 3  # they are parsed into memory
LARGE_UPLOAD_THRESHOLD_BYTES = 2**20


class DjangoGateway:
    def __init__(self, application: WSGIHandler) -> None:
        self.application = application
        self.bodies = BodyStore()
        self.threads = ThreadPool()
        self.view_semaphore = asyncio.Semaphore(MAX_CONCURRENT_VIEWS)
        self.stream_semaphore = asyncio.Semaphore(MAX_CONCURRENT_STREAMS)
        self.large_upload_semaphore = asyncio.Semaphore(MAX_CONCURRENT_LARGE_UPLOADS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self.bodies.open_file(scope) as body:
                body_size = await receive_body(receive, body)
                await self._respond(build_environ(scope, body, body_size), body_size, receive, send)
        except BodyError as error:
            await _send_response(error.build_response(scope["path"]), send)
        except RequestAborted:
            return

    async def run_in_thread[T](self, function: Callable[[], T]) -> T:
        """Call `function` where views run, and within their limit."""
        async with self.view_semaphore:
            with self.threads.borrow_thread() as thread:
                return await thread.run_function(function)

    async def _respond(self, environ: WSGIEnvironment, body_size: int, receive: Receive, send: Send) -> None:
        upload_limit = self.large_upload_semaphore if body_size > LARGE_UPLOAD_THRESHOLD_BYTES else nullcontext()
        disconnect = asyncio.ensure_future(receive())
        with ExitStack() as cleanup:
            cleanup.callback(disconnect.cancel)
            async with upload_limit, self.view_semaphore:
                if disconnect.done():  # as when a map is panned before its tiles arrive
                    return
                thread = cleanup.enter_context(self.threads.borrow_thread())
                response = await thread.run_function(partial(self._get_response, environ))
            if isinstance(response, StreamingHttpResponse):
                await self._send_stream(response, thread, disconnect, send)
                return
        await _send_response(response, send)

    def _get_response(self, environ: WSGIEnvironment) -> Any:
        response = self.application(environ, _ignore_start)
        if not response.streaming:
            response.close()
        return response

    async def _send_stream(
        self, response: StreamingHttpResponse, thread: Thread, disconnect: asyncio.Future[Message], send: Send
    ) -> None:
        """Send `response` until it ends or the client disconnects. An exception aborts it, which clients detect."""
        try:
            if self.stream_semaphore.locked():
                body = {"detail": f"{MAX_CONCURRENT_STREAMS} downloads are in progress. Send the request again later."}
                await _send_response(JsonResponse(body, status=503, headers={"Retry-After": "30"}), send)
                return
            async with self.stream_semaphore:
                await send(_build_start_message(response))
                read_chunk = partial(next, iter(response), None)
                while not disconnect.done() and (chunk := await thread.run_function(read_chunk)) is not None:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                if not disconnect.done():
                    await send({"type": "http.response.body"})
        finally:
            thread.executor.submit(response.close)  # it precedes the next borrower's calls


def _ignore_start(*_: Any) -> Any:
    """Stand in for `start_response`. The Django response that the application returns has its status and headers."""


def build_environ(scope: Scope, body: IO[bytes], body_size: int) -> WSGIEnvironment:
    """Return the WSGI environment of PEP 3333 for a request whose whole body is in `body`."""
    server_name, server_port = scope.get("server") or ("unknown", 0)
    client_address, _ = scope.get("client") or ("", 0)
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": server_name,
        "SERVER_PORT": str(server_port),
        "REMOTE_ADDR": client_address,
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": body,
        "wsgi.errors": sys.stderr,
        "asgi.scope": scope,
    }
    for raw_name, raw_value in scope["headers"]:
        if b"_" in raw_name:  # it could pose as the header with a hyphen, which a proxy sets
            continue
        key = "HTTP_" + raw_name.decode("latin-1").upper().replace("-", "_")
        value = raw_value.decode("latin-1")
        separator = "; " if key == "HTTP_COOKIE" else ","
        environ[key] = f"{environ[key]}{separator}{value}" if key in environ else value
    environ.pop("HTTP_CONTENT_LENGTH", None)
    environ["CONTENT_LENGTH"] = str(body_size)  # a chunked body has no header for it
    environ["CONTENT_TYPE"] = environ.pop("HTTP_CONTENT_TYPE", "")
    return environ


async def _send_response(response: HttpResponse, send: Send) -> None:
    await send(_build_start_message(response))
    await send({"type": "http.response.body", "body": response.content})


def _build_start_message(response: HttpResponseBase) -> Message:
    headers = [*response.items(), *(("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values())]
    encoded_headers = [(name.lower().encode("ascii"), value.encode("latin-1")) for name, value in headers]
    return {"type": "http.response.start", "status": response.status_code, "headers": encoded_headers}
