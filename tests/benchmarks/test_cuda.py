"""The CUDA paths of `ml`, checked and timed. This needs no services, and skips without a GPU."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch.nn import functional
from torchvision.io import ImageReadMode, decode_jpeg

from ml.contract import Example, TrainingConfig, UnreadableFileError
from ml.horizons.encoder import ProfileEncoder
from ml.horizons.layout import GRID_SIZE
from ml.horizons.model import ProfileModel
from ml.horizons.synthetic import render_profile
from ml.leaf.encoder import LeafEncoder
from ml.leaf.large_backbones import INPUT_SIZE_PX
from ml.leaf.model import LeafModel
from ml.networks.interpreter import OnnxInterpreter
from ml.networks.runtime import GPU_BATCH_SIZE, Runtime, load_onnx
from tests.benchmarks.timing import measure_wall_time
from tests.support.photos import encode_image, get_real_data_path, make_12_megapixel_jpeg, make_leaf_scene
from tests.support.profiles import load_described_soils

pytestmark = [pytest.mark.benchmark, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]

DEVICE = Runtime.TORCH_CUDA


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def gpu_encoder(cache_directory):
    return LeafEncoder(cache_directory, runtime=DEVICE)


@pytest.fixture(scope="module")
def cpu_encoder(cache_directory):
    return LeafEncoder(cache_directory, runtime=Runtime.ONNX_RUNTIME)


@pytest.fixture(scope="module")
def bananas():
    directory = get_real_data_path("leaves/banana-deficiency")
    rows = csv.DictReader((directory / "manifest.csv").read_text().splitlines())
    return [row | {"content": (directory / row["file"]).read_bytes()} for row in rows]


@pytest.fixture(scope="module")
def small_photos(bananas):
    return [row["content"] for row in bananas if row["split"] == "test"]


@pytest.fixture(scope="module")
def large_photos(small_photos):
    """One batch of 12-megapixel JPEGs. In every fourth, the leaf is small and needs cropping."""
    leaves = [Image.open(io.BytesIO(photo)) for photo in small_photos[::6][:GPU_BATCH_SIZE]]
    images = [leaf if index % 4 else make_leaf_scene(leaf, (800, 600), (400, 200)) for index, leaf in enumerate(leaves)]
    with ThreadPoolExecutor() as executor:
        return list(executor.map(make_12_megapixel_jpeg, images))


@pytest.fixture(scope="module")
def leaves(bananas, gpu_encoder):
    """The training examples and the test examples."""
    splits = {"train": [], "test": []}
    groups = {}
    for row, features in zip(bananas, encode(gpu_encoder, [row["content"] for row in bananas]), strict=True):
        group = groups.setdefault(row["group"], len(groups))
        splits[row["split"]].append(Example(features, {"label": row["class"]}, group))
    return splits["train"], splits["test"]


@pytest.fixture(scope="module")
def leaf_model(leaves):
    return LeafModel.fit(leaves[0])[0]


@pytest.fixture(scope="module")
def pits(cache_directory):
    """The synthetic pits of `test_profile_training.py`."""
    soils = load_described_soils(432)
    encoder = ProfileEncoder(cache_directory)

    def make_examples(seeds):
        photos, truths = zip(*(render_profile(soils[seed], seed) for seed in seeds), strict=True)
        features = encode(encoder, [encode_image(photo, quality=90) for photo in photos])
        return list(map(Example, features, (truth.to_json() for truth in truths), seeds, strict=True))

    return make_examples(range(232)), make_examples(range(332, 432))


def encode(encoder, photos):
    return encoder.encode([[io.BytesIO(photo)] for photo in photos])


def get_metrics(model, examples):
    return {name: round(metric["value"], 3) for name, metric in model.score(examples).metrics["overall"].items()}


def measure_rate(predict, photos, repeat_count=5):
    """Return the median number of photos a second, after one call to warm up."""
    predict(photos)
    return len(photos) / np.median([measure_wall_time(predict, photos)[1] for _ in range(repeat_count)])


def check_stored_network(content, size_px, report):
    """Assert that the interpreter supports a stored network on the GPU, and report its rate on both devices."""
    pixels = np.zeros((GPU_BATCH_SIZE, *size_px[::-1], 3), np.uint8)
    gpu_rate = measure_rate(OnnxInterpreter(content, DEVICE).run, pixels)
    cpu_rate = measure_rate(load_onnx(content, runtime=Runtime.ONNX_RUNTIME), pixels[:2], 2)
    report(f"Its network: {gpu_rate:.0f} photos a second on the GPU, {cpu_rate:.0f} on one core")


@contextmanager
def limit_gpu_memory(megabytes):
    """Limit this process to `megabytes` more than it holds, and assert that it runs out of memory."""
    torch.cuda.empty_cache()
    out_of_memory_count = torch.cuda.memory_stats().get("num_ooms", 0)
    limit = torch.cuda.memory_reserved() + megabytes * 2**20
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > out_of_memory_count


@pytest.mark.parametrize(("photo_set", "min_agreement"), [("small_photos", 0.99), ("large_photos", 0.95)])
def test_leaf_prediction_is_the_same_on_both_devices(
    gpu_encoder, cpu_encoder, leaf_model, request, check, report, photo_set, min_agreement
):
    """Workers with and without a GPU share their cached features."""
    photos = request.getfixturevalue(photo_set)

    predictions = [leaf_model.predict(encode(encoder, photos), []) for encoder in (gpu_encoder, cpu_encoder)]

    pairs = [(on_gpu["top"][0], on_cpu["top"][0]) for on_gpu, on_cpu in zip(*predictions, strict=True)]
    differences = [abs(on_gpu["probability"] - on_cpu["probability"]) for on_gpu, on_cpu in pairs]
    report(f"Difference in probability: median {np.median(differences):.4f}, largest {max(differences):.3f}")
    agreement = np.mean([on_gpu["label"] == on_cpu["label"] for on_gpu, on_cpu in pairs])
    check(f"The same first class, {photo_set}", agreement, at_least=min_agreement)


def test_rate_of_12_megapixel_photos(gpu_encoder, leaf_model, large_photos, check, report):
    backbone = timm.create_model("densenet121", num_classes=0)  # its weights do not affect its speed
    head = [torch.nn.Linear(1024, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 11), torch.nn.Softmax(1)]
    densenet = torch.nn.Sequential(backbone, *head).eval().to(DEVICE, torch.float16, memory_format=torch.channels_last)

    @torch.inference_mode()
    def predict_with_densenet(photos):
        contents = [torch.frombuffer(bytearray(photo), dtype=torch.uint8) for photo in photos]
        images = decode_jpeg(contents, ImageReadMode.RGB, device=DEVICE)
        batch = [functional.interpolate(image[None].half(), 224, mode="bilinear", antialias=True) for image in images]
        return densenet(torch.cat(batch) / 255).topk(3).indices.tolist()

    baseline_rate = measure_rate(predict_with_densenet, large_photos)
    torch.cuda.reset_peak_memory_stats()
    rate = measure_rate(lambda photos: leaf_model.predict(encode(gpu_encoder, photos), []), large_photos)

    peak_gigabytes = torch.cuda.max_memory_allocated() / 2**30
    report(f"12 MP photos a second: {rate:.0f} in {peak_gigabytes:.1f} GB. DenseNet121: {baseline_rate:.0f}")
    check("Ratio to DenseNet121 in float16 with nvJPEG", rate / baseline_rate, at_least=2)


def test_invalid_jpegs_fail_only_their_observations(gpu_encoder, large_photos):
    photo = large_photos[1]
    invalid_scan = bytearray(photo)
    invalid_scan[photo.index(b"\xff\xda") + 5] = 0x77  # names a colour component that does not exist
    progressive = encode_image(Image.open(io.BytesIO(photo)), progressive=True)

    for content, expected_type in [
        (photo[:-9999], UnreadableFileError),
        (invalid_scan, UnreadableFileError),
        (progressive, dict),
    ]:
        assert [type(result) for result in encode(gpu_encoder, [content, photo])] == [expected_type, dict]


def test_float16_features_are_finite_for_extreme_images(gpu_encoder):
    noise = np.random.default_rng(0).integers(256, size=(256, 256, 3))
    images = np.array([np.full_like(noise, 255), np.zeros_like(noise), noise, 255 * (noise > 127)], np.uint8)

    results = encode(gpu_encoder, [encode_image(Image.fromarray(pixels), "PNG") for pixels in images])

    assert all(np.isfinite(array).all() for features in results for array in features.values())


def test_profile_proposal_is_the_same_on_both_devices(cache_directory, check):
    photos = [path.read_bytes() for path in sorted(get_real_data_path("profiles/annotated/images").iterdir())]
    proposals = []
    for runtime in (DEVICE, Runtime.ONNX_RUNTIME):
        encoder = ProfileEncoder(cache_directory, runtime=runtime)
        predictions = map(encoder.propose_prediction, encode(encoder, photos))
        proposals.append([(len(prediction["horizons"]), prediction["flags"]) for prediction in predictions])

    agreement = np.mean([on_gpu == on_cpu for on_gpu, on_cpu in zip(*proposals, strict=True)])
    check(f"The same layers and flags, of {len(photos)} pits", agreement, at_least=0.9)


def test_inference_uses_smaller_batches_with_little_memory(gpu_encoder, cache_directory, large_photos):
    encoder = LeafEncoder(cache_directory, runtime=DEVICE)
    encoder.prepare()
    expected = np.array([features["textures"] for features in encode(gpu_encoder, large_photos)], np.float32)

    with limit_gpu_memory(100):
        actual = np.array([features["textures"] for features in encode(encoder, large_photos)], np.float32)

    assert np.abs(actual - expected).mean() < 0.02 * np.abs(expected).mean()


def test_leaf_training_uses_smaller_batches_with_little_memory(leaves):
    with limit_gpu_memory(500):
        model, _ = LeafModel.fit(leaves[0], TrainingConfig("paper", seconds=10))

    assert np.isfinite(model.network.predict([leaves[1][0].features])[0]).all()


def test_pit_training_uses_smaller_batches_with_little_memory(pits):
    with limit_gpu_memory(900):
        model, _ = ProfileModel.fit(pits[0][:20], TrainingConfig("paper", seconds=10))

    assert np.isfinite(model.compute_logits(pits[1][0].features)).all()


@pytest.mark.parametrize("recipe", ["quick", "full", "large", "paper"])
def test_leaf_recipes(leaves, recipe, report):
    torch.cuda.reset_peak_memory_stats()
    (model, _), seconds = measure_wall_time(LeafModel.fit, leaves[0], TrainingConfig(recipe))

    actual = get_metrics(LeafModel.load(model.save()), leaves[1])
    report(f"Leaves, {recipe}: {seconds:.0f} s, {torch.cuda.max_memory_reserved() / 2**30:.1f} GB. {actual}")
    assert actual["top_1"] > 0.55
    if model.network:
        check_stored_network(model.network.onnx, model.network.size_px, report)
    for backbone in model.backbones:
        check_stored_network(backbone.onnx, INPUT_SIZE_PX, report)


@pytest.mark.parametrize(("recipe", "max_seconds"), [("quick", None), ("full", None), ("paper", 120)])
def test_pit_recipes(pits, recipe, max_seconds, report):
    torch.cuda.reset_peak_memory_stats()
    (model, _), seconds = measure_wall_time(ProfileModel.fit, pits[0], TrainingConfig(recipe, max_seconds))

    actual = get_metrics(ProfileModel.load(model.save()), pits[1])
    report(f"Synthetic pits, {recipe}: {seconds:.0f} s, {torch.cuda.max_memory_reserved() / 2**30:.1f} GB. {actual}")
    assert actual["pixel_accuracy"] > 0.7
    check_stored_network(model.onnx_content, (GRID_SIZE, GRID_SIZE), report)
