"""Packages of spectrum models."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, cast

import numpy as np

from ml.contract import Encoder, Features
from ml.io.cells.units import can_convert, convert_value
from ml.packages.archive import Files
from ml.packages.card import PackageTerm
from ml.packages.errors import PackageError
from ml.packages.kinds.base import PackageKind
from ml.spectra import grid
from ml.spectra.batch import UNKNOWN
from ml.spectra.calibration import Calibration, SoilScans
from ml.spectra.encoder import ENCODER_CLASSES
from ml.spectra.model import SpectrumModel
from ml.spectra.predictors import ForestPredictor
from ml.spectra.readers.scans import serialize_scans
from ml.spectra.readers.units import Units
from ml.spectra.synthetic import HANDHELD_NM, SyntheticSoil
from ml.types.metrics import AnyMetrics, SpectrumMetrics

MAX_TREE_DEPTH = 200


class SpectrumPackageKind(PackageKind[SpectrumModel]):
    model_class = SpectrumModel
    limits = (
        "Other soils, instruments and lab methods shift the estimates, and the 90% intervals then cover less often. "
        "Send some samples to a lab to measure that.",
        "The model consists of kernel regressions, which hold their training spectra in transformed coordinates. The "
        "spectra and their lab values can be estimated from it, but have no code, position, time or person.",
        "The source's corrections of instruments and its curators' soil overrides are not included.",
    )

    def get_units_by_code(self, model: SpectrumModel) -> dict[str, str]:
        return {
            code: property_model.unit
            for calibration in model.calibrations
            for code, property_model in calibration.property_models.items()
        }

    def rename_terms(self, files: Files, terms: Mapping[str, PackageTerm]) -> Files:
        model = SpectrumModel.load(files)
        calibrations = [_rename_properties(calibration, terms) for calibration in model.calibrations]
        return replace(model, calibrations=calibrations).save()

    def generate_trial_inputs(self) -> list[bytes]:
        soil = SyntheticSoil.from_seed(0)
        scans = (soil.scan_dried(), soil.scan_moist())
        return [serialize_scans(HANDHELD_NM, scan, Units("nm", "fraction")) for scan in scans]

    def load_encoder(self, model: SpectrumModel, runtime_files: Files) -> Encoder:
        return next(encoder_class() for encoder_class in ENCODER_CLASSES if encoder_class.name == model.encoder)

    def remove_private_data(self, files: Files) -> Files:
        """Remove the override examples, which are copies of single scans."""
        model = SpectrumModel.load(files)
        return replace(
            model, override_spectra=model.override_spectra[:0], override_is_soil=model.override_is_soil[:0]
        ).save()

    def remove_private_metrics(self, metrics: AnyMetrics) -> AnyMetrics:
        """Remove the points of the scatter plots, which are lab results of single samples."""
        spectrum_metrics = cast(SpectrumMetrics, metrics).copy()
        spectrum_metrics["properties"] = [{**row, "points": []} for row in spectrum_metrics["properties"]]
        return spectrum_metrics

    def check_model(self, model: SpectrumModel) -> None:
        """Run every stage in every soil state, since a scan reaches only the widest one that it covers."""
        for forest in _find_forests(model):
            check_forest(forest)
        spectra = np.tile(SyntheticSoil.from_seed(0).scan_dried(grid.BANDS_NM), (3, 1))
        states = np.array([0, 1, UNKNOWN])
        for classifier in model.soil_classifiers:
            classifier.predict(spectra[:, classifier.bands])
        for calibration in model.calibrations:
            calibration.predict(
                SoilScans(spectra[:, calibration.bands], states, np.full(3, UNKNOWN), is_local=np.ones(3, bool))
            )

    def build_context(self, metadata: Mapping[str, Any]) -> Features:
        soil_state = metadata.get("soil_state")
        return {"is_field": np.array([soil_state == "field"])} if soil_state else {}


def _rename_properties(calibration: Calibration, terms: Mapping[str, PackageTerm]) -> Calibration:
    if not calibration.regressor:
        return calibration
    properties = {}
    uncertainties = {}
    for code, model in calibration.property_models.items():
        term = terms[code]
        if not can_convert(model.unit, term.unit):
            raise PackageError(
                f'The model predicts {code} in "{model.unit}", which cannot be converted to the "{term.unit}" of '
                f"{term.code}. Map it to another property, or to a new one."
            )
        factor = convert_value(1, model.unit, term.unit)
        properties[term.code] = model.convert_unit(term.unit, factor)
        if code in calibration.transfer_uncertainties:
            uncertainties[term.code] = factor * calibration.transfer_uncertainties[code]
    regressor = replace(calibration.regressor, properties=properties)
    return replace(calibration, regressor=regressor, transfer_uncertainties=uncertainties)


def _find_forests(value: Any) -> Iterator[ForestPredictor]:
    if isinstance(value, ForestPredictor):
        yield value
    elif is_dataclass(value):
        yield from _find_forests([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, dict):
        yield from _find_forests(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _find_forests(item)


def check_forest(forest: ForestPredictor) -> None:
    """Require that every path ends in a leaf. A cycle would make the prediction of some scans loop forever."""
    nodes = forest.roots
    for _ in range(MAX_TREE_DEPTH):
        children = forest.children[nodes]
        nodes = np.unique(children[children != nodes[:, None]])
        if not len(nodes):
            return
    raise PackageError(f"A decision tree has a cycle, or over {MAX_TREE_DEPTH} levels.")


PACKAGE_KIND = SpectrumPackageKind()
