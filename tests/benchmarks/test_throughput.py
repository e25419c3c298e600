"""Rates against the peers, on the same cores, which also run the clients."""

import http.client
import io
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import httpx
import pytest

from ml.io.images import render_upright_jpeg
from ml.leaf.synthetic import generate_leaf_photo, write_class_directories
from ops.launcher.ports import find_free_port, is_listening
from tests.support.installation import wait_until
from tests.support.photos import make_12_megapixel_jpeg, make_leaf_jpeg

pytestmark = pytest.mark.benchmark

BOUNDARY = "----WebKitFormBoundary7MA4YWxkTrZu0gW"
PENDING_COUNT_QUERY = "SELECT count(*) FROM observations_observation WHERE priority IS NOT NULL"


def upload_photo(url, photo, headers=None, **fields):
    """Return the seconds until the response. The body is sent in parts, so that the client uses little CPU."""
    form_fields = "".join(
        f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
        for name, value in fields.items()
    )
    parts = [
        f'{form_fields}--{BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="a.jpg"\r\n\r\n'.encode(),
        photo,
        f"\r\n--{BOUNDARY}--\r\n".encode(),
    ]
    content_headers = {
        "Content-Type": f"multipart/form-data; boundary={BOUNDARY}",
        "Content-Length": sum(map(len, parts)),
    }
    start = time.perf_counter()
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    connection.request("POST", urlsplit(url).path, parts, content_headers | (headers or {}))
    response = connection.getresponse()
    assert response.status in (200, 201), response.read()
    response.read()
    connection.close()
    return time.perf_counter() - start


def measure_rate(send, count, wait_for_completion=lambda: None, client_count=4):
    start = time.perf_counter()
    with ThreadPoolExecutor(client_count) as clients:
        list(clients.map(lambda _: send(), range(count)))
    wait_for_completion()
    return count / (time.perf_counter() - start)


def get_web_peak_mb(installation):
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in installation.get_process_ids("web"))
    return max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024


@pytest.fixture(scope="module")
def photo():
    return make_12_megapixel_jpeg(generate_leaf_photo("iron", 7, (1000, 750)))


@pytest.fixture(scope="module")
def send(installation, tmp_path_factory):
    directory = tmp_path_factory.mktemp("leaves")
    write_class_directories(directory, 10)
    installation.run("create_campaign", "rates")
    installation.execute_sql("UPDATE campaigns_campaign SET shares_label_studio = false WHERE slug = 'rates'")
    installation.run("import_data", "rates", "leaf", directory)
    installation.run("train", "rates", "leaf")
    token = {"Authorization": installation.add_contributor("rates").headers["Authorization"]}
    return lambda photo, headers=token: upload_photo(
        f"{installation.url}/api/v1/campaigns/rates/observations", photo, headers, id=uuid4(), kind="leaf"
    )


@pytest.fixture
def wait_for_predictions(installation):
    return lambda: wait_until(lambda: installation.execute_sql(PENDING_COUNT_QUERY) == [(0,)] or time.sleep(0.1), 600)


def test_upload_to_stored_prediction(check, send, photo, wait_for_predictions):
    pytest.importorskip("litserve")
    pytest.importorskip("python_multipart")
    port = find_free_port()
    command = [sys.executable, Path(__file__).with_name("litserve_peer.py"), str(port)]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL) as peer:
        try:
            wait_until(lambda: is_listening("127.0.0.1", port))
            runs = [
                (
                    measure_rate(lambda: send(photo), 3 * count, wait_for_predictions),
                    measure_rate(lambda: upload_photo(f"http://127.0.0.1:{port}/predict", photo), count),
                )
                for count in (8, 50, 50)
            ]
        finally:
            os.killpg(peer.pid, signal.SIGKILL)

    rate, peer_rate = map(statistics.fmean, zip(*runs[1:], strict=True))
    description = f"12 MP photos a second: {rate:.1f} against LitServe's {peer_rate:.1f}. Ratio"
    check(description, rate / peer_rate, at_least=2.9, goal=4)


@pytest.mark.parametrize(("size", "min_ratio"), [("small", 4), ("12 MP", 1.9)])
def test_submissions_against_label_studios_upload(
    installation, check, send, photo, wait_for_predictions, size, min_ratio
):
    label_studio_url = installation.settings["LABEL_STUDIO_URL"]
    token = {"Authorization": f"Token {installation.settings['LABEL_STUDIO_API_KEY']}"}
    config = '<View><Image name="photo" value="$image"/></View>'
    project = httpx.post(
        f"{label_studio_url}/api/projects/", json={"title": size, "label_config": config}, headers=token
    ).json()["id"]
    content = make_leaf_jpeg() if size == "small" else photo

    rate = measure_rate(lambda: send(content), 200)
    wait_for_predictions()
    peer_rate = max(  # on SQLite, it can be slower with more clients
        measure_rate(
            lambda: upload_photo(f"{label_studio_url}/api/projects/{project}/import", content, token),
            60,
            client_count=clients,
        )
        for clients in (1, 2, 4)
    )

    description = f"{size} photos accepted a second: {rate:.0f} against Label Studio's {peer_rate:.0f}. Ratio"
    check(description, rate / peer_rate, at_least=min_ratio, goal=3)
    check("Peak MB of a web process", get_web_peak_mb(installation), at_most=260, goal=200)


@pytest.mark.parametrize(
    ("size", "max_seconds", "goal_seconds"), [("small", 2, 1), ("1,600 pixels", 2.2, 1), ("12 MP", 8, 3)]
)
def test_200_phones_during_a_full_training(
    installation, check, send, photo, wait_for_predictions, size, max_seconds, goal_seconds
):
    program = (
        "from backend.campaigns import services as s; c = s.Campaign.objects.get(slug='rates'); "
        "[print(s.issue_token(s.add_member(c, f'phone-{n}', 'contributor'))) for n in range(200)]"
    )
    tokens = installation.run("shell", "-v0", "-c", program).split()
    barrier = threading.Barrier(200)

    content = {"small": make_leaf_jpeg(), "1,600 pixels": render_upright_jpeg(io.BytesIO(photo), 1600), "12 MP": photo}[
        size
    ]

    def submit_at_barrier(token):
        barrier.wait()
        return send(content, {"Authorization": f"Bearer {token}"})

    command = [installation.executable, "train", "rates", "leaf", "--full", "--minutes", "0.4"]
    with subprocess.Popen(
        command, env=installation.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as training:
        wait_until(
            lambda: installation.execute_sql("SELECT 1 FROM jobs_job WHERE status = 'running' AND message = 'Fitting'")
        )
        with ThreadPoolExecutor(200) as phones:
            p95_seconds = statistics.quantiles(phones.map(submit_at_barrier, tokens), n=20)[-1]
        last_line = training.communicate()[0].splitlines()[-1]
    wait_for_predictions()

    description = f"200 phones at once, {len(content) / 1e6:.2f} MB each: 95th percentile in seconds"
    check(description, p95_seconds, at_most=max_seconds, goal=goal_seconds)
    check("Peak MB of a web process", get_web_peak_mb(installation), at_most=320, goal=200)
    assert last_line.startswith("leaf-")


def test_help_command(installation, check):
    start = time.perf_counter()
    installation.run("--help")

    check("Seconds for --help", time.perf_counter() - start, at_most=0.2)
