"""Deleting what unused model versions have stored. docs/models.md states the policy."""

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from backend.campaigns.models import Campaign
from backend.core import storage
from backend.core.storage_owners import is_storage_shared
from backend.learning import serving
from backend.learning.models import DatasetItem, ModelVersion, OutOfFoldLosses, Prediction

KEPT_VERSION_COUNT = 5  # of the newest versions, and again of those that were served last


def prune_versions() -> None:
    """Prune the unused versions of every campaign and kind. A version keeps its row, with its metrics."""
    counts = ModelVersion.objects.filter(pruned_at=None).values("campaign", "kind").annotate(count=Count("id"))
    for campaign_id, kind in counts.filter(count__gt=KEPT_VERSION_COUNT).values_list("campaign", "kind"):
        for version in _mark_unused_versions(Campaign.objects.get(pk=campaign_id), kind):
            if not is_storage_shared():  # a restored copy of this installation may still serve the files
                storage.delete_directory(version.storage_directory)
            delete_intermediate_predictions(version.predictions.all())


def delete_intermediate_predictions(predictions: QuerySet[Prediction]) -> None:
    """Delete `predictions`, except each observation's proposal, its first by a trained model and its current one."""
    earlier = Prediction.objects.filter(
        observation=OuterRef("observation"), version__isnull=False, pk__lt=OuterRef("pk")
    )
    later = predictions.filter(Exists(earlier), version__isnull=False)
    later.exclude(value__model=F("observation__prediction__model")).delete()


@transaction.atomic
def _mark_unused_versions(campaign: Campaign, kind: str) -> list[ModelVersion]:
    """Mark the unused versions as pruned, delete the dataset rows that only they have, and return the versions."""
    serving.lock_models(campaign)
    versions = campaign.model_versions.filter(kind=kind, pruned_at=None)
    is_kept = (
        Q(current__isnull=False)
        | Q(promotion_status=ModelVersion.PromotionStatus.PENDING)
        | Q(source__isnull=False)  # it cannot be trained again here
        | Q(pk__in=versions.order_by("-number")[:KEPT_VERSION_COUNT])
        | Q(pk__in=versions.exclude(served_at=None).order_by("-served_at")[:KEPT_VERSION_COUNT])
    )
    unused_versions = list(versions.exclude(is_kept).only("key", "campaign"))
    if not unused_versions:
        return []
    versions.filter(pk__in=[version.pk for version in unused_versions]).update(pruned_at=timezone.now(), file_names=[])
    OutOfFoldLosses.objects.filter(dataset__versions__in=unused_versions).delete()
    removed_items = DatasetItem.objects.filter(removed_in__campaign=campaign, removed_in__kind=kind)
    users = versions.filter(dataset__gte=OuterRef("added_in"), dataset__lt=OuterRef("removed_in"))
    removed_items.exclude(Exists(users)).delete()
    return unused_versions
