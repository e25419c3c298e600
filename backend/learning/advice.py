"""When an observation gets its class's advice. backend/places/advice.py then applies the soil rules."""

from functools import cached_property

from backend.campaigns.models import Campaign
from backend.learning.models import AdviceEvidence
from backend.observations.models import Observation
from ml.types.predictions import AnyPrediction


def is_confident(prediction: AnyPrediction, threshold: float) -> bool:
    """Return whether `prediction` has no flag and a confidence above `threshold`."""
    return prediction.get("confidence", 0) > threshold and not prediction.get("flags")


class AdvicePolicy:
    """Fertiliser costs money, so advice needs a label, or a confident prediction by a validated model version.

    One instance serves any number of the campaign's observations with at most two queries.
    """

    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign

    def get_advice(self, observation: Observation) -> str:
        """Return the untranslated advice, or an empty string."""
        if not self.has_reliable_class(observation):
            return ""
        return self._advice_by_class.get((observation.kind, observation.current_class), "")

    def has_reliable_class(self, observation: Observation) -> bool:
        return bool(observation.label) or self._is_validated(observation)

    def _is_validated(self, observation: Observation) -> bool:
        prediction = observation.prediction
        if not prediction or not is_confident(prediction, self.campaign.advice_threshold):
            return False
        evidence = self._evidence_by_model.get(prediction.get("model", ""))
        return evidence is not None and observation.current_class not in evidence.failing_classes

    @cached_property
    def _advice_by_class(self) -> dict[tuple[str, str], str]:
        return {(term.kind, term.code): term.advice for term in self.campaign.terms.exclude(advice="")}

    @cached_property
    def _evidence_by_model(self) -> dict[str, AdviceEvidence]:
        validated = AdviceEvidence.objects.filter(
            version__campaign=self.campaign, is_validated=True, threshold=self.campaign.advice_threshold
        )
        rows = validated.select_related("version").only("failing_classes", "version__kind", "version__number")
        return {str(evidence.version): evidence for evidence in rows}
