"""The leaf graph's parts against the libraries that they replace, and its GPU code on the CPU device."""

import io

import numpy as np
import pytest
import torch
from django.conf import settings
from PIL import ExifTags, Image, ImageCms
from scipy import ndimage

from ml.contract import UnreadableFileError
from ml.io.images import decode_upright
from ml.leaf import cropping, device_pipeline
from ml.leaf.encoder import LeafEncoder
from ml.leaf.graph import network
from ml.leaf.graph.locator import GRID_SIZE, label_components
from ml.leaf.graph.logarithm import EIGENVALUE_FLOOR, MatrixLogarithm
from ml.leaf.synthetic import generate_leaf_photo
from ml.networks import decoding
from ml.networks.runtime import Runtime
from tests.support.photos import encode_image, make_leaf_jpeg, make_leaf_scene, make_undecodable_jpeg


@pytest.fixture
def decode_small_jpegs(monkeypatch):
    monkeypatch.setattr(decoding, "MIN_PIXEL_COUNT", 400_000)


@pytest.fixture(scope="module")
def device_encoder():
    return LeafEncoder(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS, runtime=Runtime.TORCH_CPU)


def make_noise_image(size):
    return Image.fromarray(np.random.default_rng(size).integers(256, size=(*size[::-1], 3), dtype=np.uint8))


def convert_to_batch(image):
    return torch.tensor(np.asarray(image))[None]


@pytest.mark.parametrize("rank", [0, 1, 10, 200])
@pytest.mark.parametrize("size", [24, 80])
def test_matrix_logarithm_agrees_with_eigendecomposition(size, rank):
    samples = np.random.default_rng(0).normal(0, 30, (size, rank))
    covariance = samples @ samples.T
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    eigenvalues += EIGENVALUE_FLOOR * eigenvalues.mean() + 1e-6

    logarithm, inverse_root = MatrixLogarithm(size)(torch.tensor(covariance[None], dtype=torch.float32))

    expected_logarithm = eigenvectors * np.log(eigenvalues) @ eigenvectors.T
    expected_inverse_root = eigenvectors / np.sqrt(eigenvalues) @ eigenvectors.T
    assert np.allclose(logarithm[0], expected_logarithm[np.triu_indices(size)], atol=5e-4)
    assert np.allclose(inverse_root[0], expected_inverse_root, atol=5e-4 * expected_inverse_root.max())


@pytest.mark.parametrize("size", [(1, 1), (255, 255), (31, 500), (290, 200)])
@pytest.mark.parametrize("box", [cropping.FULL_BOX, (0.113, 0.5, 0.62, 1.0)])
def test_crop_agrees_with_pillow(size, box):
    image = make_noise_image(size)
    expected = np.asarray(cropping.decode_crop(io.BytesIO(encode_image(image, "PNG")), box))

    actual = network.crop_to_box(convert_to_batch(image), torch.tensor(box))[0].numpy()

    assert np.abs(actual.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("size", [(96, 704), (288, 224), (896, 64)])
def test_canvas_agrees_with_pillow(size):
    image = make_noise_image(size)

    actual = network.pad_to_canvas(convert_to_batch(image), torch.tensor([301.0, 160.0]))[0].numpy()

    assert np.abs(actual.astype(int) - cropping.pad_to_canvas(image, (301, 160))).max() <= 1


def test_components_agree_with_scipy():
    random = np.random.default_rng(0)
    fields = [ndimage.gaussian_filter(random.normal(size=(GRID_SIZE, GRID_SIZE)), sigma) for sigma in [0.7, 1, 3] * 10]
    masks = np.array([np.ones((GRID_SIZE, GRID_SIZE), bool), *(field > -0.03 for field in fields)])

    all_labels = label_components(torch.tensor(masks[:, None])).reshape(masks.shape).numpy()

    for mask, labels in zip(masks, all_labels, strict=True):
        expected, component_count = ndimage.label(mask)
        assert len(set(zip(labels[mask], expected[mask], strict=True))) == len(set(labels[mask])) == component_count


@pytest.mark.parametrize("orientation", range(1, 9))
def test_device_decoding_agrees_with_pillow(decode_small_jpegs, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped_profile = profile.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    image = Image.open(io.BytesIO(make_leaf_jpeg("potassium"))).resize((800, 600))
    file = io.BytesIO(encode_image(image, exif=exif, icc_profile=swapped_profile if orientation % 2 else None))

    (photo,) = decoding.decode_jpegs([decoding.read_jpeg(file)], "cpu")

    expected = np.asarray(decode_upright(file, cropping.compute_input_size), int)
    assert np.abs(photo.resize_upright(cropping.compute_input_size).numpy() - expected).mean() < 1


def test_device_pipeline_agrees_with_onnx_runtime(device_encoder, decode_small_jpegs):
    """Workers with and without a GPU share their cached features."""
    scene = encode_image(make_leaf_scene(generate_leaf_photo("iron", 0), (1200, 900), (700, 100)), quality=90)
    contents = [make_leaf_jpeg("zinc"), scene[:-5000], scene, b"", encode_image(make_noise_image((40, 90)), "PNG")]
    graph = LeafEncoder(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS).load_graph()

    actual_results, expected_results = (
        encoder.encode([[io.BytesIO(content)] for content in contents])
        for encoder in (device_encoder, LeafEncoder.from_graph(graph))
    )

    assert [type(result) for result in actual_results] == [dict, UnreadableFileError, dict, UnreadableFileError, dict]
    for actual, expected in zip(actual_results[::2], expected_results[::2], strict=True):
        assert actual.keys() == expected.keys()
        assert actual["box"] == pytest.approx(expected["box"], abs=0.02)
        assert actual["quality"] == pytest.approx(expected["quality"], rel=0.05)
    leaf, scene_crop = (expected_results[index]["textures"] for index in (0, 2))
    assert np.abs(actual_results[0]["textures"] - leaf).mean() < 1e-3
    assert np.abs(actual_results[2]["textures"] - scene_crop).mean() < 0.5 * np.abs(leaf - scene_crop).mean()


def test_results_keep_their_order_when_both_decoders_share_a_batch(device_encoder, monkeypatch):
    monkeypatch.setattr(decoding, "MIN_PIXEL_COUNT", 0)
    monkeypatch.setattr(device_pipeline, "DECODING_CHUNK_SIZE", 2)
    levels = range(30, 250, 30)
    files = [io.BytesIO(encode_image(Image.new("RGB", (64, 64), (level,) * 3))) for level in levels]

    results = device_encoder.encode([[file] for file in files])

    assert [features["quality"][0] for features in results] == pytest.approx(list(levels), abs=1)


def test_invalid_jpeg_fails_only_its_observation_on_the_device(device_encoder, monkeypatch):
    monkeypatch.setattr(decoding, "MIN_PIXEL_COUNT", 0)

    results = device_encoder.encode([[io.BytesIO(make_undecodable_jpeg())], [io.BytesIO(make_leaf_jpeg())]])

    assert [type(result) for result in results] == [UnreadableFileError, dict]
