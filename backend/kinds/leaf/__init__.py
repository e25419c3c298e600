"""Leaf photos, classified by nutrient deficiency."""

import io
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from PIL import Image

from backend.kinds.base import ExpertReview, Kind, Learner, Outputs, Renderer
from backend.kinds.leaf import rice
from backend.kinds.leaf.importer import LeafImporter
from backend.kinds.leaf.labels import LeafLabels
from backend.kinds.photos import PhotoFormat
from backend.kinds.vocabulary import Vocabulary
from ml.contract import Encoder, Features, Model
from ml.flags import LEAF_REJECTION_LABELS
from ml.types.labels import LeafLabel
from ml.types.phone import PhoneCopy
from ml.types.predictions import LeafPrediction

if TYPE_CHECKING:
    from ml.leaf.encoder import LeafEncoder
    from ml.leaf.model import LeafModel


class LeafLearner(Learner):
    recipes = ("quick", "full", "large", "paper")
    nightly_recipe = "full"
    learned_rejection_labels = LEAF_REJECTION_LABELS

    def get_encoder_classes(self) -> Sequence[type[Encoder]]:
        from ml.leaf.encoder import LeafEncoder

        return [LeafEncoder]

    def get_model_class(self) -> type[Model]:
        from ml.leaf.model import LeafModel

        return LeafModel

    def get_duplicate_features(self, encoder: Encoder, features: Features) -> Features:
        """The perceptual hashes are cached with the features. The compact embedding would take 1 ms for each photo."""
        return features

    def can_use_cached_features(self, *, has_sender: bool) -> bool:
        """A sender sees the saliency map with every prediction, and it needs the transient features."""
        return not has_sender


class LeafReview(ExpertReview[LeafLabel]):
    def get_duplicate_label(self, original_label: LeafLabel | None) -> LeafLabel | None:
        return original_label

    def compute_baseline_accuracy(self, labels: Sequence[LeafLabel]) -> float | None:
        """Return the fraction of `labels` that have the most frequent class."""
        class_counts = Counter(label["label"] for label in labels)
        return max(class_counts.values()) / len(labels)


class LeafOutputs(Outputs):
    def get_renderers(self, label_or_prediction: LeafLabel | LeafPrediction) -> Mapping[str, Renderer]:
        return {"overlay.jpg": render_saliency_overlay} if "heat" in label_or_prediction else {}


def render_saliency_overlay(
    prediction: LeafPrediction, vocabulary: Mapping[str, str], load_image: Callable[[], bytes]
) -> bytes:
    from ml.leaf import saliency  # imports SciPy, which the web process seldom needs

    photo = Image.open(io.BytesIO(load_image()))
    output = io.BytesIO()
    saliency.render_overlay(photo, prediction["box"], prediction["heat"]).save(output, "JPEG", quality=85)
    return output.getvalue()


def export_phone_copy(model: LeafModel, encoder: LeafEncoder) -> PhoneCopy | None:
    from ml.leaf import phone_stages  # imports ONNX, which the web process never needs

    return phone_stages.export_phone_copy(model, encoder)


LEAF = Kind(
    name="leaf",
    subject="crop",
    map_targets=("leaf",),
    default_questions={"variety": "Variety", "growth_stage": "Growth stage"},
    files=PhotoFormat(max_count=10),
    vocabulary=Vocabulary(presets={"rice": list(rice.CLASSES)}, preset_fields={"rice": rice.TERM_TEXTS}),
    labels=LeafLabels(),
    importer=LeafImporter(),
    outputs=LeafOutputs(),
    learner=LeafLearner(),
    review=LeafReview(),
    advisor=LeafLabels(),
    phone_exporter=export_phone_copy,
)
