"""Real pits with no training: through the API, and with the weights chosen by leave-one-out."""

from itertools import pairwise, product

import numpy as np
import pytest
from django.conf import settings
from PIL import Image, ImageOps

from ml.evaluation.statistics import compute_bootstrap_interval
from ml.horizons.description import build_prediction
from ml.horizons.encoder import ProfileEncoder
from ml.horizons.proposal import DEFAULT_WEIGHTS, EvidenceWeights, propose_layout
from tests.support.photos import encode_image, get_real_data_path

pytestmark = pytest.mark.benchmark


@pytest.fixture(scope="module")
def predict(installation):
    installation.run("create_campaign", "proposals")
    contributor = installation.add_contributor("proposals")
    return lambda photo: contributor.submit(photo, kind="profile").json()["prediction"]


def list_photos(*set_names):
    return [
        path
        for set_name in set_names
        for path in sorted((get_real_data_path("profiles") / set_name / "images").iterdir())
    ]


def test_boundaries(predict, check, score_horizons):
    scores = np.array(
        [
            score_horizons(
                path.name, [(horizon["top"], horizon["bottom"]) for horizon in predict(path.read_bytes())["horizons"]]
            )
            for path in list_photos("annotated")
        ]
    )

    low, high = compute_bootstrap_interval(lambda weights: np.average(scores, weights=weights), np.arange(len(scores)))
    check(f"Boundary score on {len(scores)} pits ({low:.3f} to {high:.3f})", scores.mean(), at_least=0.65, goal=0.72)


def test_leave_one_out(check, report, score_horizons):
    """Each pit is scored with the weights that are best on the other fifteen."""
    candidates = [EvidenceWeights(*values) for values in product((7, 15, 30, 60), (2, 4, 8))]
    encoder = ProfileEncoder(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS)

    def score_candidates(path):
        with path.open("rb") as file:
            (features,) = encoder.encode([[file]])
        scene = encoder.segment_scene(features)
        for weights in candidates:
            horizons = build_prediction(*propose_layout(scene, weights), features)["horizons"]
            yield score_horizons(path.name, [(horizon["top"], horizon["bottom"]) for horizon in horizons])

    paths = list_photos("annotated")
    scores = np.array([list(score_candidates(path)) for path in paths])  # (pits, candidates)
    pit_indices = np.arange(len(paths))
    held_out_scores = scores[pit_indices, (scores.sum(axis=0) - scores).argmax(axis=1)]
    slice_scores = np.array([score_horizons(path.name, list(pairwise(np.linspace(0, 1, 5)))) for path in paths])

    gains = held_out_scores - slice_scores
    low, high = compute_bootstrap_interval(lambda weights: np.average(gains, weights=weights), pit_indices)
    report(f"Candidates on all pits: {scores.mean(axis=0).min():.3f} to {scores.mean(axis=0).max():.3f}")
    report(f"Four equal slices: {slice_scores.mean():.3f}. Gain: {gains.mean():.3f} ({low:.3f} to {high:.3f})")
    check("Leave-one-out boundary score", held_out_scores.mean(), at_least=0.61, goal=0.72)
    default_scores = scores[:, candidates.index(DEFAULT_WEIGHTS)]
    check("The default's distance from the best", scores.mean(axis=0).max() - default_scores.mean(), at_most=0.01)


def test_photos_of_other_things_are_flagged(predict, check):
    def count_flagged(paths, crop):
        images = (Image.open(path).convert("RGB") for path in paths)
        photos = (
            encode_image(ImageOps.fit(image, (min(image.size),) * 2) if crop else image, "PNG") for image in images
        )
        return sum("not_a_pit" in predict(photo)["flags"] for photo in photos)

    for name, crop in {"Whole": False, "Cropped square": True}.items():
        other_count = count_flagged(list_photos("not_profiles"), crop)
        profile_count = count_flagged(list_photos("annotated", "unlabelled"), crop)
        check(f"{name}: flagged of 18 other photos", other_count, at_least=15, goal=15)
        check(f"{name}: flagged of 32 pits", profile_count, at_most=5, goal=3)
