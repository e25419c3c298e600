"""Whether a HEIC's thumbnail gives the prediction that its whole image does."""

import io

import numpy as np
import pytest
from PIL import Image, ImageFilter

from ml.io.heif_previews import Sample, match_sharpness
from tests.benchmarks.test_leaf_learning import BANANA, encode_photo, fit_model, load_examples, load_manifest
from tests.support.photos import encode_image

pytestmark = pytest.mark.benchmark


def test_agreement_of_heic_thumbnails(report, check):
    """The photos are too small for tiles, so each gets the blur and the bit rate of an iPhone 13's thumbnail."""
    pillow_heif = pytest.importorskip("pillow_heif")  # the encoder

    def simulate_thumbnail(photo):
        file = io.BytesIO()
        blurred = photo.filter(ImageFilter.GaussianBlur(0.6))
        pillow_heif.from_pillow(blurred).save(file, quality=58, enc_params={"preset": "fast", "x265:pools": "none"})
        centre = (64, 64, 192, 192)  # about the area of the tiles that are sampled
        thumbnail = pillow_heif.open_heif(file).to_pillow()
        return match_sharpness(thumbnail, [Sample(centre, photo.crop(centre))])

    def predict_labels(features):
        predictions = fit_model(BANANA).predict(features, [])
        return np.array([prediction["top"][0]["label"] for prediction in predictions])

    photos = [Image.open(row["path"]).convert("RGB") for row in load_manifest(BANANA, "test")]
    examples = load_examples(BANANA, "test")
    true_labels = np.array([row["class"] for row in load_manifest(BANANA, "test")])
    expected = predict_labels([example.features for example in examples])
    resaved = predict_labels([encode_photo(encode_image(photo, quality=88)) for photo in photos])
    labels = predict_labels([encode_photo(encode_image(simulate_thumbnail(photo), "PNG")) for photo in photos])

    report(f"Top-1 of the photos {np.mean(expected == true_labels):.3f}")
    report(f"Agreement after saving as JPEG again {np.mean(resaved == expected):.3f}")
    check("Top-1 of the thumbnails", np.mean(labels == true_labels), at_least=0.63)
    check("Agreement of the thumbnails", np.mean(labels == expected), at_least=0.93)
