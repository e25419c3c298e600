"""Whether the evidence for a model's advice also describes its successor."""

from statistics import fmean

from backend.kinds import KINDS
from backend.learning import serving
from backend.learning.advice import is_confident
from backend.learning.feature_cache import load_cached_features
from backend.learning.models import ModelVersion
from ml.contract import Model

SAMPLE_SIZE = 200
MIN_CONFIDENT_COUNT = 10
MIN_AGREEMENT = 0.95


def gives_same_advice(candidate: Model, current: ModelVersion) -> bool:
    """Return whether `current` predicts the same class on the latest field photos where `candidate` is confident.

    A photo that `current` flags as unusable counts as a disagreement.
    """
    campaign = current.campaign
    advisor = KINDS[current.kind].advisor
    current_model = serving.load_model(current)
    if not advisor or candidate.encoder != current_model.encoder:
        return False
    field_photos = (
        campaign.observations.filter_included().filter_submitted().filter(kind=current.kind, is_processed=True)
    )
    observation_ids = list(field_photos.order_by("-id").values_list("pk", flat=True)[:SAMPLE_SIZE])
    features = list(load_cached_features(current.kind, observation_ids, candidate.encoder).values())
    if not features:
        return False
    candidate_predictions = serving.predict_with_merges(candidate, features, campaign, current.kind)
    current_predictions = serving.predict_with_merges(current_model, features, campaign, current.kind)
    agreements = [
        advisor.get_class(candidate_prediction) == advisor.get_class(current_prediction)
        for candidate_prediction, current_prediction in zip(candidate_predictions, current_predictions, strict=True)
        if is_confident(candidate_prediction, campaign.advice_threshold)
    ]
    return len(agreements) >= MIN_CONFIDENT_COUNT and fmean(agreements) >= MIN_AGREEMENT
