"""A spectrum's label holds the lab's `properties` of its sample, a `label` of soil or not_soil, or both."""

from collections.abc import Sequence

from backend.kinds.labels import LabelSchema
from backend.kinds.spectrum import property_values
from backend.kinds.voting import find_majority
from ml.types.labels import SpectrumLabel
from ml.types.predictions import SpectrumPrediction

SOIL = "soil"
NOT_SOIL = "not_soil"


class SpectrumLabels(LabelSchema[SpectrumLabel, SpectrumPrediction]):
    built_in_classes = (SOIL, NOT_SOIL)

    def get_class(self, label_or_prediction: SpectrumLabel | SpectrumPrediction) -> str:
        if "label" in label_or_prediction:
            return label_or_prediction["label"]
        if "flags" in label_or_prediction and NOT_SOIL in label_or_prediction["flags"]:
            return NOT_SOIL
        return SOIL

    def get_dataset_class(self, label: SpectrumLabel) -> str:
        """Lab results alone do not show that the spectrum is of soil."""
        return "analysed" if "properties" in label and "label" not in label else self.get_class(label)

    def merge_votes(self, votes: Sequence[SpectrumLabel]) -> SpectrumLabel | None:
        code = find_majority([vote["label"] for vote in votes])
        return {"label": code} if code else None

    def is_changed(self, training_label: SpectrumLabel, current_label: SpectrumLabel) -> bool:
        """An added property is not a change, nor is a value that has moved to one, as pH does to `ph_unstated`."""
        if self.get_class(training_label) != self.get_class(current_label):
            return True
        old_values = _get_lab_values(training_label)
        new_values = _get_lab_values(current_label)
        added_values = [value for code, value in new_values.items() if code not in old_values]
        return any(value != new_values.get(code) and value not in added_values for code, value in old_values.items())

    def list_term_codes(self, label: SpectrumLabel) -> list[str]:
        """Soil and not_soil are built in."""
        return []

    def is_measurement(self, vote: SpectrumLabel) -> bool:
        return "properties" in vote

    def get_current_class(self, label: SpectrumLabel | None, prediction: SpectrumPrediction | None) -> str:
        """Lab values name no class, so the prediction's applies unless the label has one."""
        if label and "label" in label:
            return label["label"]
        value = prediction or label
        return self.get_class(value) if value else ""

    def get_status(self, label: SpectrumLabel | None, prediction: SpectrumPrediction | None) -> str:
        """Lab results do not prevent a rejection: the scan may show the bag and not the soil in it."""
        label = label or {}
        flags = prediction.get("flags", []) if prediction else []
        is_overridden = label.get("label") == SOIL and label.get("source") == "expert"
        if (label.get("label") == NOT_SOIL or NOT_SOIL in flags) and not is_overridden:
            return "rejected"
        has_model_prediction = prediction is not None and "not_learned" in prediction
        if has_model_prediction or "properties" in label or "soil_standard" in flags:
            return "answered"
        return "awaiting_expert"

    def is_confirmed(self, label: SpectrumLabel | None) -> bool:
        return label is not None and "properties" in label

    def get_aggregable_values(
        self, label: SpectrumLabel | None, prediction: SpectrumPrediction | None
    ) -> dict[str, list[float]]:
        return property_values.get_aggregable_values(label or {}, prediction or {})


def _get_lab_values(label: SpectrumLabel) -> dict[str, float]:
    return {code: result["value"] for code, result in label.get("properties", {}).items()}
