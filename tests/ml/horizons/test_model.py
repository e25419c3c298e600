"""Proposals, descriptions, decoding, metrics and training of soil profiles, on synthetic photos."""

import io
from dataclasses import fields, replace

import numpy as np
import pytest
import torch
from django.conf import settings
from PIL import Image
from scipy import ndimage

from ml.contract import Example, NotEnoughDataError, TrainingConfig
from ml.horizons import training
from ml.horizons.augmentation import augment_batch
from ml.horizons.colours import convert_munsell_to_rgb, find_nearest_chip
from ml.horizons.description import build_prediction
from ml.horizons.encoder import ProfileEncoder
from ml.horizons.layout import GRID_SIZE, IGNORED, HorizonLayout
from ml.horizons.losses import compute_cross_entropy_dice_loss, compute_unified_focal_loss
from ml.horizons.metrics import evaluate_layouts
from ml.horizons.model import ProfileModel
from ml.horizons.networks import HeadEnsemble, PaperUnetPlusPlus
from ml.horizons.priors import STORED_PRIORS, Priors
from ml.horizons.recipes import RECIPES
from ml.networks.devices import MicroBatcher
from ml.types.labels import ProfileLabel
from ml.types.metrics import ProfileMetrics
from ml.types.predictions import ProfilePrediction
from tests.ml.contract import EncoderContract, ModelContract
from tests.support.photos import encode_image
from tests.support.profiles import make_profile_photo

COLUMN_FRACTIONS = np.linspace(0, 1, GRID_SIZE)


def encode_photo(encoder, content):
    return encoder.encode([[io.BytesIO(content)]])[0]


def make_two_horizon_layout(boundary_rows):
    return HorizonLayout.from_boundaries(
        ["A", "B"], np.array([np.full(GRID_SIZE, rows) for rows in (0, boundary_rows, GRID_SIZE)])
    )


@pytest.fixture(scope="module")
def encoder():
    return ProfileEncoder(settings.BACKBONE_CACHE, settings.BACKBONE_WEIGHTS)


@pytest.fixture(scope="module")
def file_contents():
    return [make_profile_photo(seed)[0] for seed in range(2)]


@pytest.fixture(scope="module")
def examples(encoder):
    examples = []
    for seed in range(7):
        photo, layout = make_profile_photo(seed)
        examples.append(Example(encode_photo(encoder, photo), layout.to_json(), group=seed))
    return examples


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_proposal_finds_boundaries_and_excludes_plants_and_tape(encoder, examples, seed):
    _, expected = make_profile_photo(seed)

    proposed = HorizonLayout.from_json(encoder.propose_prediction(examples[seed].features))

    assert np.abs(proposed.levels[:, None] - expected.levels[1:]).min(axis=0).max() < 0.03
    assert np.mean((proposed.mask > 0) == (expected.mask > 0)) > 0.85


@pytest.mark.parametrize("colour", ["black", "white", "green", "skyblue"])
def test_blank_image_is_flagged(encoder, colour):
    features = encode_photo(encoder, encode_image(Image.new("RGB", (3, 2), colour)))

    assert "not_a_pit" in encoder.propose_prediction(features)["flags"]


@pytest.mark.parametrize("notation", ["10YR 3/2", "7.5YR 5/6", "2.5YR 4/8", "5Y 6/1", "5GY 5/1"])
def test_munsell_chip_round_trips_through_rgb(notation):
    assert find_nearest_chip(convert_munsell_to_rgb(notation)) == notation


def test_munsell_conversion_matches_reference_colour():
    assert convert_munsell_to_rgb("10YR 5/6") == pytest.approx((154, 114, 59), abs=6)


@pytest.mark.parametrize(
    ("relief", "expected_shape"),
    [
        (30 * COLUMN_FRACTIONS, "smooth"),
        (8 * np.sin(12 * COLUMN_FRACTIONS), "wavy"),
        (20 * np.sin(50 * COLUMN_FRACTIONS), "irregular"),
    ],
)
@pytest.mark.parametrize("transition_height", [0.02, 0.06, 0.2])
def test_description_recovers_boundary_and_colours(examples, relief, expected_shape, transition_height):
    layout = make_two_horizon_layout(110 + relief)
    offsets = np.arange(GRID_SIZE)[:, None] + 0.5 - layout.boundaries[1]
    alpha = np.clip(offsets / (transition_height * GRID_SIZE) + 0.5, 0, 1)[..., None]
    pixels = np.uint8((1 - alpha) * convert_munsell_to_rgb("10YR 3/2") + alpha * convert_munsell_to_rgb("7.5YR 5/6"))

    upper, lower = build_prediction(layout, [1, 1], examples[0].features | {"pixels": pixels})["horizons"]

    assert upper["boundary"] == {"shape": expected_shape, "transition": pytest.approx(transition_height, rel=0.2)}
    assert upper["munsell"]["colour"] == "10YR 3/2"
    assert lower["munsell"]["colour"] == "7.5YR 5/6"


def test_decoding_keeps_waves_and_buried_soil_and_removes_patches():
    waves = np.outer([0, 1, 1, 1, 0], 6 * np.sin(9 * COLUMN_FRACTIONS))
    expected = HorizonLayout.from_boundaries(list("ABAB"), np.array([20, 70, 140, 180, 256])[:, None] + waves)
    logits = 4 * np.eye(3)[expected.to_class_map(["A", "B"])].transpose(2, 0, 1)
    logits[1, 95:115, 60:120] += 8
    logits += np.random.default_rng(0).normal(0, 1, logits.shape)
    priors = Priors(np.ones((2, 2)), row_modes=None, temperature=np.ones(1), mean_embedding=None, min_similarity=None)

    decoded, probabilities = ProfileModel(["A", "B"], "quick", b"", priors).decode_logits(logits)

    assert list(decoded.labels) == list("ABAB")
    assert [ndimage.label(decoded.mask == number)[1] for number in range(1, 5)] == [1] * 4
    assert np.abs(decoded.boundaries - expected.boundaries).mean() < 1
    assert min(probabilities) > 0.8


def test_metrics_match_manual_calculation():
    labels = [make_two_horizon_layout(64)] * 2
    predictions = [make_two_horizon_layout(128)] * 2

    metrics = evaluate_layouts(predictions, labels, labels, groups=np.arange(2)).metrics

    expected = {"mean_iou": (1 / 2 + 2 / 3) / 2, "pixel_accuracy": 0.75, "boundary_error": 0.25}
    assert {name: metric["value"] for name, metric in metrics["overall"].items()} == pytest.approx(expected, abs=1e-4)
    assert [row["pixel_accuracy"]["value"] for row in metrics["classes"][1:]] == pytest.approx([1, 2 / 3], abs=1e-4)


@pytest.mark.parametrize("compute_loss", [compute_cross_entropy_dice_loss, compute_unified_focal_loss])
def test_loss_penalises_errors_except_at_ignored_pixels(compute_loss):
    targets = torch.tensor([[[0, 1], [2, IGNORED]]])
    correct_logits = 9 * torch.eye(3)[targets % 3].movedim(-1, 1)
    changed_logits = correct_logits.clone()
    changed_logits[..., 1, 1] = torch.tensor([0.0, 5, 1])

    loss = compute_loss(correct_logits, targets)

    assert compute_loss(changed_logits, targets) == loss
    assert compute_loss(correct_logits.flip(1), targets) > 3 * loss


def test_augmentation_transforms_photo_and_mask_together():
    _, layout = make_profile_photo(1)
    targets = torch.tensor(layout.mask)[None].repeat(4, 1, 1)
    pixels = (targets > 0)[..., None].repeat(1, 1, 1, 3) * 200

    augmented_pixels, augmented_targets = augment_batch(pixels, targets, strong=True)

    assert ((augmented_pixels[..., 0] > 100) == (augmented_targets > 0)).float().mean() > 0.99
    assert (augmented_targets != targets[..., : augmented_targets.shape[2]]).any()


class TestProfileEncoder(EncoderContract):
    proposal_type = ProfilePrediction


class TestProfileModel(ModelContract):
    model_class = ProfileModel
    label_type = ProfileLabel
    prediction_type = ProfilePrediction
    metrics_type = ProfileMetrics
    sample_size = 1

    @pytest.fixture(scope="class", params=["full", "paper"])
    @classmethod
    def fit_result(cls, request, examples, backbone_size):
        config = TrainingConfig(request.param, seconds=0.1, weights_directory=settings.BACKBONE_WEIGHTS)
        return ProfileModel.fit(examples, config)

    def test_recipe_is_validated_on_holdout_set(self, fit_result):
        _, evaluation = fit_result

        assert evaluation.metrics["examples"] == 2

    def test_learned_class_is_not_listed_as_unlearned(self, fit_result, features):
        model, _ = fit_result

        assert model.predict(features, ["A", "R"])[0]["not_learned"] == ["R"]


def test_stored_names_of_priors_are_complete_and_unchanged():
    stored_names = [STORED_PRIORS.stored_field_names[field.name] for field in fields(Priors)]

    assert stored_names == ["switch_costs", "commonest", "temperature", "usual_gist", "least_likeness"]


def test_unet_recovers_from_out_of_memory_error_in_decoder():
    network = PaperUnetPlusPlus(2, 1, settings.BACKBONE_WEIGHTS)
    pixels = torch.from_numpy(np.random.default_rng(0).integers(256, size=(2, 64, 64, 3), dtype=np.uint8))
    (expected,) = network.eval().requires_grad_(False)(pixels)

    def reject_batches(block, inputs):
        if len(inputs[0]) > 1:
            raise torch.OutOfMemoryError

    network.heads[0].decoder.blocks["x_0_4"].register_forward_pre_hook(reject_batches)

    actual = MicroBatcher().map(lambda micro_batch: network(pixels[micro_batch])[0], len(pixels))

    assert torch.allclose(torch.cat(actual), expected, atol=1e-3)


class ConstantNetwork(HeadEnsemble):
    """Predicts the same logits for every pixel. Initially they favour the first horizon class."""

    def __init__(self, class_count, head_count, weights_directory):
        super().__init__()
        self.encoder = torch.nn.Identity()
        self.heads = torch.nn.ModuleList([torch.nn.Conv2d(3, 1 + class_count, 1)])
        self.heads[0].bias.data = torch.tensor([0, 0.008, 0])
        torch.nn.init.zeros_(self.heads[0].weight).requires_grad_(False)
        self.heads[0].register_forward_pre_hook(lambda head, inputs: inputs[0][0])

    def encode_pixels(self, pixels):
        return [pixels.permute(0, 3, 1, 2)[:, :, ::4, ::4].float()]


def test_paper_recipe_keeps_best_epoch(monkeypatch):
    recipe = replace(RECIPES["paper"], create_network=ConstantNetwork, count_training_samples=lambda _: 40)
    monkeypatch.setitem(RECIPES, "paper", recipe)
    groups = np.arange(3)
    pixels = np.zeros((3, GRID_SIZE, GRID_SIZE, 3), np.uint8)
    (is_validation,) = training._make_validation_masks(groups, use_holdout=True)
    targets = np.ones(pixels.shape[:3], np.uint8)
    targets[~is_validation] = 2  # so each step makes the network worse on the validation examples

    network, logits_by_index = training.train_network(pixels, targets, groups, 2, TrainingConfig("paper"))

    assert network.heads[0].bias[2] > 0
    assert all((logits.argmax(axis=0) == 1).all() for logits in logits_by_index.values())


def test_too_few_groups_raise(examples):
    with pytest.raises(NotEnoughDataError, match="So far: 3 pits"):
        ProfileModel.fit(examples[:3])
