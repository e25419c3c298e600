"""A leaf's label is `{"label": class or rejection label, "second": class or None}`."""

from django.utils.translation import gettext_noop as _

from backend.kinds.labels import ClassLabels
from backend.kinds.voting import CANNOT_TELL
from ml.flags import INVALIDATING_LEAF_FLAGS
from ml.types.labels import LeafLabel
from ml.types.predictions import LeafPrediction

UNCLEAR = "unclear"
REJECTION_LABELS = {
    "disease_or_pest": _("Disease or pest"),
    "not_a_leaf": _("Not a leaf"),
    CANNOT_TELL: _("Cannot tell"),
}


class LeafLabels(ClassLabels):
    rejection_labels = REJECTION_LABELS
    built_in_classes = (UNCLEAR,)

    def get_class(self, label_or_prediction: LeafLabel | LeafPrediction) -> str:
        """The prediction for an unusable photo names no nutrient."""
        if "flags" in label_or_prediction and not INVALIDATING_LEAF_FLAGS.isdisjoint(label_or_prediction["flags"]):
            return UNCLEAR
        return super().get_class(label_or_prediction)

    def get_status(self, label: LeafLabel | None, prediction: LeafPrediction | None) -> str:
        """With no model, a prediction has flags and no class, so the photo still awaits an expert."""
        return super().get_status(label, prediction if prediction and prediction["top"] else None)
