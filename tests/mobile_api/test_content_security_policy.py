"""The content security policy of pages, of files and of 304 responses."""

import brotli
from django.test import Client

from tests.support.admin import log_in_to_admin

HEADER = "Content-Security-Policy"
PAGE_POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'"
)
FILE_POLICY = "default-src 'none'; frame-ancestors 'none'; sandbox"
APP_POLICY = "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'"


def test_html_pages_get_default_policy(curator):
    client = log_in_to_admin(curator)

    for path in ("/admin/", "/api/docs", "/nowhere"):
        assert client.get(path)[HEADER] == PAGE_POLICY, path


def test_map_page_allows_only_same_origin_scripts(curator):
    policy = log_in_to_admin(curator).get("/map/")[HEADER]

    assert "default-src 'self' blob: data:" in policy
    assert "script-src 'self';" in policy


def test_uploaded_file_is_sandboxed(owner):
    observation = owner.send(names=["page.html"])

    response = owner.get(owner.get_url(observation, "/files/1"))

    assert response[HEADER] == FILE_POLICY
    assert response["Content-Type"] == "image/jpeg"
    assert response["X-Content-Type-Options"] == "nosniff"


def test_app_shell_and_service_worker_get_app_policy():
    client = Client(headers={"Host": "localhost"})

    for path in ("/app/", "/app/worker.js"):
        assert client.get(path)[HEADER] == APP_POLICY, path


def test_not_modified_response_keeps_cached_policy():
    client = Client(headers={"Host": "localhost"})
    etag = client.get("/app/")["ETag"]

    response = client.get("/app/", headers={"If-None-Match": etag})

    assert response.status_code == 304
    assert response["Cache-Control"] == "no-cache"
    assert HEADER not in response


def test_app_module_is_the_same_in_each_encoding():
    client = Client(headers={"Host": "localhost"})

    plain = client.get("/app/main.js")
    compressed = client.get("/app/main.js", headers={"Accept-Encoding": "gzip, br"})

    assert compressed["Content-Encoding"] == "br"
    assert brotli.decompress(compressed.content) == plain.content
    assert plain["X-Content-Type-Options"] == "nosniff"
