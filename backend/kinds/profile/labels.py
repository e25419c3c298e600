"""A profile's label is a `Layout` as JSON with the upright photo's `width` and `height`, or a rejection label.

An imported horizon also stores the values of its table: `designation`, `top_cm`, `bottom_cm`, `munsell`, `munsell_dry`.
"""

from collections.abc import Sequence
from typing import cast

from django.utils.translation import gettext_noop as _

from backend.kinds.labels import LabelSchema
from backend.kinds.voting import CANNOT_TELL, drop_abstentions, find_majority
from ml.horizons.layout import BACKGROUND_NAME, IGNORED_NAME, UNNAMED, HorizonLayout
from ml.types.labels import ProfileLabel
from ml.types.predictions import ProfilePrediction

REJECTION_LABELS = {"not_a_pit": _("Not a soil pit"), CANNOT_TELL: _("Cannot tell")}
REGION_NAMES = (BACKGROUND_NAME, IGNORED_NAME, UNNAMED)
PIT = "pit"  # the class of every value that has a mask
MIN_CONSENSUS_AGREEMENT = 0.5
MIN_UNCHANGED_AGREEMENT = 0.9


def build_label(layout: HorizonLayout, size: tuple[int, int]) -> ProfileLabel:
    """Return the label for `layout` on an upright photo of `size` (width, height)."""
    return cast(ProfileLabel, {**layout.to_json(), "width": size[0], "height": size[1]})


class ProfileLabels(LabelSchema[ProfileLabel, ProfilePrediction]):
    rejection_labels = REJECTION_LABELS
    built_in_classes = (PIT,)
    description_class = PIT

    def get_class(self, label_or_prediction: ProfileLabel | ProfilePrediction) -> str:
        if "label" in label_or_prediction:
            return label_or_prediction["label"]
        return PIT

    def merge_votes(self, votes: Sequence[ProfileLabel]) -> ProfileLabel | None:
        """Return the consensus mask, with the mean pairwise `agreement` of the votes' masks."""
        votes = drop_abstentions(votes)
        majority_class = find_majority([self.get_class(vote) for vote in votes])
        if majority_class != PIT:
            return {"label": majority_class} if majority_class else None
        masks = [vote for vote in votes if self.get_class(vote) == PIT]
        if len(masks) == 1:
            return masks[0]
        from ml.horizons import regions  # imports SciPy, which the web process seldom needs

        layout, mean_agreement = regions.compute_consensus([HorizonLayout.from_json(mask) for mask in masks])
        if layout is None or mean_agreement < MIN_CONSENSUS_AGREEMENT:
            return None
        size = (masks[0]["width"], masks[0]["height"])
        return build_label(layout, size) | {"agreement": round(mean_agreement, 3)}

    def compute_agreement(
        self, first: ProfileLabel | ProfilePrediction, second: ProfileLabel | ProfilePrediction
    ) -> float:
        """Return the fraction of the soil to which two masks assign the same horizon."""
        if self.get_class(first) != PIT or self.get_class(second) != PIT:
            return super().compute_agreement(first, second)
        from ml.horizons import regions

        return regions.compute_agreement([HorizonLayout.from_json(first), HorizonLayout.from_json(second)])

    def is_changed(self, training_label: ProfileLabel, current_label: ProfileLabel) -> bool:
        """A small move of a boundary is not a change."""
        if training_label == current_label:
            return False
        if set(_list_horizon_codes(training_label)) != set(_list_horizon_codes(current_label)):
            return True
        return self.compute_agreement(training_label, current_label) < MIN_UNCHANGED_AGREEMENT

    def list_term_codes(self, label: ProfileLabel) -> list[str]:
        return [*super().list_term_codes(label), *filter(None, _list_horizon_codes(label))]


def _list_horizon_codes(label: ProfileLabel) -> list[str | None]:
    return [horizon["label"] for horizon in label.get("horizons", [])]
