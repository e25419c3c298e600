"""Deciding when to retrain, and enqueuing training jobs."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone

from backend.campaigns.models import Campaign
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from backend.kinds import KINDS
from backend.kinds.registry import get_learner
from backend.labels.models import Label, Vote

MAX_TRAINING_INTERVAL = timedelta(days=1)
MIN_FINE_TUNING_INTERVAL = timedelta(hours=12)
FINE_TUNING_HOURS = range(1, 4)  # in the campaign's time zone
MIN_FINE_TUNING_LABELS = 200
RETRAINING_LABEL_FRACTION = 0.05  # of all labels, so that the total training time is linear in their number
IMPORT_IDLE_TIMEOUT = timedelta(seconds=30)  # an import that changed a label more recently is still running


def request_training(
    campaign: Campaign,
    kind: str,
    *,
    only_if_changed: bool = False,
    recipe: str = "quick",
    seconds: float | None = None,
    backbone: str = "",
) -> Job:
    """Validate the options, and enqueue a job for `training.train_model`."""
    learner = get_learner(kind)
    if recipe not in learner.recipes:
        raise ValidationError(f'A {kind} model has no recipe "{recipe}", only: {", ".join(learner.recipes)}.')
    if backbone and (recipe == "quick" or not learner.nightly_recipe):
        raise ValidationError(
            f'A backbone can be named for leaves, with --full or --recipe paper. Got "{backbone}" for a {kind} model '
            f'with the recipe "{recipe}".'
        )
    return enqueue_job(
        JobName.TRAIN_MODEL,
        _get_job_subject(campaign, kind),
        campaign_id=campaign.pk,
        kind=kind,
        only_if_changed=only_if_changed,
        recipe=recipe,
        seconds=seconds,
        backbone=backbone,
    )


def is_training_due(campaign: Campaign, kind: str) -> bool:
    """Return whether enough labels have changed since the last training, or a day has passed.

    The daily training picks up fewer labels, exclusions and amendments.
    """
    now = timezone.now()
    last_job = _filter_jobs(campaign, kind).last()
    if last_job and not last_job.is_finished:
        return False
    labels = _filter_labels(campaign, kind).exclude(source=Vote.Source.COPY)
    hooks = KINDS[kind].hooks
    is_imported = hooks.build_imported_label_filter(Q(source=Vote.Source.IMPORT))
    if labels.filter(is_imported, changed_at__gt=now - IMPORT_IDLE_TIMEOUT).exists():
        return False
    since = last_job.started_at if last_job and last_job.started_at else campaign.created_at
    observations = campaign.observations.filter(kind=kind)
    if hooks.has_training_trigger(campaign, labels, since):
        return observations.exists()
    if now - since > MAX_TRAINING_INTERVAL:
        return labels.exists() or hooks.has_unlabelled_examples(observations)
    return _has_enough_new_labels(campaign, labels, since)


def is_fine_tuning_due(campaign: Campaign, kind: str) -> bool:
    """Return True once a night if there are enough labels and enough are new, but not just after campaign creation."""
    if not get_learner(kind).nightly_recipe or not campaign.tunes_nightly:
        return False
    now = timezone.now()
    if now.astimezone(ZoneInfo(campaign.time_zone)).hour not in FINE_TUNING_HOURS:
        return False
    jobs = _filter_jobs(campaign, kind)
    last_job = jobs.exclude(arguments__recipe="quick").last()
    since = last_job.created_at if last_job else campaign.created_at
    if now - since < MIN_FINE_TUNING_INTERVAL or jobs.filter(finished_at=None).exists():
        return False
    labels = _filter_labels(campaign, kind).filter(value__isnull=False)
    if labels.count() < MIN_FINE_TUNING_LABELS:
        return False
    return _has_enough_new_labels(campaign, labels, since)


def _has_enough_new_labels(campaign: Campaign, labels: QuerySet[Label], since: datetime) -> bool:
    new_count = labels.filter(changed_at__gt=since).count()
    return new_count >= campaign.retrain_after and new_count >= RETRAINING_LABEL_FRACTION * labels.count()


def _filter_jobs(campaign: Campaign, kind: str) -> QuerySet[Job]:
    return Job.objects.filter(subject=_get_job_subject(campaign, kind)).order_by("id")


def _filter_labels(campaign: Campaign, kind: str) -> QuerySet[Label]:
    return Label.objects.filter(observation__campaign=campaign, observation__kind=kind)


def _get_job_subject(campaign: Campaign, kind: str) -> str:
    return f"train {campaign.slug} {kind}"
