"""The layer in front of Django, at the ASGI interface."""

import asyncio
import json
import threading
from typing import NamedTuple

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.test import RequestFactory

from backend.campaigns import limits, services
from mobile_api.asgi import body_limits, gateway
from mobile_api.asgi.listener import HISTORY_LENGTH
from mobile_api.asgi.prefer_wait import REFRESH_KEY, PreferWaitMiddleware, is_refresh, mark_pending
from mobile_api.asgi.static_files import serve_static_files
from mobile_api.authentication import authenticate_token

TIMEOUT_SECONDS = 0.2


class Response(NamedTuple):
    status: int
    headers: dict[bytes, bytes]
    body: bytes


@pytest.fixture(autouse=True)
def keep_connections():
    """Leave the connections alone, as Django's test client does."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(body_limits, "IDLE_TIMEOUT_SECONDS", TIMEOUT_SECONDS)


def create_gateway(view):
    class ViewHandler(WSGIHandler):
        def get_response(self, request):
            return view(request)

    return gateway.DjangoGateway(ViewHandler())


def create_waiting_application(view):
    application = PreferWaitMiddleware(create_gateway(view))
    application.listener.task = "not connected"
    return application


def echo_body(request):
    return HttpResponse(request.read())


async def send_request(application, chunks=(b"",), *, is_complete=True, disconnect=None, **scope):
    """Send `chunks` 10 ms apart, and then nothing until the event `disconnect` is set."""
    pending_chunks = list(chunks)
    messages = []

    async def receive():
        if not pending_chunks:
            await (disconnect or asyncio.Event()).wait()
            return {"type": "http.disconnect"}
        await asyncio.sleep(0.01)
        chunk = pending_chunks.pop(0)
        return {"type": "http.request", "body": chunk, "more_body": bool(pending_chunks) or not is_complete}

    async def send(message):
        messages.append(message)

    defaults = {"type": "http", "scheme": "http", "method": "POST", "path": "/api/", "query_string": b"", "headers": []}
    await asyncio.wait_for(application(defaults | scope, receive, send), 10)
    start, *parts = messages
    return Response(start["status"], dict(start["headers"]), b"".join(part.get("body", b"") for part in parts))


def fetch_response(*arguments, **options):
    return asyncio.run(send_request(*arguments, **options))


def test_stalled_upload_times_out(short_timeout):
    response = fetch_response(create_gateway(echo_body), [bytes(100_000)], is_complete=False)

    assert response.status == 408
    assert "stalled" in json.loads(response.body)["detail"]


def test_stalled_openrosa_upload_gets_xml(short_timeout):
    response = fetch_response(create_gateway(echo_body), [], is_complete=False, path="/openrosa/token/submission")

    assert response.status == 408
    assert b"OpenRosaResponse" in response.body


def test_upload_below_minimum_rate_times_out(short_timeout):
    assert fetch_response(create_gateway(echo_body), [b"x"] * 100).status == 408


def test_slow_upload_outlasts_timeout(short_timeout):
    assert fetch_response(create_gateway(echo_body), [b"x" * 100] * 30).body == b"x" * 3000


def test_concurrent_bodies_share_memory_limit(monkeypatch):
    monkeypatch.setattr(body_limits, "MAX_BUFFERED_BYTES", 2500)
    buffered_sizes = []

    def record_buffered_size(request):
        buffered_sizes.append(application.bodies.buffered_bytes)
        return echo_body(request)

    application = create_gateway(record_buffered_size)
    bodies = [bytes([index]) * 1000 for index in range(5)]

    async def send_bodies():
        headers = [(b"content-length", b"1000")]
        return await asyncio.gather(*(send_request(application, [body], headers=headers) for body in bodies))

    assert [response.body for response in asyncio.run(send_bodies())] == bodies
    assert max(buffered_sizes) == 2000
    assert application.bodies.buffered_bytes == 0


def test_request_has_path_query_cookies_and_no_underscored_header():
    def describe_request(request):
        forwarded_for = request.headers["X-Forwarded-For"]
        return JsonResponse([request.path, request.GET["code"], request.COOKIES, forwarded_for], safe=False)

    headers = [(b"cookie", b"a=1"), (b"cookie", b"b=2"), (b"x-forwarded-for", b"1"), (b"x_forwarded_for", b"2")]
    response = fetch_response(
        create_gateway(describe_request), path="/places/é", query_string=b"code=%C3%A9", headers=headers
    )

    assert json.loads(response.body) == ["/places/é", "é", {"a": "1", "b": "2"}, "1"]


def test_stream_is_read_on_thread_of_view():
    def stream_thread_ids(request):
        view_thread_id = threading.get_ident()
        return StreamingHttpResponse(f"{threading.get_ident() == view_thread_id} " for _ in range(20))

    application = create_gateway(stream_thread_ids)

    async def download_concurrently():
        return await asyncio.gather(*(send_request(application) for _ in range(4)))

    assert {response.body for response in asyncio.run(download_concurrently())} == {b"True " * 20}


def test_stream_limit_leaves_threads_for_views_until_disconnect(monkeypatch):
    monkeypatch.setattr(gateway, "MAX_CONCURRENT_STREAMS", 1)
    is_closed = threading.Event()

    def generate_chunks():
        try:
            while not is_closed.wait(0.005):
                yield b"x"
        finally:
            is_closed.set()

    application = create_gateway(
        lambda request: StreamingHttpResponse(generate_chunks()) if request.path == "/stream" else HttpResponse()
    )

    async def get_statuses():
        disconnect = asyncio.Event()
        download = asyncio.create_task(send_request(application, path="/stream", disconnect=disconnect))
        while not application.stream_semaphore.locked():
            await asyncio.sleep(0.005)
        statuses = [(await send_request(application, path=path)).status for path in ("/stream", "/page")]
        disconnect.set()
        return [(await download).status, *statuses]

    assert asyncio.run(get_statuses()) == [200, 503, 200]
    assert is_closed.wait(5)


def test_static_file_is_served_without_django():
    response = fetch_response(serve_static_files(None), method="GET", path="/static/spadework/design.css")

    assert response.status == 200
    assert response.headers[b"content-type"].startswith(b"text/css")


@pytest.mark.parametrize("later_count", [0, HISTORY_LENGTH])
def test_notification_during_view_causes_one_refresh(later_count):
    requests = []

    def respond(request):
        requests.append(request)
        if is_refresh(request):
            return HttpResponse("answered")
        for topic in ["leaf", *["other"] * later_count]:
            application.listener.dispatch_topic(topic)
        response = HttpResponse("queued", status=201, headers={"Location": "/leaf"})
        mark_pending(request, response, "leaf", "/leaf?page=2")
        return response

    application = create_waiting_application(respond)
    response = fetch_response(application, headers=[(b"prefer", b"wait=5"), (b"x-forwarded-proto", b"https")])

    assert response.status == 201
    assert response.body == b"answered"
    assert response.headers[b"location"] == b"/leaf"
    assert [request.get_full_path() for request in requests] == ["/api/", "/leaf?page=2"]
    assert requests[1].headers["X-Forwarded-Proto"] == "https"


def test_wait_without_notification_runs_view_once():
    requests = []

    def respond(request):
        requests.append(request)
        application.listener.dispatch_topic("other")
        response = HttpResponse("queued")
        mark_pending(request, response, "leaf", "/leaf")
        return response

    application = create_waiting_application(respond)
    response = fetch_response(application, headers=[(b"prefer", b"wait=1")])

    assert response.body == b"queued"
    assert b"spadework-pending" not in response.headers
    assert len(requests) == 1


def test_refresh_does_not_count_against_rate_limit(campaign, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_LIMIT", limits.RateLimit("requests", 1, 60))
    token = services.issue_token(services.add_member(campaign, "farmer", "contributor"))
    request = RequestFactory().get("/")
    refresh = RequestFactory().get("/", **{"asgi.scope": {REFRESH_KEY: True}})

    assert authenticate_token(refresh, token)
    assert authenticate_token(request, token)
    assert authenticate_token(refresh, token)
    with pytest.raises(limits.LimitExceededError):
        authenticate_token(request, token)
