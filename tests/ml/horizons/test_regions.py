"""Conversion between layouts and annotations, editing in the review form, and merging of experts' layouts."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_studio_sdk.converter.brush import mask2rle

from backend.kinds.profile import PROFILE
from backend.kinds.profile.labels import build_label
from labeling.forms import profile as form
from ml.horizons.annotations import read_label_studio, read_labelme, write_labelme
from ml.horizons.layout import GRID_SIZE, HorizonLayout
from ml.horizons.regions import Region, build_layout, rasterise_polygon
from tests.support.photos import get_real_data_path
from tests.support.profiles import make_profile_photo

PHOTO_SIZE = (300, 400)
VOCABULARY = {name: name for name in "ABCE"}

merge_votes = PROFILE.labels.merge_votes


def make_flat_label(labels, *levels):
    """Return a label, also usable as a prediction, with level boundaries at the fractions `levels`."""
    boundaries = np.tile(np.array(levels) * GRID_SIZE, (GRID_SIZE, 1)).T
    return build_label(HorizonLayout.from_boundaries(list(labels), boundaries), PHOTO_SIZE)


@st.composite
def generate_layouts(draw):
    """Generate wavy, sloping layouts in which classes may repeat."""
    labels = draw(st.lists(st.sampled_from(["A", "B", "C", None]), min_size=1, max_size=6))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    x = np.linspace(-1, 1, GRID_SIZE)
    rows = 25 + np.cumsum([0, *rng.uniform(8, 33, len(labels))])
    waves = rng.uniform(0, 3, (len(rows), 1)) * np.sin(x * rng.uniform(1, 9, (len(rows), 1)))
    return HorizonLayout.from_boundaries(labels, rows[:, None] + waves + rng.uniform(-20, 20) * x)


def parse_layout(result, prediction):
    """Return the layout that the review form reads from `result`, or None."""
    label, _ = form.parse_result(result, prediction, VOCABULARY)
    return label and HorizonLayout.from_json(label)


def assert_layout(layout, expected_labels, expected_levels):
    assert layout.labels == list(expected_labels)
    assert layout.levels.round(2).tolist() == expected_levels


def make_stroke(label, top, bottom, size=PHOTO_SIZE):
    """Return a Label Studio brush region that spans the width, between two fractions of the height."""
    width, height = size
    mask = np.zeros((height, width), np.uint8)
    mask[round(top * height) : round(bottom * height)] = 255
    value = {"format": "rle", "rle": mask2rle(mask), "brushlabels": [label]}
    return {"id": f"{label}{top}", "original_width": width, "original_height": height, "value": value}


def load_real_annotation(name):
    return json.loads((get_real_data_path("formats/annotations") / f"{name}.json").read_text())


def compute_areas(regions):
    return {region.name: region.mask.mean() for region in regions}


@pytest.fixture
def prediction():
    return make_flat_label("ABC", 0.1, 0.3, 0.7, 1)


@settings(max_examples=25)
@given(generate_layouts())
def test_layout_round_trips_through_json_labelme_and_review(layout):
    prediction = build_label(layout, PHOTO_SIZE)
    preannotation = form.build_preannotation(prediction)

    from_json = HorizonLayout.from_json(json.loads(json.dumps(prediction)))
    from_labelme = build_layout(read_labelme(write_labelme(layout, "a.jpg", PHOTO_SIZE), PHOTO_SIZE))
    from_review = parse_layout(preannotation, prediction)

    for restored, min_accuracy in [(from_json, 0.999), (from_labelme, 0.98), (from_review, 0.94)]:
        assert list(restored.labels) == layout.labels
        assert np.mean(restored.mask == layout.mask) > min_accuracy
    assert all(len(region["value"]["points"]) <= 10 for region in preannotation)


def test_tape_stays_background_through_review():
    _, layout = make_profile_photo(1)
    prediction = build_label(layout, PHOTO_SIZE)

    restored = parse_layout(form.build_preannotation(prediction), prediction)

    assert np.mean(restored.mask == layout.mask) > 0.96


@pytest.mark.parametrize("polygon_index", [0, 1])
@pytest.mark.parametrize("level_percent", [20, 50])
def test_moving_either_polygon_edge_moves_boundary(prediction, polygon_index, level_percent):
    result = form.build_preannotation(prediction)
    for point in result[polygon_index]["value"]["points"]:
        if round(point[1]) == 30:
            point[1] = level_percent

    assert_layout(parse_layout(result, prediction), "ABC", [0.1, level_percent / 100, 0.7, 1])


def test_deleted_horizon_is_merged_into_upper_neighbour(prediction):
    result = form.build_preannotation(prediction)
    del result[1]

    assert_layout(parse_layout(result, prediction), "AC", [0.1, 0.7, 1])


def test_stroke_extends_adjacent_horizon(prediction):
    result = [*form.build_preannotation(prediction), make_stroke("A", 0.28, 0.4)]

    assert_layout(parse_layout(result, prediction), "ABC", [0.1, 0.4, 0.7, 1])


def test_separate_stroke_adds_horizon(prediction):
    result = [*form.build_preannotation(prediction), make_stroke("A", 0.6, 0.7)]

    assert_layout(parse_layout(result, prediction), "ABAC", [0.1, 0.3, 0.6, 0.7, 1])


def test_strokes_alone_form_layout(prediction):
    result = [make_stroke("A", 0, 0.3), make_stroke("B", 0.3, 1)]

    assert_layout(parse_layout(result, prediction), "AB", [0, 0.3, 1])


@pytest.mark.parametrize(
    "make_result",
    [
        list,
        lambda: [make_stroke("A", 0, 0)],
        lambda: [make_stroke("background", 0, 1)],
        lambda: [make_stroke("A", 0, 1, PHOTO_SIZE[::-1])],
        lambda: [make_stroke("A", 0, 1) | {"original_width": 3000, "original_height": 4000}],
    ],
    ids=["no regions", "empty stroke", "only background", "rotated", "mask smaller than declared"],
)
def test_empty_or_mismatched_result_yields_no_label(prediction, make_result):
    assert parse_layout(make_result(), prediction) is None


def test_class_outside_vocabulary_yields_no_label(prediction):
    result = [*form.build_preannotation(prediction), make_stroke("Z", 0, 0.2)]

    assert parse_layout(result, prediction) is None


KEYS = st.sampled_from(["id", "value", "points", "rle", "height", "width", "x", "y", "labels", "original_width", "A"])
JSON_VALUES = st.recursive(
    st.none() | st.integers() | KEYS, lambda children: st.lists(children) | st.dictionaries(KEYS, children)
)
REGION_VALUES = st.fixed_dictionaries(
    {"labels": st.just(["A"])}, optional=dict.fromkeys(["points", "rle", "height"], JSON_VALUES)
)


@given(st.lists(st.fixed_dictionaries({"value": REGION_VALUES}) | JSON_VALUES, max_size=3))
def test_malformed_result_does_not_raise(result):
    layout = parse_layout(result, make_flat_label("A", 0, 1))

    assert layout is None or set(layout.labels) == {"A"}


def test_polygons_separated_by_tape_form_one_horizon():
    regions = [
        Region(name, rasterise_polygon([[left, top], [right, top], [right, bottom], [left, bottom]]))
        for name, top, bottom in [("A", 0, 0.3), ("B", 0.3, 1)]
        for left, right in [(0, 0.4), (0.5, 1)]
    ]

    layout = build_layout(regions)

    assert layout.labels == ["A", "B"]
    assert not layout.mask[:, 105:125].any()


def test_merge_averages_boundaries_and_reports_agreement():
    votes = [make_flat_label("AB", 0, 0.3, 1), make_flat_label("AB", 0, 0.4, 1), {"label": "cannot_tell"}]

    merged = merge_votes(votes)

    assert merged["horizons"][0]["bottom"] == pytest.approx(0.35, abs=0.005)
    assert merged["agreement"] == pytest.approx(0.9, abs=0.005)


def test_merge_of_conflicting_classes_yields_no_label():
    assert merge_votes([make_flat_label("AB", 0, 0.3, 1), make_flat_label("AC", 0, 0.3, 1)]) is None


def test_merge_of_layout_and_rejection_yields_no_label():
    assert merge_votes([make_flat_label("AB", 0, 0.3, 1), {"label": "not_a_pit"}]) is None


def test_merge_takes_majority_class():
    votes = [make_flat_label("AB", 0, level, 1) for level in (0.3, 0.4, 0.3)] + [make_flat_label("AC", 0, 0.3, 1)]

    assert [horizon["label"] for horizon in merge_votes(votes)["horizons"]] == ["A", "B"]


@settings(max_examples=15)
@given(generate_layouts(), generate_layouts())
def test_merge_is_commutative_and_follows_majority(majority_layout, minority_layout):
    majority = build_label(majority_layout, PHOTO_SIZE)
    minority = build_label(minority_layout, PHOTO_SIZE)
    assert merge_votes([majority, minority]) == merge_votes([minority, majority])

    if not all(majority_layout.labels):
        return
    if merged := merge_votes([majority, minority, majority]):
        classes = list("ABC")
        assert (
            np.mean(HorizonLayout.from_json(merged).to_class_map(classes) == majority_layout.to_class_map(classes))
            > 0.98
        )


def test_real_labelme_primitives_are_read():
    regions = read_labelme(load_real_annotation("labelme_primitives"), (560, 450))

    expected_areas = {"rectangle": 100**2 / 252_000, "circle": np.pi * 2581 / 252_000}
    assert compute_areas(regions[:2]) == pytest.approx(expected_areas, rel=0.05)
    assert len(regions) == 5
    assert all(region.mask.any() for region in regions)


def test_real_labelme_ignore_label_is_translated():
    assert "ignore" in compute_areas(read_labelme(load_real_annotation("labelme_polygons"), (500, 338)))


def test_real_label_studio_rectangle_is_read():
    result = load_real_annotation("ls_export_mixed")[0]["annotations"][0]["result"]

    region = read_label_studio(result, (500, 320))[0]

    assert region.name == "rectangle_label"
    assert region.mask.mean() == pytest.approx(0.0635 * 0.0993, rel=0.1)


@pytest.mark.parametrize(
    ("file_name", "get_annotation", "photo_size", "label"),
    [
        ("ls_export_polygons", lambda document: document[0]["annotations"][0], (640, 426), "Airplane"),
        ("ls_prediction_brush_rle", lambda document: document[0], (768, 576), "Person"),
        ("ls_task_magicwand_rle", lambda document: document["annotations"][0], (3000, 2860), "Cloud"),
    ],
)
def test_real_label_studio_polygons_and_brushes_are_read(file_name, get_annotation, photo_size, label):
    result = get_annotation(load_real_annotation(file_name))["result"]

    assert 0.001 < compute_areas(read_label_studio(result, photo_size))[label] < 0.5
