"""Spectrometer scans of soil samples. Lab results label them, and `backend.spectra` provides their hooks."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence

from backend.kinds.base import Importer, Kind, Learner, Outputs, Renderer
from backend.kinds.imports.items import ImportItem
from backend.kinds.imports.source import ImportSource
from backend.kinds.spectrum.files import ScanFormat
from backend.kinds.spectrum.labels import SpectrumLabels
from backend.kinds.spectrum.properties import PropertyVocabulary
from backend.kinds.spectrum.property_values import get_reportable_estimates
from ml.contract import Encoder, Json, Model
from ml.metadata import ProfileScale
from ml.types.labels import SpectrumLabel
from ml.types.predictions import SpectrumPrediction

DEFAULT_PROPERTIES = ("clay", "silt", "sand", "SOC", "pH", "CaCO3")


class SpectrumImporter(Importer):
    def read_items(self, source: ImportSource) -> Iterable[ImportItem]:
        from backend.kinds.spectrum.importer import read_spectrum_items  # imports SciPy

        return read_spectrum_items(source)

    def validate_upload(self, file_name: str) -> None:
        """Accept a bare table, which names no other files."""


class SpectrumLearner(Learner):
    recipes = ("quick", "full", "paper")

    def get_encoder_classes(self) -> Sequence[type[Encoder]]:
        from ml.spectra.encoder import ENCODER_CLASSES

        return ENCODER_CLASSES

    def get_model_class(self) -> type[Model]:
        from ml.spectra.model import SpectrumModel

        return SpectrumModel


class SpectrumOutputs(Outputs):
    def present(self, label_or_prediction: SpectrumLabel | SpectrumPrediction, scale: ProfileScale) -> Json:
        """Return the value without its curves and its extrapolated estimates."""
        result = {key: item for key, item in label_or_prediction.items() if key != "curves"}
        if "properties" in label_or_prediction:
            result["properties"] = get_reportable_estimates(label_or_prediction)
        return result

    def get_renderers(self, label_or_prediction: SpectrumLabel | SpectrumPrediction) -> Mapping[str, Renderer]:
        return {"curves.csv": render_curves} if "curves" in label_or_prediction else {}


def render_curves(
    prediction: SpectrumPrediction, vocabulary: Mapping[str, str], load_image: Callable[[], bytes]
) -> bytes:
    curves = prediction["curves"]
    columns = [name for name in ("wavelength_nm", "raw", "standardised", "corrected") if name in curves]
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(columns)
    writer.writerows(zip(*(curves[name] for name in columns), strict=True))
    return output.getvalue().encode()


SPECTRUM = Kind(
    name="spectrum",
    files=ScanFormat(max_count=20),
    vocabulary=PropertyVocabulary(presets={"usual": DEFAULT_PROPERTIES}, noun="properties"),
    labels=SpectrumLabels(),
    importer=SpectrumImporter(),
    outputs=SpectrumOutputs(),
    learner=SpectrumLearner(),
)
