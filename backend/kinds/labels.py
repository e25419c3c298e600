"""How a kind's labels and predictions are classified, compared and merged."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, cast

from backend.kinds.voting import drop_abstentions, find_majority
from ml.types.labels import LeafLabel
from ml.types.predictions import LeafPrediction


class LabelSchema[LabelT: Mapping[str, Any] = Any, PredictionT: Mapping[str, Any] = Any](ABC):
    """The defaults assume that a class or a rejection label is stored under the key `label`."""

    rejection_labels: Mapping[str, str] = {}  # names by code: what an expert may choose instead of annotating
    built_in_classes: Sequence[str] = ()  # results of `get_class` that are neither terms nor rejection labels
    description_class = ""  # the class of an observation that is only a description

    @abstractmethod
    def get_class(self, label_or_prediction: LabelT | PredictionT) -> str:
        """Return the code under which the value is counted and filtered."""

    @abstractmethod
    def merge_votes(self, votes: Sequence[LabelT]) -> LabelT | None:
        """Return the label that equally weighted `votes` support, or None if they conflict."""

    def get_dataset_class(self, label: LabelT) -> str:
        """Return the code under which a dataset counts an example with `label`."""
        return self.get_class(label)

    def compute_agreement(self, first: LabelT | PredictionT, second: LabelT | PredictionT) -> float:
        """Return how far two labels or predictions agree, from 0 to 1."""
        return float(self.get_class(first) == self.get_class(second))

    def is_changed(self, training_label: LabelT, current_label: LabelT) -> bool:
        """Return whether an observation's current label contradicts the one that a model was trained on."""
        return training_label.get("label") != current_label.get("label")

    def select_assignable_classes(self, vocabulary: Mapping[str, str]) -> Mapping[str, str]:
        """Return the terms of `vocabulary` that make a complete label on their own."""
        return {}

    def build_label(self, code: str) -> LabelT:
        """Return the label for an assignable class or a rejection label."""
        return cast(LabelT, {"label": code})

    def build_lab_label(self, code: str) -> LabelT | None:
        """Return the label for a lab's diagnosis `code`, or None if labs do not classify this kind."""
        return None

    def list_term_codes(self, label: LabelT) -> list[str]:
        """Return the class codes in `label`, which the campaign's vocabulary must contain."""
        return [label[key] for key in ("label", "second") if label.get(key)]

    def is_measurement(self, vote: LabelT) -> bool:
        """Return whether `vote` adds measured values to the label, instead of competing with the other votes."""
        return False

    # The columns that an observation derives from its label and its prediction.

    def get_current_class(self, label: LabelT | None, prediction: PredictionT | None) -> str:
        value = label or prediction
        return self.get_class(value) if value else ""

    def get_status(self, label: LabelT | None, prediction: PredictionT | None) -> str:
        """Return the status of an observation whose files have been processed."""
        return "answered" if label or prediction else "awaiting_expert"

    def is_confirmed(self, label: LabelT | None) -> bool:
        return bool(label)

    def get_aggregable_values(self, label: LabelT | None, prediction: PredictionT | None) -> dict[str, list[float]]:
        """Return the values for means and maps by property code: [value], or a model's [value, low, high]."""
        return {}


class ClassLabels(LabelSchema[LeafLabel, LeafPrediction]):
    """A label is `{"label": code, "second": code or None}`. A prediction lists its most probable classes in `top`."""

    def get_class(self, label_or_prediction: LeafLabel | LeafPrediction) -> str:
        if "label" in label_or_prediction:
            return label_or_prediction["label"]
        return label_or_prediction["top"][0]["label"]

    def merge_votes(self, votes: Sequence[LeafLabel]) -> LeafLabel | None:
        """Return the class with more than half of the votes, and likewise the second class among its supporters."""
        votes = drop_abstentions(votes)
        code = find_majority([vote["label"] for vote in votes])
        if code is None:
            return None
        second_code = find_majority([vote.get("second") for vote in votes if vote["label"] == code])
        return {"label": code, "second": second_code}

    def select_assignable_classes(self, vocabulary: Mapping[str, str]) -> Mapping[str, str]:
        return vocabulary

    def build_label(self, code: str) -> LeafLabel:
        return {"label": code, "second": None}

    def build_lab_label(self, code: str) -> LeafLabel | None:
        return self.build_label(code)
