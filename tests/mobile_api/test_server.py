"""Concurrency, request bodies and `Prefer: wait`, against the real web server and workers."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import httpx
import pytest
from playwright.sync_api import expect

from mobile_api.asgi.prefer_wait import parse_wait_seconds
from tests.support.installation import wait_until
from tests.support.photos import make_leaf_jpeg


@pytest.fixture(scope="module")
def phone(installation, leaf_directory):
    installation.run("create_campaign", "server")
    installation.run("import_data", "server", "leaf", leaf_directory)
    installation.run("train", "server", "leaf")
    return installation.add_contributor("server")


def build_upload(phone, observation_id):
    fields = {"id": str(observation_id), "kind": "leaf"}
    request = phone.build_request("POST", "/observations", data=fields, files={"file": ("a.jpg", make_leaf_jpeg())})
    return request, request.read()


@contextmanager
def open_raw_request(installation, request, **headers):
    """Yield a socket on which the request line and the headers of `request` have been sent."""
    headers = dict(request.headers) | headers
    lines = [f"POST {request.url.path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    with socket.create_connection(("127.0.0.1", installation.port), timeout=10) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        yield connection


@contextmanager
def pause_service(installation, service):
    process_ids = installation.get_process_ids(service)
    for pid in process_ids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in process_ids:
            os.kill(pid, signal.SIGCONT)


def test_concurrent_resends_create_one_row_and_one_prediction(installation, phone):
    observation_id = str(uuid4())
    with ThreadPoolExecutor(5) as pool:
        responses = list(pool.map(lambda _: phone.submit(make_leaf_jpeg(), id=observation_id), range(5)))

    assert sorted(response.status_code for response in responses) == [200, 200, 200, 200, 201]
    assert {response.json()["status"] for response in responses} == {"answered"}
    assert not any("spadework-pending" in response.headers for response in responses)
    count_query = "SELECT count(*) FROM learning_prediction JOIN observations_observation o ON o.id = observation_id"
    assert installation.execute_sql(f"{count_query} WHERE uuid = %s", observation_id) == [(1,)]


def test_chunked_body_is_accepted(phone):
    request, body = build_upload(phone, uuid4())

    response = phone.post(
        "/observations", content=iter([body]), headers={"Content-Type": request.headers["Content-Type"]}
    )
    assert "content-length" not in response.request.headers
    assert response.status_code == 201


@pytest.mark.parametrize("fraction", [0.6, 0.999])
def test_resend_after_dropped_connection_creates_observation(installation, phone, fraction):
    request, body = build_upload(phone, uuid4())
    with open_raw_request(installation, request) as connection:
        connection.sendall(body[: int(len(body) * fraction)])
        time.sleep(0.2)
    time.sleep(0.5)

    assert phone.send(request).status_code == 201


def test_oversized_content_length_is_rejected_before_body(installation, phone):
    request, _ = build_upload(phone, uuid4())
    with open_raw_request(installation, request, **{"content-length": 10**10}) as connection:
        assert b" 413 " in connection.recv(1000)


def test_oversized_chunked_body_is_rejected(installation, phone):
    request, _ = build_upload(phone, uuid4())
    del request.headers["content-length"]
    megabyte = b"100000\r\n" + bytes(2**20) + b"\r\n"
    with open_raw_request(installation, request, **{"transfer-encoding": "chunked"}) as connection:
        for _ in range(200):
            connection.sendall(megabyte)
        connection.sendall(b"1\r\n!\r\n")
        assert b" 413 " in connection.recv(1000)


def test_waiting_holds_no_thread_and_no_connection(installation, phone):
    request_count = 30  # more than the pool has connections
    web_process_ids = installation.get_process_ids("web")

    def count_threads():
        return sum(len(list(Path(f"/proc/{pid}/task").iterdir())) for pid in web_process_ids)

    def count_queued():
        return len(phone.get("/observations", params={"status": "queued"}).json()["results"])

    idle_thread_count = count_threads()
    with ThreadPoolExecutor(request_count) as pool, pause_service(installation, "answers"):
        futures = [pool.submit(phone.submit, make_leaf_jpeg()) for _ in range(request_count)]
        wait_until(lambda: count_queued() >= request_count and count_threads() < idle_thread_count + 10, timeout=8)
        assert not any(future.done() for future in futures)

    for future in futures:
        assert future.result().status_code == 201
        assert future.result().json()["status"] == "answered"


def test_wait_timeout_still_confirms_submission(installation, phone):
    with pause_service(installation, "answers"):
        response = phone.submit(make_leaf_jpeg(), wait=1)

    assert response.status_code == 201
    assert response.json()["status"] == "queued"
    later_response = phone.get(f"/observations/{response.json()['id']}", headers={"Prefer": "wait=10"})
    assert later_response.json()["status"] == "answered"


@pytest.mark.parametrize(
    ("header", "expected_seconds"), [("wait=3", 3), ("respond-async, Wait = 600", 10), ("await=3", 0), ("wait=soon", 0)]
)
def test_prefer_header_is_parsed(header, expected_seconds):
    assert parse_wait_seconds(header) == expected_seconds


def test_submission_during_redis_outage_gets_prediction(installation, phone):
    installation.run_supervisorctl("stop", "redis")
    response = phone.submit(make_leaf_jpeg(), wait=0)
    installation.run_supervisorctl("start", "redis")

    assert response.status_code == 201
    wait_until(lambda: phone.get_observation(response.json()["id"])["status"] == "answered")


def test_api_docs_need_no_external_server(installation, page):
    assert httpx.get(f"{installation.url}/healthz").status_code == 200

    page.goto(f"{installation.url}/api/docs")
    expect(page.get_by_text("/api/v1/campaigns/{slug}/observations/{id}/feedback")).to_be_visible()
