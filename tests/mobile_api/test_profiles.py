"""Profile photos through the API: depth scales, masks and review."""

import io

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base

from backend.kinds.profile.depths import present_profile
from labeling.forms import profile as form
from tests.support.photos import encode_image
from tests.support.profiles import make_profile_photo
from tests.support.review import ReviewClient

# The transposition from the upright image to the stored image, by EXIF orientation.
TRANSPOSITIONS = {
    1: None,
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def fetch_image(client, url):
    return Image.open(io.BytesIO(client.get(url).content))


def test_untrained_prediction_has_unclassified_horizons(owner, teammate):
    body = owner.get_observation(owner.send(make_profile_photo(2)[0], kind="profile"))

    prediction = body["prediction"]
    assert body["status"] == "answered"
    assert prediction["model"] == "untrained"
    assert prediction["flags"] == []
    assert prediction["horizons"][0].keys() == {"label", "probability", "top", "bottom", "munsell", "boundary"}
    assert prediction["horizons"][0]["munsell"]["source"] == "estimated from the photo"
    assert "grid" not in prediction
    assert fetch_image(owner, prediction["overlay_url"]).size == (384, 384)
    assert teammate.get(prediction["mask_url"]).status_code == 404


def test_depth_or_amended_tape_marks_give_centimetres(owner):
    observation = owner.send(make_profile_photo(2)[0], kind="profile", depth_cm=120)
    horizons = owner.get_observation(observation)["prediction"]["horizons"]
    assert horizons[0]["top_cm"] == 0
    assert horizons[-1]["bottom_cm"] == 120

    amended = owner.post(owner.get_url(observation, "/amendments"), {"tape_marks": [[0.5, 100], [0, 0]]}, format="json")
    for horizon in amended.data["prediction"]["horizons"]:
        assert horizon["bottom_cm"] == pytest.approx(200 * horizon["bottom"], abs=0.1)


@pytest.mark.parametrize(
    ("transition_cm", "expected"), [(1.9, "abrupt"), (2, "clear"), (5, "gradual"), (11.9, "gradual"), (12, "diffuse")]
)
def test_distinctness_follows_transition_height(transition_cm, expected):
    value = {"horizons": [{"top": 0, "bottom": 1, "boundary": {"transition": transition_cm / 128}}]}

    assert present_profile(value, {"depth_cm": 128})["horizons"][0]["boundary"]["distinctness"] == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"depth_cm": 0},
        {"tape_marks": "[[0.1, 0]]"},
        {"tape_marks": "[[0.1, 50], [0.9, 0]]"},
        {"tape_marks": "[[120, 0], [900, 100]]"},
        {"tape_marks": "[[0.1, NaN], [0.9, 100]]"},
        {"file": [io.BytesIO(make_profile_photo()[0]), io.BytesIO(make_profile_photo()[0])]},
    ],
)
def test_validation_error_names_its_field(owner, fields):
    response = owner.submit(make_profile_photo()[0], kind="profile", **fields)

    assert response.status_code == 400
    assert list(response.data) == list(fields)


def test_masks_stay_aligned_for_every_orientation(owner, review):
    photo, truth = make_profile_photo(2)
    upright = Image.open(io.BytesIO(photo)).resize((300, 400))
    true_soil = np.asarray(Image.fromarray(truth.mask).resize(upright.size, Image.Resampling.NEAREST)) > 0
    assert np.mean(true_soil == true_soil[:, ::-1]) < 0.93  # the tape makes the mask asymmetric
    observations = []
    for orientation, transposition in TRANSPOSITIONS.items():
        exif = Image.Exif()
        exif[Base.Orientation] = orientation
        stored = upright if transposition is None else upright.transpose(transposition)
        observations.append(owner.send(encode_image(stored, "PNG", exif=exif), kind="profile"))
    review.campaign.observations.update(is_review_requested=True)  # duplicates would share one task

    profile_review = ReviewClient(review.campaign, review.client, "profile")
    for task in profile_review.sync_and_list_tasks():
        review.client.annotations.create(task.id, result=task.predictions[0].result)
    profile_review.sync()
    for observation in observations:
        body = owner.get_observation(observation)
        image = fetch_image(owner, body["files"][0]["picture_url"])
        assert np.abs(np.subtract(image, upright, dtype=int)).mean() < 5
        for value in (body["prediction"], body["label"]):
            mask = np.asarray(fetch_image(owner, value["mask_url"]))
            assert mask.shape == (400, 300)
            assert np.mean((mask > 0) == true_soil) > 0.95


def test_empty_mask_is_requeued_and_rejection_label_is_not(owner, review):
    observation = owner.send(make_profile_photo()[0], kind="profile")
    profile_review = ReviewClient(review.campaign, review.client, "profile")
    review.client.annotations.create(profile_review.sync_and_list_tasks()[0].id, result=[])
    assert profile_review.sync_and_list_queued() == [observation]

    result = [
        *form.build_preannotation(observation.prediction),
        {"from_name": "label", "value": {"choices": ["not_a_pit"]}},
    ]
    review.client.annotations.create(profile_review.sync_and_list_tasks()[1].id, result=result)
    assert profile_review.sync_and_list_queued() == []
    assert owner.get_observation(observation)["label"] == {"label": "not_a_pit", "note": "", "source": "expert"}
