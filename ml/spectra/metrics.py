"""The metrics of each stage on each range, and each scan's loss for the comparison of two models."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ml.contract import Evaluation
from ml.evaluation.conformal import COVERAGE
from ml.evaluation.statistics import build_metric, compute_bootstrap_interval, compute_proportion_interval
from ml.spectra import grid, ranges
from ml.spectra.batch import UNKNOWN
from ml.spectra.calibration import Calibration, CalibrationOutput, get_property_values
from ml.spectra.screening.classifier import SoilClassifier
from ml.spectra.training_set import TrainingSet
from ml.types.metrics import (
    CountedMetric,
    Metric,
    PropertyMetrics,
    RegressionMetrics,
    ScreeningMetrics,
    SpectrumMetrics,
    TransferMetrics,
)

MAX_PLOTTED_POINTS = 400
MIN_SUBSET_SIZE = 3
BOOTSTRAP_COUNT = 200
TRANSFER_ERROR_SCALE = 0.1  # an error in reflectance that counts as much as a property's mean absolute deviation

# Each stage with its output: for `find_soil_rows(bands)`, and the rejections for `find_screening_rows(bands)`.
CalibrationResults = Sequence[tuple[Calibration, CalibrationOutput]]
ScreeningResults = Sequence[tuple[SoilClassifier, np.ndarray]]


def evaluate_stages(
    dataset: TrainingSet, calibration_results: CalibrationResults, screening_results: ScreeningResults
) -> Evaluation[SpectrumMetrics]:
    """Return the metrics, and each scan's loss summed over the stages to which inference would route it.

    The scales of the losses depend only on `dataset`, and a missing prediction costs as much as a trivial one. Any two
    models can therefore be compared.
    """
    metrics: SpectrumMetrics = {
        "examples": len(dataset.groups),
        "groups": len(set(dataset.groups)),
        "properties": [],
        "transfers": [],
        "gates": [_evaluate_screening(dataset, *result) for result in screening_results],
    }
    for calibration, output in calibration_results:
        metrics["properties"] += _evaluate_properties(dataset, calibration, output)
        if transfer_metrics := _evaluate_transfer(dataset, calibration, output):
            metrics["transfers"].append(transfer_metrics)

    masks = [calibration.bands for calibration, _ in calibration_results]
    range_indices = ranges.find_widest_ranges(dataset.batch.spectra, masks)
    losses, baseline_losses = (
        _compute_property_losses(dataset, calibration_results, range_indices)
        + _compute_transfer_losses(dataset, calibration_results, range_indices)
        + _compute_screening_losses(dataset, screening_results)
    )
    return Evaluation(metrics, losses, baseline_losses, dataset.groups)


def evaluate_regression(
    targets: np.ndarray, estimates: np.ndarray, baseline: float, groups: np.ndarray
) -> RegressionMetrics:
    """Score `estimates` `(scans, 3)`: value, low and high. The trivial predictor always predicts `baseline`."""
    values, low, high = estimates.T
    interquartile_range = np.subtract(*np.quantile(targets, [0.75, 0.25]))
    unit_weights = np.ones(len(targets))

    def compute_rmse(predictions: np.ndarray, weights: np.ndarray) -> float:
        return float(np.sqrt(np.average((predictions - targets) ** 2, weights=weights))) + 1e-12

    def compute_r2(predictions: np.ndarray, weights: np.ndarray) -> float:
        target_std = compute_rmse(np.average(targets, weights=weights), weights)
        return max(-99, 1 - (compute_rmse(predictions, weights) / target_std) ** 2)

    def compute_rpiq(predictions: np.ndarray, weights: np.ndarray) -> float:
        return interquartile_range / compute_rmse(predictions, weights)

    def compute_bias(predictions: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(predictions - targets, weights=weights))

    def bootstrap_metric(compute_score: Callable[[np.ndarray, np.ndarray], float]) -> Metric:
        interval = compute_bootstrap_interval(partial(compute_score, values), groups, BOOTSTRAP_COUNT)
        baseline_score = compute_score(np.full(len(targets), baseline), unit_weights)
        return build_metric(compute_score(values, unit_weights), interval, baseline_score)

    is_covered = (low <= targets) & (targets <= high)
    return {
        "r2": bootstrap_metric(compute_r2),
        "rmse": bootstrap_metric(compute_rmse),
        "rpiq": bootstrap_metric(compute_rpiq),
        "bias": bootstrap_metric(compute_bias),
        "coverage": build_metric(is_covered.mean(), compute_proportion_interval(is_covered, groups), COVERAGE),
    }


def _evaluate_properties(
    dataset: TrainingSet, calibration: Calibration, output: CalibrationOutput
) -> Iterator[PropertyMetrics]:
    if not calibration.regressor:
        return
    rows = dataset.find_soil_rows(calibration.bands)
    lab_results = [dataset.lab_results[row] for row in rows]
    samples = dataset.batch.get_context("sample")[rows]
    for code, model in calibration.regressor.properties.items():
        targets = get_property_values(lab_results, code)
        estimates = output.estimates[code]
        is_scored = np.isfinite(targets) & np.isfinite(estimates[:, 0])
        for state, subset_name, mask in _list_subsets(is_scored, output.is_field, samples, dataset.is_local[rows]):
            example_count = int(mask.sum())
            if example_count < MIN_SUBSET_SIZE:
                continue
            points = np.column_stack([targets[mask], estimates[mask, 0]])[:: 1 + example_count // MAX_PLOTTED_POINTS]
            yield {
                "range_nm": grid.get_range_nm(calibration.bands),
                "property": code,
                "unit": model.unit,
                "scans": subset_name,
                "examples": example_count,
                **evaluate_regression(targets[mask], estimates[mask], model.training_mean, dataset.groups[rows[mask]]),
                "methods": calibration.regressor.get_method_weights(code, state)[:3],
                "points": points.round(3).tolist(),
            }


def _list_subsets(
    is_scored: np.ndarray, is_field: np.ndarray, samples: np.ndarray, is_local: np.ndarray
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield `(state, name, mask)` for each state, then for its paired and its local scans if those are not all."""
    state_masks = {"dried": is_scored & ~is_field, "field": is_scored & is_field}
    paired_samples = np.intersect1d(samples[state_masks["dried"]], samples[state_masks["field"]])
    filters = {"paired": np.isin(samples, paired_samples) & (samples != UNKNOWN), "own samples": is_local}
    for state, state_mask in state_masks.items():
        yield state, state, state_mask
    for state, state_mask in state_masks.items():
        for filter_name, filter_mask in filters.items():
            if (state_mask & ~filter_mask).any():
                yield state, f"{state}, {filter_name}", state_mask & filter_mask


def _compute_transfer_errors(
    dataset: TrainingSet, calibration: Calibration, output: CalibrationOutput
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the paired field scans, and their mean absolute errors `(3, rows)`.

    The errors are those of the corrected spectrum, of the baseline and of the uncorrected spectrum.
    """
    rows = dataset.find_soil_rows(calibration.bands)
    scans = dataset.get_soil_scans(rows, calibration.bands)
    paired_rows, dried = scans.find_pairs()
    uncorrected = scans.spectra[paired_rows]
    baseline = calibration.transfer.mean_dried if calibration.transfer else uncorrected
    predictions = (output.corrected_spectra[paired_rows], baseline, uncorrected)
    return rows[paired_rows], np.array([np.abs(spectra - dried).mean(axis=1) for spectra in predictions])


def _evaluate_transfer(
    dataset: TrainingSet, calibration: Calibration, output: CalibrationOutput
) -> TransferMetrics | None:
    if not calibration.transfer:
        return None
    rows, errors = _compute_transfer_errors(dataset, calibration, output)
    if not len(rows):
        return None
    corrected_errors, baseline_errors, uncorrected_errors = 100 * errors
    interval = compute_bootstrap_interval(
        lambda weights: np.average(corrected_errors, weights=weights), dataset.groups[rows]
    )
    return {
        "range_nm": grid.get_range_nm(calibration.bands),
        "method": calibration.transfer.method,
        "examples": len(rows),
        "error": build_metric(corrected_errors.mean(), interval, baseline_errors.mean()),
        "uncorrected": round(float(uncorrected_errors.mean()), 3),
        "rivals": [(method, round(100 * error, 2)) for method, error in calibration.transfer.errors.items()],
    }


def _find_screening_errors(
    dataset: TrainingSet, classifier: SoilClassifier, is_rejected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the classifier's rows, and which of them the rules and the classifier together get wrong."""
    rows = dataset.find_screening_rows(classifier.bands)
    is_rejected_by_rule = dataset.is_non_soil[rows] & (dataset.batch.rejection_reasons[rows] != "")
    return rows, (is_rejected | is_rejected_by_rule) == dataset.is_soil[rows]


def _evaluate_screening(dataset: TrainingSet, classifier: SoilClassifier, is_rejected: np.ndarray) -> ScreeningMetrics:
    """The baseline accepts every scan."""
    rows, is_error = _find_screening_errors(dataset, classifier, is_rejected)
    is_soil = dataset.is_soil[rows]
    is_field_soil = is_soil & (dataset.batch.get_context("is_field")[rows] == 1)

    def compute_recall(mask: np.ndarray, baseline: float) -> CountedMetric:
        interval = compute_proportion_interval(~is_error[mask], dataset.groups[rows[mask]])
        return {**build_metric(1 - is_error[mask].mean(), interval, baseline), "examples": int(mask.sum())}

    metrics: ScreeningMetrics = {"range_nm": grid.get_range_nm(classifier.bands), "is_wary": classifier.is_conservative}
    if is_soil.any():
        metrics["soils_kept"] = compute_recall(is_soil, baseline=1)
    if is_field_soil.any():
        metrics["field_soils_kept"] = compute_recall(is_field_soil, baseline=1)
    if not is_soil.all():
        metrics["others_rejected"] = compute_recall(~is_soil, baseline=0)
    return metrics


# The functions below return `(2, scans)`: the losses of the model, then those of the baseline.
# `range_indices` holds the index of each scan's calibration, or -1.


def _compute_property_losses(
    dataset: TrainingSet, results: CalibrationResults, range_indices: np.ndarray
) -> np.ndarray:
    """Sum the absolute errors, each divided by the property's mean absolute deviation."""
    losses = np.zeros((2, len(dataset.groups)))
    for code in sorted({code for lab_results in dataset.lab_results for code in lab_results}):
        targets = np.where(dataset.is_soil, get_property_values(dataset.lab_results, code), np.nan)
        if np.isnan(targets).all():
            continue
        mean = np.nanmean(targets)
        predictions = np.full(losses.shape, mean)
        for index, (calibration, output) in enumerate(results):
            if code in output.estimates:
                rows = dataset.find_soil_rows(calibration.bands)
                values = output.estimates[code][:, 0]
                is_predicted = (range_indices[rows] == index) & np.isfinite(values)
                predictions[0, rows[is_predicted]] = values[is_predicted]
                predictions[1, rows[is_predicted]] = calibration.property_models[code].training_mean
        scale = np.nanmean(np.abs(targets - mean)) or 1
        losses += np.nan_to_num(np.abs(predictions - targets) / scale)
    return losses


def _compute_transfer_losses(
    dataset: TrainingSet, results: CalibrationResults, range_indices: np.ndarray
) -> np.ndarray:
    """Divide the errors in reflectance by TRANSFER_ERROR_SCALE. A field scan without a measured error costs 2."""
    default_errors = np.where(dataset.batch.get_context("is_field") == 1, 2 * TRANSFER_ERROR_SCALE, 0)
    errors = np.tile(default_errors, (2, 1))
    for index, (calibration, output) in enumerate(results):
        rows, range_errors = _compute_transfer_errors(dataset, calibration, output)
        is_in_range = range_indices[rows] == index
        errors[:, rows[is_in_range]] = range_errors[:2, is_in_range]
    return errors / TRANSFER_ERROR_SCALE


def _compute_screening_losses(dataset: TrainingSet, results: ScreeningResults) -> np.ndarray:
    """A misclassified scan costs 1. Without a classifier, every scan is accepted."""
    losses = np.tile(dataset.is_non_soil, (2, 1))
    range_indices = ranges.find_widest_ranges(dataset.batch.spectra, [classifier.bands for classifier, _ in results])
    for index, (classifier, is_rejected) in enumerate(results):
        rows, is_error = _find_screening_errors(dataset, classifier, is_rejected)
        is_in_range = range_indices[rows] == index
        losses[0, rows[is_in_range]] = is_error[is_in_range]
    return losses
