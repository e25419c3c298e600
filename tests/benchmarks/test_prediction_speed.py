import io
import time

import numpy as np
import pytest
from django.conf import settings
from PIL import Image

from ml.contract import Example, TrainingConfig
from ml.horizons.encoder import ProfileEncoder
from ml.horizons.model import ProfileModel
from ml.leaf.encoder import LeafEncoder
from ml.leaf.model import LeafModel
from ml.leaf.synthetic import CLASSES, generate_leaf_photo, write_class_directories
from tests.benchmarks.timing import measure_cpu_time
from tests.support.installation import wait_until
from tests.support.photos import get_real_data_path, make_12_megapixel_jpeg, make_leaf_jpeg
from tests.support.profiles import make_profile_photo

pytestmark = pytest.mark.benchmark

WARM_UP_COUNT = 5


@pytest.fixture(scope="module")
def predict_leaf():
    encoder = LeafEncoder(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS)
    pairs = [(label, seed) for label in CLASSES for seed in range(25)]
    features = encoder.encode([[io.BytesIO(make_leaf_jpeg(*pair))] for pair in pairs])
    model, _ = LeafModel.fit([Example(features[group], {"label": pair[0]}, group) for group, pair in enumerate(pairs)])
    return lambda photo: model.predict(encoder.encode([[io.BytesIO(photo)]]), CLASSES)[0]["top"]


@pytest.fixture(scope="module")
def predict_with_densenet():
    """A full decode, then DenseNet121 with the paper's 1,024-unit head in eager PyTorch, on one thread."""
    import timm
    import torch
    from torchvision.transforms.functional import to_tensor

    torch.set_num_threads(1)
    backbone = timm.create_model("densenet121.tv_in1k", pretrained=True, num_classes=0)
    head = [torch.nn.Linear(1024, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 11), torch.nn.Softmax(1)]
    network = torch.nn.Sequential(backbone, *head).eval()

    @torch.inference_mode()
    def predict_top_three(photo):
        image = Image.open(io.BytesIO(photo)).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        return network(to_tensor(image)[None]).topk(3)

    return predict_top_three


def compare_cpu_time(report, name, photo, predict, predict_with_peer):
    """Alternate the two functions on `photo`, and return the ratio of their median CPU times."""
    runs = [(measure_cpu_time(predict, photo)[1], measure_cpu_time(predict_with_peer, photo)[1]) for _ in range(25)]
    median_ms, peer_median_ms = 1000 * np.median(runs[WARM_UP_COUNT:], axis=0)
    report(f"{name}, {len(photo) / 1e6:.1f} MB: {median_ms:.0f} ms of CPU against {peer_median_ms:.0f}")
    return median_ms / peer_median_ms


def test_cpu_time_of_synthetic_leaf(report, check, predict_leaf, predict_with_densenet):
    photo = make_12_megapixel_jpeg(generate_leaf_photo("iron", 7, (1000, 750)))

    ratio = compare_cpu_time(report, "12 MP synthetic JPEG", photo, predict_leaf, predict_with_densenet)

    check("Ratio to DenseNet121", ratio, at_most=0.24, goal=0.2)


@pytest.mark.parametrize(
    ("name", "max_ratio"),
    [("iphone_hdr_NO.jpg", 0.38), ("jolla.jpg", 0.45), ("DSCN0010.jpg", 0.3), ("iphone_13_pro_max.HEIC", 0.21)],
)
def test_cpu_time_of_real_photo(report, check, predict_leaf, predict_with_densenet, name, max_ratio):
    photo = (get_real_data_path("formats/phone-photos") / name).read_bytes()

    ratio = compare_cpu_time(report, name, photo, predict_leaf, predict_with_densenet)

    check("Ratio to DenseNet121", ratio, at_most=max_ratio)


def test_cpu_time_of_profile(report, check):
    import segmentation_models_pytorch as smp
    import torch
    from torchvision.transforms.functional import to_tensor

    torch.set_num_threads(1)
    unet = smp.UnetPlusPlus("resnet34", encoder_weights=None, classes=9).eval()

    @torch.inference_mode()
    def predict_with_unet(photo):
        image = Image.open(io.BytesIO(photo)).convert("RGB").resize((256, 256), Image.Resampling.BILINEAR)
        return unet(to_tensor(image)[None]).argmax(dim=1)

    def encode_photo(photo):
        return encoder.encode([[io.BytesIO(photo)]])[0]

    encoder = ProfileEncoder(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS)
    examples = [
        Example(encode_photo(make_profile_photo(seed)[0]), make_profile_photo(seed)[1].to_json(), seed)
        for seed in range(8)
    ]
    model, _ = ProfileModel.fit(examples, TrainingConfig(seconds=15, weights_directory=settings.BACKBONE_WEIGHTS))
    predictors = {
        "A 12 MP pit, proposed": lambda photo: encoder.propose_prediction(encode_photo(photo)),
        "A 12 MP pit, by a model": lambda photo: model.predict([encode_photo(photo)], []),
    }
    photo = make_12_megapixel_jpeg(Image.open(io.BytesIO(make_profile_photo(11)[0])))
    for name, predict in predictors.items():
        ratio = compare_cpu_time(report, name, photo, predict, predict_with_unet)
        check("Ratio to UNet++", ratio, at_most=0.21, goal=0.25)


def test_upload_to_prediction(installation, check, tmp_path):
    write_class_directories(tmp_path, 10)
    installation.run("create_campaign", "speed", "--share-label-studio")
    installation.run("import_data", "speed", "leaf", tmp_path)
    installation.run("train", "speed", "leaf")
    contributor = installation.add_contributor("speed")
    wait_until(
        lambda: not installation.execute_sql("SELECT 1 FROM observations_observation WHERE priority IS NOT NULL")
    )

    def measure_latency_ms(photo, kind):
        time.sleep(0.25)
        start = time.perf_counter()
        assert contributor.submit(photo, kind=kind).json()["status"] == "answered"
        return 1000 * (time.perf_counter() - start)

    leaf_photo = make_12_megapixel_jpeg(generate_leaf_photo("iron", 7, (1000, 750)))
    profile_photo = make_12_megapixel_jpeg(Image.open(io.BytesIO(make_profile_photo(11)[0])))
    cases = [
        ("320 x 240", "leaf", make_leaf_jpeg(), 102),
        ("12 MP", "leaf", leaf_photo, 175),
        ("12 MP", "profile", profile_photo, 285),
    ]
    for name, kind, photo, max_median_ms in cases:
        median_ms, p95_ms = np.percentile([measure_latency_ms(photo, kind) for _ in range(60)], [50, 95])
        description = f"Upload to prediction, {name} {kind}, 95th percentile {p95_ms:.0f} ms, median"
        check(description, median_ms, at_most=max_median_ms)
