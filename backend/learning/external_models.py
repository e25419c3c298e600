"""Models that another campaign trained: those from packages, and those that `create_campaign --from` copies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import Count, Q

from backend.campaigns.models import Campaign, Term
from backend.jobs.models import Job
from backend.learning import serving
from backend.learning.dataset_storage import save_dataset
from backend.learning.datasets import DatasetDraft
from backend.learning.models import Dataset, ModelVersion, Split
from ml.types.packages import ModelSource

LOCAL_LABELS = "local"  # the key in `metrics` for the training and validation splits, which are both unseen
MIN_MEASURED_GROUPS = 10

PromotionStatus = ModelVersion.PromotionStatus


def describe_source(version: ModelVersion) -> ModelSource:
    """Return the record of the campaign that trained `version`, however many it has passed through since."""
    if version.source:
        return version.source
    class_counts: dict[str, dict[str, int]] = defaultdict(dict)
    if not version.pruned_at:
        for code, split, count in version.dataset.items.values_list("current_class", "split").annotate(Count("id")):
            class_counts[code][split] = count
    return {
        "campaign": version.campaign.name,
        "version": str(version),
        "trained_on": version.created_at.date().isoformat(),
        "is_synthetic": version.campaign.is_synthetic,
        "licence": "",
        "class_counts": dict(class_counts),
        "metrics": version.metrics,
    }


def copy_version(version: ModelVersion, target: Campaign) -> ModelVersion:
    """Add `version` to `target`, a campaign of this installation that has the same vocabulary."""
    reason = f"Copied from {version.campaign.slug}, where it was {version}."
    return add_external_version(
        target, version.kind, serving.read_model_files(version), describe_source(version), reason
    )


@transaction.atomic
def add_external_version(
    campaign: Campaign,
    kind: str,
    files: Mapping[str, bytes],
    source: ModelSource,
    reason: str,
    job: Job | None = None,
    new_terms: Sequence[Term] = (),
) -> ModelVersion:
    """Store a model whose `files` are trusted, and serve it unless the campaign has a current model of that kind.

    The unsaved `new_terms` are added to the campaign when the model is served.
    """
    serving.lock_models(campaign)
    version = ModelVersion(
        campaign=campaign,
        kind=kind,
        number=campaign.model_versions.filter(kind=kind).count() + 1,
        dataset=save_dataset(Dataset(campaign=campaign, kind=kind, digest="", omitted_count=0), items=[]),
        job=job,
        metrics={},
        source=source,
        new_terms=[{"code": term.code, "name": term.name, "unit": term.unit} for term in new_terms],
        promotion_status=PromotionStatus.PROMOTED,
        reason=reason,
    )
    current = serving.get_current_version(campaign.pk, kind)
    if current:
        version.promotion_status = PromotionStatus.PENDING
        version.reason += f" It replaces {current} only if a curator approves it."
    serving.write_model_files(version, files)
    version.save()
    if not current:
        serving.add_new_terms(version)
        serving.serve_version(version, pinned=False)
    return version


def can_derive_from(version: ModelVersion) -> bool:
    """Return whether a candidate may reuse parts of `version`.

    A package has its own licence, and does not record its training photos, which validation would have to leave out.
    """
    return not (version.source and version.source["licence"])


def measure_external_versions(draft: DatasetDraft) -> None:
    """Score the current or pending external versions on `draft`, and store the results as their metrics."""
    versions = draft.dataset.campaign.model_versions.filter(
        Q(current__isnull=False) | Q(promotion_status=PromotionStatus.PENDING),
        kind=draft.dataset.kind,
        source__isnull=False,
    )
    for version in versions:
        model = serving.load_model(version)
        examples = {split: draft.load_examples_for_model(model, split) for split in Split}
        subsets = {LOCAL_LABELS: examples[Split.TRAIN] + examples[Split.VALIDATION], Split.TEST: examples[Split.TEST]}
        version.metrics = {
            name: model.score(subset).metrics
            for name, subset in subsets.items()
            if len({example.group for example in subset if example.label}) >= MIN_MEASURED_GROUPS
        }
        version.save(update_fields=["metrics"])
