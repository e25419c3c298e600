"""The random sample of observations that experts label without seeing the prediction."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery

from backend.campaigns.models import Campaign
from backend.labels.models import Vote
from backend.learning.models import Prediction
from backend.observations.models import Observation
from ml.types.predictions import AnyPrediction

RANDOM_REASON = "random"  # of a review task


def get_blind_tasks(campaign: Campaign) -> QuerySet[Any]:
    """Return the decided random review tasks that were their observation's first with a vote.

    The review queue belongs to a higher package, so its model is looked up by name.
    """
    voted_tasks = apps.get_model("labeling", "ReviewTask").objects.filter(project__campaign=campaign, vote_count__gt=0)
    earlier_tasks = voted_tasks.filter(observation=OuterRef("observation"), pk__lt=OuterRef("pk"))
    has_max_votes = Q(observation__expert_vote_count__gte=campaign.max_expert_votes)
    return voted_tasks.filter(
        Q(observation__label__isnull=False) | has_max_votes,
        ~Exists(earlier_tasks),
        reason=RANDOM_REASON,
        observation__expert_vote_count__gt=0,
        observation__excluded="",
    )


def build_self_representing_filter() -> Q:
    """Match the observations that got a label whether or not they belong to the random sample.

    Imports, curators and labs label without the review queue, and a sender's dispute takes precedence in it.
    """
    is_copy = Q(label__contains={"source": Vote.Source.COPY})
    is_disputed = Q(sender_agrees=False, sender_agrees__isnull=False)
    return Q(is_confirmed=True) & ((Q(expert_vote_count=0) & ~is_copy) | is_disputed)


def build_repredicted_filter(observations: QuerySet[Observation]) -> Q:
    """Match those of `observations` whose current prediction may not be their first."""
    predictions = Prediction.objects.filter(observation__in=observations, version__isnull=False)
    counts = predictions.values("observation").alias(count=Count("*"))
    return Q(pk__in=counts.filter(count__gt=1).values("observation"))


def iter_first_predictions(observations: QuerySet[Observation]) -> Iterator[tuple[int, AnyPrediction | None]]:
    """Yield each observation's id and its first prediction by a model that predates its votes, if there is one.

    The sample's predictions must be comparable with those of the other observations. An open task is predicted again
    by each new model, while other observations keep their first prediction.
    """
    earlier_votes = Vote.objects.filter(
        observation=OuterRef("observation"), created_at__lt=OuterRef("version__created_at")
    ).exclude(source=Vote.Source.CONTRIBUTOR)
    predictions = Prediction.objects.filter(~Exists(earlier_votes), observation=OuterRef("pk"), version__isnull=False)
    rows: Any = observations.values_list("pk", Subquery(predictions.order_by("id").values("value")[:1]))
    return rows.iterator()
