"""The leaf model in the field app: its download, its updates, and its predictions with no signal."""

import io
import json
import re
from dataclasses import replace

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from backend.learning import phone_copies, serving
from backend.learning.feature_cache import get_encoder
from ml.leaf.synthetic import generate_leaf_photo
from tests.support.phone_models import serve_leaf_model
from tests.support.photos import encode_image, make_leaf_jpeg

PHONE_MARK = "Made on this phone"
SET_CONNECTION = """(properties) => {
  for (const [name, value] of Object.entries(properties)) {
    Object.defineProperty(navigator.connection, name, { value, configurable: true });
  }
  dispatchEvent(new Event("online"));
}"""


class ChunkRecorder:
    """Records the requests for model files, and fails those after `limit`."""

    def __init__(self, page, limit):
        self.limit = limit
        self.chunks = []
        page.route("**/phone-models/leaf/files/*", self.route_request)

    def route_request(self, route):
        if len(self.chunks) >= self.limit:
            route.abort()
            return
        self.chunks.append((route.request.url.rpartition("/")[2], route.request.headers["range"]))
        route.continue_()


def wait_for_model(page, name):
    script = """async (name) => {
      const { getCurrentAccount } = await import("/app/store.js");
      while (((await getCurrentAccount()).phoneModel?.installed?.name ?? null) !== name) {
        if (performance.now() > 180_000) throw new Error(JSON.stringify((await getCurrentAccount()).phoneModel));
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
    }"""
    page.evaluate(script, name)


def make_rotated_jpeg(label):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encode_image(generate_leaf_photo(label, 50).transpose(Image.Transpose.ROTATE_90), exif=exif)


def test_model_is_downloaded_used_offline_updated_and_rolled_back(field_app, campaign, leaf_model):
    page = field_app.page
    campaign.advice_threshold = 0.5
    campaign.save()
    recorder = ChunkRecorder(page, limit=5)
    with page.expect_response("**/phone-models/leaf"):
        field_app.join()
    with field_app.site.lock:
        first_version = serve_leaf_model(campaign, leaf_model, is_validated=True)
    field_app.tap("Refresh")
    field_app.expect_text("Leaf checks without a signal")

    # Wi-Fi starts the download, unless the phone saves data.
    page.evaluate(SET_CONNECTION, {"type": "wifi", "saveData": True})
    expect(page.get_by_role("button", name=re.compile(r"Download \(10(\.\d)? MB\)"))).to_be_visible()
    assert recorder.chunks == []
    with page.expect_event("requestfailed", lambda request: "/files/" in request.url):
        page.evaluate(SET_CONNECTION, {"saveData": False})

    # On mobile data it waits for a tap, and then resumes.
    page.reload()
    recorder.limit = 1000
    page.get_by_role("button", name=re.compile(r"Download \(9(\.\d)? MB\)")).click()
    wait_for_model(page, "leaf-1")
    assert len(set(recorder.chunks)) == len(recorder.chunks)

    field_app.set_offline(is_offline=True)
    photos = [make_rotated_jpeg("nitrogen"), make_leaf_jpeg("nitrogen", 51)]
    field_app.start_observation("leaf", *photos)
    field_app.save_observation()
    field_app.expect_text(PHONE_MARK)
    (expected,) = leaf_model.predict(get_encoder("leaf").encode([list(map(io.BytesIO, photos))]), [])
    assert page.locator("progress").first.evaluate("bar => bar.value") == pytest.approx(
        expected["confidence"], abs=0.02
    )
    with field_app.site.lock:
        advice = campaign.terms.get(kind="leaf", code="nitrogen").advice
    field_app.expect_text(advice)
    field_app.site.check_accessibility()

    field_app.start_observation("leaf", encode_image(generate_leaf_photo("iron", 52).point(lambda value: value // 8)))
    field_app.save_observation()
    field_app.expect_text(PHONE_MARK)
    field_app.expect_text("Waiting to send")
    field_app.expect_text("too dark")
    expect(page.locator("progress")).to_have_count(0)

    # The server's prediction replaces the phone's.
    field_app.set_offline(is_offline=False)
    expect(page.get_by_role("button", name="Withdraw")).to_be_visible()
    field_app.expect_text(PHONE_MARK)
    field_app.predict()
    expect(page.get_by_text(PHONE_MARK)).to_have_count(0)

    # A new head arrives by itself, with no other file.
    recorder.chunks.clear()
    with field_app.site.lock:
        second_version = serve_leaf_model(campaign, replace(leaf_model, min_quality=(1, 0)))
    page.evaluate(SET_CONNECTION, {"effectiveType": "4g"})
    wait_for_model(page, "leaf-2")
    _, head = phone_copies.read_manifest(second_version)["files"]
    assert {sha256 for sha256, _ in recorder.chunks} == {head["sha256"]}

    # A model that was rolled back is dropped, even if the earlier one cannot be downloaded yet.
    recorder.limit = 0
    with field_app.site.lock:
        serving.roll_back_to_version(first_version)
    field_app.sync_now()
    wait_for_model(page, None)


def test_first_load_is_small_and_only_the_models_worker_may_compile(client):
    # The shell embeds the catalogue of the phone's language, and the Hindi catalogue is the largest.
    headers = {"Host": "localhost", "Accept-Encoding": "gzip, br", "Accept-Language": "hi"}

    def download(name):
        return client.get(f"/app/{name}".removesuffix("./"), headers=headers)

    script = client.get("/app/worker.js", headers={"Host": "localhost"}).text
    release = json.loads(script.partition("\n")[0].removeprefix("const RELEASE = ").removesuffix(";"))

    responses = {name: download(name) for name in ["worker.js", *release["files"]]}

    assert sum(len(response.content) for response in responses.values()) < 150_000
    policies = {name: response.get("Content-Security-Policy", "") for name, response in responses.items()}
    assert [name for name, policy in policies.items() if "unsafe" in policy] == ["model-worker.js"]
