"""A campaign's spectrum model: soil classifiers and calibrations, each for one range of bands."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import safetensors.numpy
from threadpoolctl import threadpool_limits

from ml.contract import (
    Evaluation,
    Example,
    Features,
    NotEnoughDataError,
    ProgressCallback,
    TrainingConfig,
    read_model_card,
)
from ml.serialization import StoredClass, deserialize, serialize
from ml.spectra import grid, ranges
from ml.spectra.batch import UNKNOWN, SpectrumBatch
from ml.spectra.calibration import Calibration, CalibrationOutput, SoilScans
from ml.spectra.encoder import ENCODER_CLASSES, SpectrumEncoder
from ml.spectra.prediction import PredictionBuilder
from ml.spectra.preprocessing.transforms import convert_to_absorbance
from ml.spectra.regression.stacking import MIN_GROUP_COUNT
from ml.spectra.screening.classifier import MIN_GROUPS_PER_CLASS, SoilClassifier
from ml.spectra.stored_classes import STORED_COMPONENTS
from ml.spectra.training_set import TrainingSet
from ml.spectra.transfer.ensemble import MIN_PAIRED_GROUPS
from ml.types.labels import SpectrumLabel
from ml.types.metrics import SpectrumMetrics
from ml.types.predictions import SpectrumPrediction

FORMAT_VERSION = 1
COMMON_RANGE_NM = (1756, 2144)  # just inside the Nirone's range, so that its classifier serves nearly any instrument
OVERRIDE_DISTANCE_THRESHOLD = 0.01  # RMS absorbance: a scan this close to an override example gets its label
MAX_OVERRIDE_COUNT = 500
SCORING_BATCH_SIZE = 500

_NOT_ENOUGH_DATA_MESSAGE = (
    f"A model needs {MIN_GROUP_COUNT} unrelated training samples with a scan and a lab result for one property, or "
    f"{MIN_PAIRED_GROUPS} scanned both in the field and dried, or {MIN_GROUPS_PER_CLASS} soils and as many other "
    "things. Samples of one place count once."
)


@dataclass(frozen=True)
class SpectrumModel:
    """Implements `ml.contract.Model`. Each scan goes to the widest classifier and calibration whose bands it has."""

    soil_classifiers: list[SoilClassifier]
    calibrations: list[Calibration]
    override_spectra: np.ndarray  # the latest spectra that curators labelled as soil or not soil
    override_is_soil: np.ndarray
    encoder: str = SpectrumEncoder.name

    @classmethod
    def fit(
        cls, examples: Sequence[Example[SpectrumLabel]], config: TrainingConfig = TrainingConfig()
    ) -> tuple[Self, Evaluation[SpectrumMetrics]]:
        from ml.spectra.metrics import evaluate_stages  # imports scipy.stats, which inference does not need

        if not examples:
            raise NotEnoughDataError(_NOT_ENOUGH_DATA_MESSAGE)
        dataset = TrainingSet.from_examples(examples)
        spectra = dataset.batch.spectra
        requested_masks = [grid.make_band_mask(range_nm) for range_nm in config.spans_nm]
        requested_masks += [mask for mask, _ in ranges.count_band_masks(spectra[dataset.is_soil])]
        with threadpool_limits(1):  # the thread pools of NumPy and SciPy would contend for the cores
            calibration_results = list(_fit_calibrations(dataset, requested_masks, config))
            screening_results = list(
                _fit_classifiers(dataset, [grid.make_band_mask(COMMON_RANGE_NM), *requested_masks])
            )
        if not calibration_results and not screening_results:
            raise NotEnoughDataError(_NOT_ENOUGH_DATA_MESSAGE)

        curator_labels = dataset.batch.get_context("curator_says_soil")
        override_rows = np.flatnonzero(curator_labels != UNKNOWN)[-MAX_OVERRIDE_COUNT:]
        model = cls(
            soil_classifiers=[classifier for classifier, _ in screening_results],
            calibrations=[calibration for calibration, _ in calibration_results],
            override_spectra=spectra[override_rows],
            override_is_soil=curator_labels[override_rows] == 1,
        )
        return model, evaluate_stages(dataset, calibration_results, screening_results)

    def predict(self, features: Sequence[Features], vocabulary: Sequence[str]) -> list[SpectrumPrediction]:
        batch = SpectrumBatch.from_features(features)
        builders = [PredictionBuilder(batch, row) for row in range(len(batch))]
        self._screen_scans(
            [builder for builder in builders if builder.screened_by == "rules" and not builder.is_standard]
        )

        accepted = [builder for builder in builders if builder.is_accepted]
        states = batch.get_context("is_field")
        for calibration, routed_builders, spectra in _route_scans(accepted, self.calibrations):
            rows = [builder.row for builder in routed_builders]
            scans = SoilScans(spectra, states[rows], np.full(len(rows), UNKNOWN), is_local=np.ones(len(rows), bool))
            output = calibration.predict(scans)
            for index, builder in enumerate(routed_builders):
                _record_calibration_output(builder, calibration, output, index)
        for builder in accepted:
            if builder.model_range_nm is None and self.calibrations:
                builder.flags.append("outside_range")

        predictions = []
        for builder in builders:
            prediction = builder.build_prediction()
            expected_codes = vocabulary if builder.is_accepted else ()
            prediction["not_learned"] = [code for code in expected_codes if code not in builder.properties]
            predictions.append(prediction)
        return predictions

    def score(self, examples: Sequence[Example[SpectrumLabel]]) -> Evaluation[SpectrumMetrics]:
        from ml.spectra.metrics import evaluate_stages

        dataset = TrainingSet.from_examples(examples)
        calibration_results = []
        for calibration in self.calibrations:
            rows = dataset.find_soil_rows(calibration.bands)
            if len(rows):
                batches = np.array_split(rows, 1 + len(rows) // SCORING_BATCH_SIZE)
                outputs = [calibration.predict(dataset.get_soil_scans(batch, calibration.bands)) for batch in batches]
                calibration_results.append((calibration, CalibrationOutput.concatenate(outputs)))
        screening_results = []
        for classifier in self.soil_classifiers:
            rows = dataset.find_screening_rows(classifier.bands)
            if len(rows):
                result = classifier.predict(dataset.crop_spectra(rows, classifier.bands))
                screening_results.append((classifier, result.is_rejected))
        return evaluate_stages(dataset, calibration_results, screening_results)

    def save(self) -> dict[str, bytes]:
        document, arrays = serialize(self, STORED_CLASSES)
        card = {"format": FORMAT_VERSION, "encoder": self.encoder, "model": document}
        return {"model.json": json.dumps(card).encode(), "arrays.safetensors": safetensors.numpy.save(arrays)}

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        card = read_model_card(files, FORMAT_VERSION, *(encoder.name for encoder in ENCODER_CLASSES))
        model = deserialize(card["model"], safetensors.numpy.load(files["arrays.safetensors"]), STORED_CLASSES)
        return replace(model, encoder=card["encoder"])

    def _screen_scans(self, builders: Sequence[PredictionBuilder]) -> None:
        """Classify the scans that passed the rules. Then apply the override examples, which outrank both."""
        accepted = [builder for builder in builders if builder.is_accepted]
        for classifier, routed_builders, spectra in _route_scans(accepted, self.soil_classifiers):
            result = classifier.predict(spectra)
            for index, builder in enumerate(routed_builders):
                builder.set_screening_result("model", is_soil=not result.is_rejected[index])
                if result.is_below_threshold[index] and not result.is_rejected[index]:
                    builder.flags.append("may_not_be_soil")
        for builder in builders:
            is_soil = self._find_override(builder.spectrum)
            if is_soil is not None:
                builder.set_screening_result("precedent", is_soil=is_soil)
                builder.flags.clear()

    def _find_override(self, spectrum: np.ndarray) -> bool | None:
        """Return whether the nearest override example is soil, or None if none is close enough."""
        bands = np.isfinite(spectrum)
        rows = np.flatnonzero(grid.has_bands(self.override_spectra, bands))
        override_absorbance = convert_to_absorbance(grid.crop_spectra(self.override_spectra[rows], bands))
        differences = override_absorbance - convert_to_absorbance(spectrum[bands])
        distances = np.sqrt((differences**2).mean(axis=1))
        if not (distances < OVERRIDE_DISTANCE_THRESHOLD).any():
            return None
        return bool(self.override_is_soil[rows[distances.argmin()]])


STORED_CLASSES = (
    StoredClass(
        SpectrumModel,
        "ScanModel",
        soil_classifiers="gates",
        calibrations="calibrations",
        override_spectra="precedents",
        override_is_soil="precedent_is_soil",
        encoder="encoder",
    ),
    *STORED_COMPONENTS,
)


def _fit_calibrations(
    dataset: TrainingSet, requested_masks: Sequence[np.ndarray], config: TrainingConfig
) -> Iterator[tuple[Calibration, CalibrationOutput]]:
    """Yield each calibration with its out-of-fold output. The scans with lab results, if enough, decide the ranges."""
    is_in_library = dataset.is_soil & dataset.has_lab_results
    if is_in_library.sum() < MIN_GROUP_COUNT:
        is_in_library = dataset.is_soil
    masks = ranges.select_ranges(requested_masks, dataset.batch.spectra[is_in_library])
    for index, bands in enumerate(masks):
        rows = dataset.find_soil_rows(bands)
        scans = dataset.get_soil_scans(rows, bands)
        lab_results = [dataset.lab_results[row] for row in rows]
        range_config = replace(config, progress=partial(_report_range_progress, config.progress, index, len(masks)))
        if result := Calibration.fit(bands, scans, lab_results, dataset.groups[rows], range_config):
            yield result


def _report_range_progress(report_progress: ProgressCallback, index: int, range_count: int, fraction: float) -> None:
    report_progress((index + fraction) / range_count)


def _fit_classifiers(
    dataset: TrainingSet, requested_masks: Sequence[np.ndarray]
) -> Iterator[tuple[SoilClassifier, np.ndarray]]:
    """Yield each soil classifier with its out-of-fold rejections. A curator's soil counts as a field scan."""
    spectra = dataset.batch.spectra
    is_field = (dataset.batch.get_context("is_field") == 1) | (dataset.batch.get_context("curator_says_soil") == 1)
    for bands in ranges.select_ranges(requested_masks, spectra[dataset.is_soil], spectra[dataset.is_non_soil]):
        rows = dataset.find_screening_rows(bands)
        is_soil = dataset.is_soil[rows]
        groups = dataset.groups[rows]
        if min(len(set(groups[is_soil])), len(set(groups[~is_soil]))) >= MIN_GROUPS_PER_CLASS:
            yield SoilClassifier.fit(bands, dataset.crop_spectra(rows, bands), is_soil, is_field[rows], groups)


def _route_scans[Stage: (SoilClassifier, Calibration)](
    builders: Sequence[PredictionBuilder], stages: Sequence[Stage]
) -> Iterator[tuple[Stage, list[PredictionBuilder], np.ndarray]]:
    """Yield each stage with the scans for which it is the widest that fits, and their spectra cropped to its bands."""
    if not builders:
        return
    spectra = np.stack([builder.spectrum for builder in builders])
    stage_indices = ranges.find_widest_ranges(spectra, [stage.bands for stage in stages])
    for stage_index, stage in enumerate(stages):
        if rows := np.flatnonzero(stage_indices == stage_index).tolist():
            yield stage, [builders[row] for row in rows], grid.crop_spectra(spectra[rows], stage.bands)


def _record_calibration_output(
    builder: PredictionBuilder, calibration: Calibration, output: CalibrationOutput, row: int
) -> None:
    """Copy `row` of `output` to `builder`. The confidence compares the intervals with the training ranges."""
    models = calibration.property_models
    is_field = bool(output.is_field[row])
    builder.model_range_nm = grid.get_range_nm(calibration.bands)
    builder.set_state(is_field=is_field)
    if is_field and calibration.transfer:
        builder.transfer_method = calibration.transfer.method
        builder.corrected_spectrum = np.full(len(grid.BANDS_NM), np.nan)
        builder.corrected_spectrum[calibration.bands] = output.corrected_spectra[row]
    if is_field and not all(map(calibration.supports_field_scans, models.values())):
        builder.flags.append("not_corrected")
    if output.is_out_of_distribution[row]:
        builder.flags.append("unfamiliar")

    width_reductions = []
    for code, model in models.items():
        value, low, high = output.estimates[code][row].round(3).tolist()
        builder.properties[code] = {"value": value, "low": low, "high": high, "unit": model.unit}
        training_low, training_high = model.training_range
        width_reductions.append(max(0, 1 - (high - low) / (training_high - training_low + 1e-9)))
    builder.confidence = float(np.mean(width_reductions or [0]))
