"""A phone that last ran the released app opens today's, against the upgraded server."""

import json
import threading
from base64 import b64decode

import pytest
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from playwright.sync_api import expect, sync_playwright

from tests.formats.support import CAMPAIGN_URL, FIXTURE_DIRECTORY, assert_contains, get_json, list_observations
from tests.support.installation import CHROMIUM

STORES = json.loads((FIXTURE_DIRECTORY / "indexeddb.json").read_text())
LOAD_INDEXEDDB = """(json) => new Promise((resolve, reject) => {
  const decodeBlob = (key, value) =>
    value?.$blob ? new Blob([Uint8Array.from(atob(value.$blob), (byte) => byte.charCodeAt(0))], value) : value;
  const request = indexedDB.open("spadework", 1);
  request.onupgradeneeded = () => {
    for (const { name, keyPath, autoIncrement, keys, values } of JSON.parse(json, decodeBlob)) {
      const store = request.result.createObjectStore(name, { keyPath, autoIncrement });
      values.forEach((value, index) => store.add(value, keyPath ? undefined : keys[index]));
    }
  };
  request.onsuccess = () => resolve(request.result.close());
  request.onerror = () => reject(request.error);
})"""


@pytest.fixture
def server_url(restored):
    with ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler) as server:
        server.set_app(get_wsgi_application())
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_released_outbox_is_sent_and_draft_is_kept(server_url, curator_client):
    outbox = next(store["values"] for store in STORES if store["name"] == "outbox")
    feedback, place, leaf, profile, spectrum = outbox

    # Django refuses queries in this thread while Playwright runs, so the `playwright` fixture would outlive its use.
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_page()
        page.route("**/blank", lambda route: route.fulfill(content_type="text/html", body=""))
        page.goto(f"{server_url}/blank")
        page.evaluate(LOAD_INDEXEDDB, json.dumps(STORES))
        page.goto(f"{server_url}/app/")
        expect(page.get_by_text("Everything is sent.")).to_be_visible(timeout=60_000)
        expect(page.locator(".history .list-row")).to_have_count(4)
        page.get_by_role("link", name="Leaf", exact=True).click()
        expect(page.get_by_role("button", name="Remove")).to_have_count(1)

    observations = {row["id"]: row for row in list_observations(curator_client)}
    position = {"latitude": 15.5, "longitude": 121.0, "accuracy_m": 7.0}
    expected_fields = [
        (leaf, {"kind": "leaf", "place": "Offline plot", "attributes": {"variety": "IR64"}}),
        (profile, {"kind": "profile"}),
        (spectrum, {"kind": "spectrum", "sample": "BAG-7", "soil_state": "dried"}),
    ]
    for item, expected in expected_fields:
        observation = observations[item["fields"]["id"]]
        assert_contains(observation, expected | position)
        contents = [curator_client.get(file["original_url"]).getvalue() for file in observation["files"]]
        assert contents == [b64decode(file["blob"]["$blob"]) for file in item["files"]]
    assert observations[feedback["path"].split("/")[2]]["sender_agrees"] is False
    places = {row["code"]: row for row in get_json(curator_client, f"{CAMPAIGN_URL}/places")["results"]}
    assert places[place["json"]["code"]]["farmer"] == "Offline Farmer"
