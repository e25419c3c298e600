"""Training and inference of SpectrumModel, on synthetic spectra."""

import numpy as np
import pytest

from ml.contract import Example, NotEnoughDataError, TrainingConfig
from ml.spectra import grid, kernels
from ml.spectra.encoder import SpectrumEncoder
from ml.spectra.model import SpectrumModel
from ml.spectra.preprocessing.replicates import merge_replicates
from ml.spectra.regression import base_learners
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil, scan_litter
from ml.spectra.transfer import network
from ml.types.labels import SpectrumLabel
from ml.types.metrics import SpectrumMetrics
from ml.types.predictions import SpectrumPrediction
from tests.ml.contract import EncoderContract, ModelContract
from tests.support.spectra import make_scan_csv

FULL_RANGE_NM = (0, 9999)
NIRONE_RANGE_NM = (1750, 2150)
TEST_SOILS = [SyntheticSoil.from_seed(seed) for seed in range(1000, 1150)]
TEST_CLAY = np.array([soil.properties["clay"] for soil in TEST_SOILS])


def make_features(reflectance, range_nm=FULL_RANGE_NM, **context):
    is_in_range = (range_nm[0] <= HANDHELD_NM) & (range_nm[1] >= HANDHELD_NM)
    spectrum = grid.resample_spectrum(HANDHELD_NM[is_in_range], reflectance[is_in_range])
    return merge_replicates(spectrum[None]) | {key: np.array([value]) for key, value in context.items()}


def make_example(soil, reflectance, codes=("clay", "silt", "sand"), lab_bias=0, is_library=False, **context):
    properties = {code: {"value": soil.properties[code] + lab_bias, "unit": "%"} for code in codes}
    features = make_features(reflectance, sample=soil.seed, **context)
    return Example(features, {"properties": properties, "is_library": is_library}, soil.seed)


def make_clay_examples(seeds, **options):
    return [make_example(soil, soil.scan_dried(), ["clay"], **options) for soil in map(SyntheticSoil.from_seed, seeds)]


def make_litter_examples():
    return [Example(make_features(scan_litter(seed)), {"label": "not_soil"}, 500 + seed) for seed in range(20)]


def evaluate_clay(model, features=None):
    """Return each test soil's error, and whether its interval contains the true value. Scans default to dried."""
    if features is None:
        features = [make_features(soil.scan_dried()) for soil in TEST_SOILS]
    estimates = [prediction["properties"]["clay"] for prediction in model.predict(features, [])]
    values, low, high = np.array([[estimate["value"], estimate["low"], estimate["high"]] for estimate in estimates]).T
    return values - TEST_CLAY, (low <= TEST_CLAY) & (high >= TEST_CLAY)


@pytest.fixture(scope="module")
def encoder():
    return SpectrumEncoder()


@pytest.fixture(scope="module")
def file_contents():
    return [make_scan_csv(soil.scan_dried()) for soil in TEST_SOILS[:2]]


@pytest.fixture(scope="module")
def examples():
    soils = [SyntheticSoil.from_seed(seed) for seed in range(80)]
    examples = [make_example(soil, soil.scan_dried()) for soil in soils]
    examples += [make_example(soil, soil.scan_moist(), is_field=True) for soil in soils[:40]]
    return examples + make_litter_examples()


@pytest.fixture(scope="module")
def fit_result(examples):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "STEP_COUNT", 10)  # for 14 fits; test_cnn_beats_mean_dried_spectrum runs all steps
        return SpectrumModel.fit(examples, TrainingConfig(spans_nm=[NIRONE_RANGE_NM]))


@pytest.fixture(scope="module")
def model(fit_result):
    return SpectrumModel.load(fit_result[0].save())


class TestSpectrumEncoder(EncoderContract):
    proposal_type = SpectrumPrediction


class TestSpectrumModel(ModelContract):
    model_class = SpectrumModel
    label_type = SpectrumLabel
    prediction_type = SpectrumPrediction
    metrics_type = SpectrumMetrics
    sample_size = 10


@pytest.mark.parametrize(
    ("scan_soil", "range_nm"),
    [
        (SyntheticSoil.scan_dried, FULL_RANGE_NM),
        (SyntheticSoil.scan_dried, NIRONE_RANGE_NM),
        (SyntheticSoil.scan_moist, FULL_RANGE_NM),
    ],
)
def test_estimates_are_accurate_and_intervals_cover(model, scan_soil, range_nm):
    errors, is_covered = evaluate_clay(model, [make_features(scan_soil(soil), range_nm) for soil in TEST_SOILS])

    assert np.sqrt(np.mean(errors**2)) < 0.5 * TEST_CLAY.std()
    assert is_covered.mean() > 0.8


def test_moist_scan_is_classified_as_field_and_corrected(model):
    (prediction,) = model.predict([make_features(TEST_SOILS[0].scan_moist())], [])

    curves = prediction["curves"]
    dried = TEST_SOILS[0].scan_dried(np.array(curves["wavelength_nm"]))
    assert prediction["stages"]["state"] == "field"
    assert np.abs(curves["corrected"] - dried).mean() < np.abs(curves["raw"] - dried).mean() / 2


def test_predicted_texture_sums_to_100(model):
    (prediction,) = model.predict([make_features(TEST_SOILS[0].scan_moist())], [])

    assert sum(estimate["value"] for estimate in prediction["properties"].values()) == pytest.approx(100, abs=0.01)


def test_property_without_training_data_is_listed_as_not_learned(model):
    (prediction,) = model.predict([make_features(TEST_SOILS[0].scan_moist())], ["clay", "caco3"])

    assert prediction["not_learned"] == ["caco3"]


def test_metrics_cover_each_state_and_transfer_method(fit_result):
    _, evaluation = fit_result

    assert {row["scans"] for row in evaluation.metrics["properties"]} == {"dried", "dried, paired", "field"}
    assert [method for method, _ in evaluation.metrics["transfers"][0]["rivals"]] == ["EPO", "linear", "kernel", "CNN"]


def test_out_of_fold_loss_beats_baseline(fit_result):
    _, evaluation = fit_result

    assert evaluation.losses.mean() < evaluation.baseline_losses.mean()


def test_litter_is_rejected_by_soil_classifier(model):
    (prediction,) = model.predict([make_features(scan_litter(99))], [])

    assert prediction["properties"] == {}
    assert prediction["stages"]["gate"] == {"is_soil": False, "cause": "not_soil", "by": "model"}


def test_scan_without_calibrated_range_is_flagged(model):
    (prediction,) = model.predict([make_features(TEST_SOILS[0].scan_dried(), (1350, 1700))], [])

    assert prediction["properties"] == {}
    assert prediction["flags"][-1] == "outside_range"


def test_out_of_distribution_scan_is_flagged_with_zero_confidence(model):
    distorted = TEST_SOILS[0].scan_dried() * (1 + 0.05 * np.sin(HANDHELD_NM / 15))

    (prediction,) = model.predict([make_features(distorted, curator_says_soil=True)], [])

    assert "unfamiliar" in prediction["flags"]
    assert prediction["confidence"] == 0


def test_dried_library_accepts_moist_scans_with_wide_intervals():
    model, _ = SpectrumModel.fit(make_clay_examples(range(40)) + make_litter_examples())
    features = [make_features(soil.scan_moist(), is_field=True) for soil in TEST_SOILS]

    _, is_covered = evaluate_clay(model, features)

    assert is_covered.mean() > 0.8
    assert all("not_corrected" in prediction["flags"] for prediction in model.predict(features, []))


def test_spiking_removes_library_bias():
    library = make_clay_examples(range(100), lab_bias=10, is_library=True)
    results = []
    for first_seed in (100, 200, 300, 400):
        model, _ = SpectrumModel.fit(library + make_clay_examples(range(first_seed, first_seed + 20)))
        results.append(evaluate_clay(model))

    bias, coverage = np.mean(results, axis=(0, 2))
    assert abs(bias) < 2
    assert coverage > 0.8  # on average: 20 samples calibrate an interval only approximately


def test_curator_override_applies_only_to_similar_scans():
    white_sand = 0.95 + 0.01 * np.sin(HANDHELD_NM / 100)
    override = Example(make_features(white_sand, curator_says_soil=True), {"label": "soil"}, 99)
    model, _ = SpectrumModel.fit([*make_clay_examples(range(12)), override])

    similar, brighter = model.predict([make_features(white_sand * 1.005), make_features(white_sand * 1.05)], [])

    assert similar["stages"]["gate"] == {"is_soil": True, "cause": None, "by": "precedent"}
    assert brighter["stages"]["gate"]["cause"] == "white_reference"


@pytest.mark.parametrize(("recipe", "has_single_method"), [("paper", True), ("full", False)])
def test_recipes_with_paper_learners_are_accurate(recipe, has_single_method, monkeypatch):
    monkeypatch.setattr(base_learners, "PAPER_CHAINS", ["A+SG1"])
    monkeypatch.setattr(base_learners, "FOREST_TREE_COUNT", 10)
    model, evaluation = SpectrumModel.fit(make_clay_examples(range(50)), TrainingConfig(recipe))

    errors, _ = evaluate_clay(SpectrumModel.load(model.save()))

    assert np.abs(errors).mean() < 4
    assert (len(evaluation.metrics["properties"][0]["methods"]) == 1) == has_single_method


def test_too_few_groups_raise():
    with pytest.raises(NotEnoughDataError, match="10 unrelated"):
        SpectrumModel.fit(make_clay_examples(range(9)))


def test_large_library_is_sharded(monkeypatch):
    monkeypatch.setattr(kernels, "MAX_SHARD_SIZE", 40)
    model, _ = SpectrumModel.fit(make_clay_examples(range(150)))

    errors, _ = evaluate_clay(model)

    assert model.calibrations[0].property_models["clay"].gaussian_processes[0].shard_indices.max() == 3
    assert np.abs(errors).mean() < 3
