"""The field app's own prediction, in Chromium with the network off and ONNX Runtime on one thread."""

import base64
import io
import statistics
from functools import cache

import numpy as np
import pytest
from PIL import Image

from ml.io.images import decode_upright
from tests.benchmarks.test_leaf_learning import BANANA, encode_photo, fit_model, load_manifest
from tests.support.phone_models import install_model, serve_leaf_model
from tests.support.photos import encode_image, get_real_data_path, make_12_megapixel_jpeg

pytestmark = pytest.mark.benchmark

SCENE_SIZE_PX = (4000, 3000)
LEAF_SIDE_RANGE_PX = (700, 2400)
BACKGROUND_COUNT = 4
PART_COUNT = 3  # each part of the test split must reach the target by itself
TIMED_PHOTO_COUNT = 7

ADD_INPUT_SCRIPT = "document.head.append(Object.assign(document.createElement('input'), {type: 'file', id: 'photo'}))"
# Runs the capture screen's steps. It returns the phone's classes, the seconds taken, and the file that would be sent.
PREDICT_SCRIPT = """async () => {
  const [{ preparePhoto }, { predictPhotos }, { getCurrentAccount }] = await Promise.all(
    ["photos", "diagnosis", "store"].map((name) => import(`/app/${name}.js`)),
  );
  const start = performance.now();
  const { blob } = await preparePhoto(document.querySelector("#photo").files[0], true);
  const { top } = await predictPhotos(await getCurrentAccount(), [blob]);
  const seconds = (performance.now() - start) / 1000;
  return [top.map(({ label }) => label), seconds, new Uint8Array(await blob.arrayBuffer()).toBase64()];
}"""
# Taps Save as soon as the form allows it, and times from the file's selection to the first bar of the result.
TIMER_SCRIPT = """() => {
  window.milliseconds = new Promise((resolve) => {
    addEventListener("change", () => {
      const start = performance.now();
      let isSaved = false;
      const observer = new MutationObserver(() => {
        const button = [...document.querySelectorAll("button")].find(({ textContent }) => textContent === "Save");
        if (!isSaved && button && !button.disabled) {
          isSaved = true;
          button.click();
        }
        if (!document.querySelector("progress[aria-hidden]")) return;
        observer.disconnect();
        resolve(performance.now() - start);
      });
      observer.observe(document.body, { childList: true, subtree: true, attributes: true });
    }, { capture: true, once: true });
  });
}"""


@cache
def load_background(index):
    """Return a real soil photo at 12 megapixels, and sensor noise, which makes a JPEG as large as a phone's."""
    path = sorted(get_real_data_path("profiles").glob("*/images/*"))[index]
    noise = np.random.default_rng(index).normal(0, 5, (*SCENE_SIZE_PX[::-1], 1)).astype(np.int16)
    return decode_upright(io.BytesIO(path.read_bytes()), lambda size: SCENE_SIZE_PX).resize(SCENE_SIZE_PX), noise


def make_scene(path, seed):
    """Return the JPEG of a leaf photo that is enlarged and pasted on soil."""
    rng = np.random.default_rng(seed)
    side = int(rng.integers(*LEAF_SIDE_RANGE_PX))
    position = [int(rng.integers(200, length - side - 200)) for length in SCENE_SIZE_PX]
    leaf = Image.open(path).convert("RGB").resize((side, side), Image.Resampling.BICUBIC)
    background, noise = load_background(seed % BACKGROUND_COUNT)
    scene = background.copy()
    scene.paste(leaf, position)
    return encode_image(Image.fromarray((np.asarray(scene) + noise).clip(0, 255).astype(np.uint8)), quality=92)


@pytest.fixture
def banana_model():
    return fit_model(BANANA)


@pytest.fixture
def offline_app(field_app, campaign, banana_model):
    serve_leaf_model(campaign, banana_model)
    install_model(field_app.join(has_service_worker=True))
    field_app.page.wait_for_function("navigator.serviceWorker.controller")
    field_app.page.unroute("**/*")
    field_app.page.context.set_offline(True)
    field_app.page.reload()
    field_app.page.evaluate(ADD_INPUT_SCRIPT)
    return field_app


@pytest.fixture
def measure_agreement(offline_app, banana_model, tmp_path):
    """A function that returns how often the phone has the first class of the server, for photos and their uploads."""
    page = offline_app.page

    def compare_photo(index, photo):
        path = tmp_path / f"{index}.jpg"
        path.write_bytes(photo)
        page.set_input_files("#photo", path)
        labels, _, sent_photo = page.evaluate(PREDICT_SCRIPT)
        path.unlink()
        predictions = banana_model.predict([encode_photo(photo), encode_photo(base64.b64decode(sent_photo))], [])
        return [prediction["top"][0]["label"] == labels[0] for prediction in predictions]

    return lambda photos: np.mean([compare_photo(index, photo) for index, photo in enumerate(photos)], axis=0)


def test_agreement_on_test_photos(measure_agreement, check):
    rows = load_manifest(BANANA, "test")

    agreement, _ = measure_agreement(row["path"].read_bytes() for row in rows)

    check(f"The server's first class, of {len(rows)}", agreement, at_least=0.97)


@pytest.mark.parametrize("part", range(PART_COUNT))
def test_agreement_on_12_megapixel_scenes(measure_agreement, check, part):
    rows = list(enumerate(load_manifest(BANANA, "test")))[part::PART_COUNT]

    on_original, on_upload = measure_agreement(make_scene(row["path"], seed) for seed, row in rows)

    check(f"The server's first class for the 12-megapixel file, of {len(rows)}", on_original, at_least=0.9)
    check(f"The server's first class for the file that is sent, of {len(rows)}", on_upload, at_least=0.9)


def test_time_to_top_three(offline_app, banana_model, tmp_path, check, report):
    page = offline_app.page
    scenes = (make_12_megapixel_jpeg(Image.open(row["path"])) for row in load_manifest(BANANA, "train")[::29])
    prediction_seconds = []
    screen_seconds = []
    for scene in scenes:
        path = tmp_path / "scene.jpg"
        path.write_bytes(scene)
        page.set_input_files("#photo", path)
        _, seconds, _ = page.evaluate(PREDICT_SCRIPT)
        prediction_seconds.append(seconds)

        with Image.open(path) as image:  # other bytes, since the worker keeps its result for each photo
            image.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(path, quality=92)
        if set(banana_model.predict([encode_photo(path.read_bytes())], [])[0]["flags"]) - {"not_sure"}:
            continue  # the app shows no classes for it
        offline_app.start_observation("leaf")
        page.evaluate(TIMER_SCRIPT)
        page.set_input_files("body input[type=file]", path)
        screen_seconds.append(page.evaluate("milliseconds") / 1000)
        if len(screen_seconds) == TIMED_PHOTO_COUNT:
            break

    report(f"Seconds, the first with the model's loading: {np.round(prediction_seconds, 2).tolist()}")
    check("Median seconds from the file to the top three", statistics.median(prediction_seconds), at_most=0.5)
    check("The same, saved and on screen", statistics.median(screen_seconds), at_most=0.9, goal=0.5)
