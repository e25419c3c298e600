import io
from dataclasses import replace

import numpy as np
import pytest
from django.conf import settings
from PIL import Image, ImageFilter

from ml.contract import Example, NotEnoughDataError, TrainingConfig, UnreadableFileError
from ml.evaluation.statistics import compute_paired_p_value
from ml.leaf import fine_tuned, head
from ml.leaf.encoder import LeafEncoder
from ml.leaf.model import LeafModel
from ml.leaf.phone_stages import export_phone_copy
from ml.leaf.portable import PARAMETERS_FILE, export_portable_files, run_portable_files
from ml.leaf.synthetic import CLASSES, generate_leaf_photo
from ml.leaf.textures import TEXTURE_WIDTH
from ml.networks.runtime import MOBILENET
from ml.types.labels import LeafLabel
from ml.types.metrics import ClassificationMetrics
from ml.types.predictions import LeafPrediction
from tests.ml.contract import EncoderContract, ModelContract
from tests.support.phone_models import load_phone_copy
from tests.support.photos import encode_image, make_leaf_jpeg, make_leaf_scene, make_undecodable_jpeg
from tests.support.profiles import make_profile_photo

EXAMPLES_PER_CLASS = 12
LATENT_DIMENSIONS = 40


@pytest.fixture(scope="module")
def encoder():
    return LeafEncoder(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS)


@pytest.fixture(scope="module")
def encode(encoder):
    """A function from the JPEG contents of one observation to its features."""
    return lambda *photos: encoder.encode([[io.BytesIO(photo) for photo in photos]])[0]


@pytest.fixture(scope="module")
def file_contents():
    return [make_leaf_jpeg("zinc"), make_leaf_jpeg("iron")]


@pytest.fixture(scope="module")
def all_examples(encode):
    photo_ids = [(label, seed) for label in CLASSES for seed in range(EXAMPLES_PER_CLASS)]
    return [
        Example(encode(make_leaf_jpeg(label, seed)), {"label": label}, group)
        for group, (label, seed) in enumerate(photo_ids)
    ]


@pytest.fixture(scope="module")
def examples(all_examples):
    return all_examples


@pytest.fixture(scope="module")
def fit_result(examples):
    return LeafModel.fit(examples)


@pytest.fixture(scope="module")
def leaf_model(fit_result):
    model, _ = fit_result
    return model


def make_random_examples(class_count, plant_count, separation, seed, photos_per_plant=1):
    """Return examples with Gaussian features, whose class means are `separation` apart. Each photo is its own group."""
    random = np.random.default_rng(seed)
    targets = random.integers(class_count, size=plant_count)
    plant_means = random.normal(separation * np.eye(LATENT_DIMENSIONS)[targets])
    projection = np.random.default_rng(0).normal(size=(LATENT_DIMENSIONS, TEXTURE_WIDTH))
    textures = random.normal(plant_means.repeat(photos_per_plant, 0), 0.3) @ projection
    return [
        Example({"textures": row, "quality": np.ones(3)}, {"label": str(target)}, group)
        for group, (row, target) in enumerate(zip(textures, targets.repeat(photos_per_plant), strict=True))
    ]


class TestLeafEncoder(EncoderContract):
    proposal_type = None


class TestLeafModel(ModelContract):
    model_class = LeafModel
    label_type = LeafLabel
    prediction_type = LeafPrediction
    metrics_type = ClassificationMetrics
    sample_size = EXAMPLES_PER_CLASS * len(CLASSES)


def test_prediction_ranks_three_classes(leaf_model, encode):
    predictions = leaf_model.predict([encode(make_leaf_jpeg(label, 100)) for label in CLASSES], [*CLASSES, "boron"])

    assert [prediction["top"][0]["label"] for prediction in predictions] == list(CLASSES)
    for prediction in predictions:
        probabilities = [entry["probability"] for entry in prediction["top"]]
        assert len(probabilities) == 3
        assert probabilities == sorted(probabilities, reverse=True)
        assert prediction["not_learned"] == ["boron"]


def test_out_of_distribution_photo_is_flagged(leaf_model, encode):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8))

    (prediction,) = leaf_model.predict([encode(encode_image(noise))], CLASSES)

    assert "unfamiliar" in prediction["flags"]


def test_in_distribution_photos_are_seldom_flagged(leaf_model, encode):
    features = [encode(make_leaf_jpeg(label, seed)) for label in CLASSES for seed in range(100, 105)]

    assert sum("unfamiliar" in prediction["flags"] for prediction in leaf_model.predict(features, CLASSES)) <= 3


def test_probabilities_are_calibrated_with_ungrouped_photos_of_one_plant():
    model, _ = LeafModel.fit(make_random_examples(4, 200, 1.2, seed=0, photos_per_plant=3))

    metrics = model.score(make_random_examples(4, 4000, 1.2, seed=1)).metrics["overall"]

    assert 0.35 < metrics["top_1"]["value"] < 0.75
    assert metrics["calibration_error"]["value"] < 0.07
    assert 0.87 < metrics["in_90%_set"]["value"] < 0.95


def test_prediction_sets_are_conservative_with_independent_photos():
    model, _ = LeafModel.fit(make_random_examples(4, 600, 0.6, seed=0))

    metrics = model.score(make_random_examples(4, 4000, 0.6, seed=1)).metrics["overall"]

    assert 0.9 < metrics["in_90%_set"]["value"] < 0.97


def test_grouped_duplicates_do_not_inflate_cross_validation():
    _, evaluation = LeafModel.fit(make_random_examples(2, 40, 0, seed=0) * 5)

    assert evaluation.metrics["overall"]["top_1"]["value"] < 0.7


def test_class_with_one_group_is_not_learned(examples):
    model, evaluation = LeafModel.fit(examples[: 2 * EXAMPLES_PER_CLASS + 1])

    (prediction,) = model.predict([examples[0].features], CLASSES)

    assert model.classes == ["healthy", "nitrogen"]
    assert prediction["top"][2] == {"label": "phosphorus", "probability": 0}
    assert evaluation.losses[-1] == 1


def test_fit_needs_two_learnable_classes(examples):
    with pytest.raises(NotEnoughDataError, match="two classes"):
        LeafModel.fit(examples[: EXAMPLES_PER_CLASS + 1])


def test_rejection_labels_are_learned_as_flags(examples, encode):
    rejections = {"zinc": "disease_or_pest", "phosphorus": "not_a_leaf"}
    relabelled = [
        replace(example, label={"label": rejections.get(example.label["label"], example.label["label"])})
        for example in examples
    ]
    vocabulary = [label for label in CLASSES if label not in rejections]
    features = [encode(make_leaf_jpeg(label, 100)) for label in ("zinc", "phosphorus", "iron")]

    model, evaluation = LeafModel.fit(relabelled)
    predictions = LeafModel.load(model.save()).predict(features, vocabulary)

    diseased, non_leaf, deficient = predictions
    assert "disease_or_pest" in diseased["flags"]
    assert diseased["confidence"] < 0.5
    assert "not_a_leaf" in non_leaf["flags"]
    assert deficient["flags"] == []
    assert deficient["top"][0]["label"] == "iron"
    for prediction in predictions:
        assert {entry["label"] for entry in prediction["top"]} | set(prediction["likely"]) <= set(vocabulary)
    assert sorted(evaluation.indices) == list(range(len(examples)))
    assert evaluation.losses.mean() < 0.1


def test_recognising_rejections_does_not_beat_the_baseline():
    unlearnable = make_random_examples(2, 40, 0, seed=0)
    rejected = []
    for example in make_random_examples(2, 30, 0, seed=1):
        features = example.features | {"textures": example.features["textures"] + 20}
        rejected.append(Example(features, {"label": "not_a_leaf"}, 100 + example.group))

    _, evaluation = LeafModel.fit([*unlearnable, *rejected])

    assert evaluation.losses[-30:].sum() == 0
    assert compute_paired_p_value(evaluation.losses, evaluation.baseline_losses, evaluation.groups) > 0.05


def test_rejection_labels_do_not_count_as_classes(examples):
    rejected = [replace(example, label={"label": "disease_or_pest"}) for example in examples[12:24]]

    with pytest.raises(NotEnoughDataError, match="two classes"):
        LeafModel.fit([*examples[:12], *rejected])


def test_jpeg_with_valid_header_and_invalid_pixels_is_unreadable(encode):
    assert isinstance(encode(make_undecodable_jpeg()), UnreadableFileError)


def test_photos_of_one_observation_are_averaged(encode):
    photos = [make_leaf_jpeg("zinc"), encode_image(generate_leaf_photo("iron", 0, (100, 900)))]

    expected = np.mean([encode(photo)["textures"] for photo in photos], axis=0)

    assert np.allclose(encode(*photos)["textures"], expected, atol=0.02)


def test_transformed_copies_are_near_duplicates(encoder, encode, examples):
    all_features = [example.features for example in examples]
    for transpose in Image.Transpose:
        copy = generate_leaf_photo("healthy", transpose.value).resize((200, 150)).transpose(transpose)
        all_features.append(encode(encode_image(copy, quality=60)))

    pairs = set(encoder.find_near_duplicates(list(map(encoder.compute_compact_features, all_features))))

    assert pairs == {(transpose.value, len(examples) + index) for index, transpose in enumerate(Image.Transpose)}


def test_dark_blurred_and_bare_soil_photos_are_flagged(leaf_model, encode):
    photo = generate_leaf_photo("iron", 200)
    profile_photo = Image.open(io.BytesIO(make_profile_photo()[0])).resize((400, 600))
    images_by_flag = {
        "dark": photo.point(lambda value: value // 8),
        "blurred": photo.filter(ImageFilter.GaussianBlur(4)),
        "not_a_leaf": profile_photo.crop((0, 250, 400, 550)),  # below the grass
    }

    for flag, image in images_by_flag.items():
        assert flag in leaf_model.predict([encode(encode_image(image))], CLASSES)[0]["flags"]


@pytest.mark.parametrize("radius", [8, 16, 32])
def test_heavily_blurred_photo_is_flagged(leaf_model, encode, radius):
    photo = generate_leaf_photo("iron", 200).filter(ImageFilter.GaussianBlur(radius))

    (prediction,) = leaf_model.predict([encode(encode_image(photo))], CLASSES)

    assert "blurred" in prediction["flags"]


def test_small_leaf_is_cropped(leaf_model, encode):
    photo = make_leaf_scene(generate_leaf_photo("potassium", 200), (1600, 1200), (1100, 200))

    (prediction,) = leaf_model.predict([encode(encode_image(photo))], CLASSES)

    assert prediction["box"] == pytest.approx([1100 / 1600, 200 / 1200, 1420 / 1600, 440 / 1200], abs=0.06)
    assert prediction["top"][0]["label"] == "potassium"


def test_saliency_is_highest_on_the_symptom(leaf_model, encode):
    photo = generate_leaf_photo("potassium", 200)

    (prediction,) = leaf_model.predict([encode(encode_image(photo))], CLASSES)

    saliency = np.array([list(map(int, row)) for row in prediction["heat"]])
    is_scorched = np.asarray(photo.resize(saliency.shape[::-1]))[..., 0] > 110
    assert saliency[is_scorched].mean() > 2 * saliency[~is_scorched].mean()


def test_large_dataset_is_validated_on_some_folds(monkeypatch):
    monkeypatch.setattr(head, "VALIDATED_EXAMPLE_COUNT", 120)
    monkeypatch.setattr(head, "MAX_LANDMARKS", 60)
    examples = make_random_examples(3, 300, 8, seed=0)
    examples = [
        replace(item, label={"label": "not_a_leaf"}) if item.label["label"] == "2" else item for item in examples
    ]

    _, evaluation = LeafModel.fit(examples)

    assert 20 < len(evaluation.indices) < 120
    assert evaluation.groups.tolist() == evaluation.indices.tolist()
    assert evaluation.losses.mean() < 0.05


def test_phone_copy_gives_the_servers_prediction(leaf_model, encoder, encode):
    leaf = encode_image(generate_leaf_photo("zinc", 100))
    dark_leaf = encode_image(generate_leaf_photo("iron", 100, (120, 700)).point(lambda value: value // 8))
    scene = encode_image(
        make_leaf_scene(generate_leaf_photo("potassium", 100, (400, 300)), (1200, 900), (700, 100)), "PNG"
    )

    classify_on_phone = load_phone_copy(leaf_model, encoder)

    for photos in ([leaf], [dark_leaf], [scene], [dark_leaf, leaf, scene]):
        (prediction,) = leaf_model.predict([encode(*photos)], CLASSES)
        probabilities, flags = classify_on_phone(*photos)
        for entry in prediction["top"]:
            assert probabilities[entry["label"]] == pytest.approx(entry["probability"], abs=0.01)
        assert flags == prediction["flags"]


def test_large_recipe_stores_its_backbone_and_has_no_phone_copy(all_examples, encoder):
    examples = all_examples[: 2 * EXAMPLES_PER_CLASS : 2]
    config = TrainingConfig("large", weights_directory=settings.BACKBONE_WEIGHTS, backbone=MOBILENET)
    large_model, _ = LeafModel.fit(examples, config)

    loaded_model = LeafModel.load(large_model.save())
    (prediction,) = loaded_model.predict([all_examples[1].features], CLASSES)
    successor, _ = LeafModel.fit(examples, TrainingConfig(load_current_model=lambda: loaded_model))

    assert len(loaded_model.head.weights) > TEXTURE_WIDTH
    assert prediction["top"][0]["label"] == "healthy"
    assert "heat" in prediction
    assert PARAMETERS_FILE not in export_portable_files(loaded_model, encoder)
    assert export_phone_copy(loaded_model, encoder) is None
    assert successor.runs_on_phone


class TestFineTunedLeafModel(ModelContract):
    model_class = LeafModel
    label_type = LeafLabel
    prediction_type = LeafPrediction
    metrics_type = ClassificationMetrics

    @pytest.fixture(scope="class")
    @classmethod
    def examples(cls, all_examples):
        """Half of the examples of the first three classes."""
        return all_examples[: 3 * EXAMPLES_PER_CLASS : 2]

    @pytest.fixture(scope="class")
    @classmethod
    def fit_result(cls, examples, backbone_size):
        config = TrainingConfig("paper", seconds=0.1, weights_directory=settings.BACKBONE_WEIGHTS, backbone=MOBILENET)
        return LeafModel.fit(examples, config)

    def test_prediction_has_saliency_map(self, predictions):
        assert "heat" in predictions[0]

    def test_network_is_validated_on_examples_it_has_not_trained_on(self, fit_result, examples):
        model, evaluation = fit_result

        assert len(evaluation.losses) + len(model.network.train_fingerprints) == len(examples)

    def test_portable_graph_contains_the_network(self, fit_result, encoder, encode):
        model = replace(fit_result[0], blend_weights=(0.1, 1))
        photo = encode_image(generate_leaf_photo("nitrogen", 100, (224, 288)), "PNG")
        features = encode(photo) | {"photo 0": np.frombuffer(photo, np.uint8)}  # lossless, like the graph's crop
        (prediction,) = model.predict([features], CLASSES)

        outputs = run_portable_files(export_portable_files(model, encoder), np.asarray(Image.open(io.BytesIO(photo))))

        expected = {entry["label"]: entry["probability"] for entry in prediction["top"]}
        assert dict(zip(model.classes, outputs.probabilities[0], strict=True)) == pytest.approx(expected, abs=0.002)
        assert load_phone_copy(model, encoder)(photo, photo)[0] == pytest.approx(expected, abs=0.002)

    @pytest.mark.parametrize("runs_on_phone", [True, False])
    def test_quick_recipe_reuses_a_network_that_runs_on_a_phone(
        self, saved_files, all_examples, monkeypatch, runs_on_phone
    ):
        if not runs_on_phone:
            monkeypatch.setattr(fine_tuned, "MAX_PHONE_WEIGHT_COUNT", 1_000_000)
        current_model = LeafModel.load(saved_files)
        # Only this mock of the network can predict the labels, which are unrelated to the photos.
        vars(current_model.network)["predict"] = lambda batch: (
            np.log([features["one_hot_target"] + 0.01 for features in batch]),
            None,
        )
        unlearnable = []
        for example in all_examples:
            label = CLASSES[example.group % 3]
            features = example.features | {"one_hot_target": np.eye(3)[current_model.classes.index(label)]}
            unlearnable.append(Example(features, {"label": label}, example.group))

        model, evaluation = LeafModel.fit(unlearnable, TrainingConfig(load_current_model=lambda: current_model))

        if runs_on_phone:
            assert model.network is current_model.network
            assert evaluation.losses.sum() == 0
            assert 0 < len(evaluation.losses) <= len(all_examples) - len(model.network.train_fingerprints)
        else:
            assert model.network is None
