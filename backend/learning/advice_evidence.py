"""Which model versions blind review has validated for advice.

A version's lineage is itself and the versions whose evidence it inherits, newest first. Its evidence is the blind
reviews of their predictions. Only the lineage of the current version can be validated.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F, QuerySet

from backend.campaigns.models import Campaign
from backend.kinds import KINDS
from backend.kinds.class_merges import apply_merges
from backend.learning.advice import is_confident
from backend.learning.models import AdviceEvidence, ModelVersion
from ml.evaluation import precision
from ml.types.labels import AnyLabel
from ml.types.predictions import AnyPrediction

MAX_LINEAGE_LENGTH = 100
RESULT_FIELDS = ["threshold", "photo_count", "correct_count", "missing_label_count", "failing_classes", "is_validated"]


@dataclass(frozen=True)
class BlindReview:
    prediction: AnyPrediction  # made before the observation had a label, and not shown to the experts
    label: AnyLabel | None  # None if the experts could not agree
    group: str


@transaction.atomic
def update_advice_evidence(current: ModelVersion, reviews: Sequence[BlindReview]) -> None:
    """Evaluate the lineage of the `current` version on `reviews`, which are ordered newest first."""
    threshold = current.campaign.advice_threshold
    results = _get_results(current, reviews)
    AdviceEvidence.objects.get_or_create(version=current)
    lineage = _load_lineage(current)
    _revoke_outside_lineage(lineage, current)
    model_names = [str(evidence.version) for evidence in lineage]
    affected_models = []
    for index, evidence in enumerate(lineage):
        stored_fields = [getattr(evidence, field) for field in RESULT_FIELDS]
        stored_scope = evidence.scope
        inherited_models = set(model_names[index:])
        _evaluate_evidence(evidence, [result for model, result in results if model in inherited_models], threshold)
        if index:  # the current version's evidence is the newest, and can revoke that of its predecessors
            evidence.is_validated &= lineage[0].is_validated
            evidence.failing_classes = sorted({*evidence.failing_classes, *lineage[0].failing_classes})
        if stored_fields != [getattr(evidence, field) for field in RESULT_FIELDS]:
            evidence.save(update_fields=RESULT_FIELDS)
        if stored_scope != evidence.scope:
            affected_models.append(model_names[index])
    _mark_observations_changed(current, affected_models)


def inherit_evidence(version: ModelVersion, predecessor: ModelVersion) -> None:
    """Start the evidence of the new `version` as a copy of that of `predecessor`."""
    evidence, _ = AdviceEvidence.objects.get_or_create(version=predecessor)
    fields = {field: getattr(evidence, field) for field in RESULT_FIELDS}
    AdviceEvidence.objects.create(version=version, inherited_from=predecessor, **fields)


def revoke_other_lineages(current: ModelVersion) -> None:
    """Withdraw the advice of the versions that `current` has replaced without inheriting their evidence."""
    _revoke_outside_lineage(_load_lineage(current), current)


def describe_advice_status(campaign: Campaign) -> dict[str, str]:
    """Return a sentence for curators, by kind, on the advice that unconfirmed predictions get."""
    versions = campaign.model_versions.filter(current__isnull=False).select_related("advice_evidence").defer("metrics")
    return {
        version.kind: _describe_evidence(
            getattr(version, "advice_evidence", AdviceEvidence()), campaign.advice_threshold
        )
        for version in versions
        if KINDS[version.kind].advisor
    }


def _describe_evidence(evidence: AdviceEvidence, threshold: float) -> str:
    if threshold >= 1:
        return "Off, because the advice threshold is 1."
    if evidence.threshold not in (None, threshold):
        return "Off while the evidence for the new advice threshold is counted."
    subject = f"predicted above {threshold:.0%} with no flag"
    if evidence.photo_count:
        summary = f"Blind review confirmed {evidence.correct_count} of the latest {evidence.photo_count} {subject}."
    else:
        summary = f"Only field photos count that were {subject}."
    if not evidence.is_validated:
        noun = "label" if evidence.missing_label_count == 1 else "labels"
        return (
            f"Off. It needs at least {evidence.missing_label_count} more blind {noun}, from different places, to show "
            f"{precision.MIN_PRECISION:.0%} precision. {summary}"
        )
    if evidence.failing_classes:
        return f"On, except for {', '.join(evidence.failing_classes)}, where it was wrong too often. {summary}"
    return f"On. {summary}"


def _get_results(current: ModelVersion, reviews: Sequence[BlindReview]) -> list[tuple[str, precision.ReviewResult]]:
    """Return the model name and the result of each review whose prediction was confident enough for advice."""
    advisor = KINDS[current.kind].advisor
    if not advisor:
        return []
    merges = current.campaign.get_merges(current.kind)
    results = []
    for review in reviews:
        prediction = apply_merges(review.prediction, merges)
        if is_confident(prediction, current.campaign.advice_threshold):
            predicted_class = advisor.get_class(prediction)
            is_correct = (
                review.label is not None and advisor.get_class(apply_merges(review.label, merges)) == predicted_class
            )
            results.append((prediction["model"], precision.ReviewResult(predicted_class, is_correct, review.group)))
    return results


def _evaluate_evidence(evidence: AdviceEvidence, results: Sequence[precision.ReviewResult], threshold: float) -> None:
    window = results[: precision.WINDOW_SIZE]
    evidence.threshold = threshold
    evidence.photo_count = len(window)
    evidence.correct_count = sum(result.is_correct for result in window)
    evidence.missing_label_count = precision.count_missing_results(results)
    evidence.failing_classes = precision.find_failing_classes(results)
    evidence.is_validated = evidence.missing_label_count == 0


def _filter_evidence(version: ModelVersion) -> QuerySet[AdviceEvidence]:
    evidence = AdviceEvidence.objects.filter(version__campaign=version.campaign_id, version__kind=version.kind)
    return evidence.select_related("version").defer("version__metrics", "version__reason")


def _load_lineage(version: ModelVersion) -> list[AdviceEvidence]:
    evidence_by_version: dict[int | None, AdviceEvidence] = dict(_filter_evidence(version).in_bulk())
    lineage: list[AdviceEvidence] = []
    evidence = evidence_by_version.get(version.pk)
    while evidence and len(lineage) < MAX_LINEAGE_LENGTH:
        lineage.append(evidence)
        evidence = evidence_by_version.get(evidence.inherited_from_id)
    return lineage


def _revoke_outside_lineage(lineage: Sequence[AdviceEvidence], current: ModelVersion) -> None:
    revoked = _filter_evidence(current).filter(is_validated=True).exclude(pk__in=[evidence.pk for evidence in lineage])
    model_names = [str(evidence.version) for evidence in revoked]
    if model_names:
        revoked.update(is_validated=False, threshold=None)
        _mark_observations_changed(current, model_names)


def _mark_observations_changed(version: ModelVersion, model_names: Collection[str]) -> None:
    """Put the observations whose advice may have changed into the change feed, so that clients fetch them again."""
    observations = version.campaign.observations.filter(
        kind=version.kind, is_confirmed=False, prediction__model__in=model_names, prediction__flags=[]
    )
    if model_names:
        observations.update(status=F("status"))  # fires the change feed's trigger
