"""The blind reviews of field photos, which validate a model's advice."""

from typing import Any

from backend.kinds import KINDS
from backend.learning.advice_evidence import BlindReview, update_advice_evidence
from backend.learning.blind_sample import get_blind_tasks
from backend.learning.serving import get_current_version
from labeling.models import ReviewProject

MAX_REVIEW_COUNT = 1000


def validate_advice(project: ReviewProject) -> None:
    """Update which advice of the current model the blind reviews support."""
    version = get_current_version(project.campaign_id, project.kind)
    if version and KINDS[project.kind].advisor:
        update_advice_evidence(version, load_blind_reviews(project))


def load_blind_reviews(project: ReviewProject) -> list[BlindReview]:
    """Return the decided random tasks of submitted photos, newest first, one for each observation.

    A task stores the prediction that its observation had before the first vote.
    """
    tasks = get_blind_tasks(project.campaign).filter(
        project=project, prediction__isnull=False, observation__sender__isnull=False
    )
    rows: Any = tasks.order_by("-id").values_list(
        "observation", "observation__place", "prediction", "observation__label"
    )
    return [
        BlindReview(prediction, label, f"place {place_id}" if place_id else f"observation {observation_id}")
        for observation_id, place_id, prediction, label in rows[:MAX_REVIEW_COUNT]
    ]
