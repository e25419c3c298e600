"""The content of a campaign's home page. Its totals come from the rollups, so no query scans the observations."""

from collections import Counter
from datetime import timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from backend.campaigns.models import Campaign
from backend.curation.reports import plots
from backend.curation.reports.metrics import format_headline
from backend.curation.reports.next_steps import list_next_steps
from backend.curation.reports.worklists import Worklist, filter_by_worklist
from backend.jobs.heartbeats import get_worker_liveness
from backend.jobs.models import Job
from backend.kinds import KINDS
from backend.learning.advice_evidence import describe_advice_status
from backend.learning.drift import get_drift_warnings
from backend.learning.models import ModelVersion
from backend.maps.rollups import TOTAL_LEVEL, count_daily_arrivals
from backend.observations.models import Status

PLOTTED_DAY_COUNT = 60
MAX_COUNT = 10_000
MAX_LISTED_JOBS = 20
MAX_LISTED_VERSIONS = 12


class ClassCount(NamedTuple):
    kind: str
    name: str
    confirmed_count: int
    total_count: int


class WorklistLink(NamedTuple):
    title: str
    query_string: str  # for the admin's list of observations
    formatted_count: str


def build_overview(campaign: Campaign) -> dict[str, Any]:
    """Return the template context of `curation/home.html`."""
    class_counts = _count_classes(campaign)
    versions = campaign.model_versions.select_related("current").order_by("-id")[:MAX_LISTED_VERSIONS]
    pending_versions = campaign.model_versions.filter(promotion_status=ModelVersion.PromotionStatus.PENDING)
    return {
        "drift_warnings": get_drift_warnings(campaign),
        "pending_versions": pending_versions.defer("metrics"),
        "advice_status": describe_advice_status(campaign),
        "observation_count": sum(row.total_count for row in class_counts),
        "arrivals_plot": _plot_arrivals(campaign),
        "unconfirmed_counts": _count_unconfirmed(class_counts),
        "class_counts": class_counts,
        "worklists": _build_worklist_links(campaign),
        "versions": [(version, format_headline(version)) for version in versions],
        "next_steps": list_next_steps(campaign),
        "active_jobs": _get_active_jobs(campaign),
        "failed_jobs": _get_failed_jobs(campaign),
        "worker_liveness": get_worker_liveness(),
        "pending_count": _format_capped_count(campaign.observations.filter_pending()),
    }


def _count_classes(campaign: Campaign) -> list[ClassCount]:
    """Count the observations of each class, ordered by kind and then by descending confirmed count."""
    names = {(term.kind, term.code): term.name for term in campaign.terms.all()}
    rows = (
        campaign.rollups.filter(measure="", level=TOTAL_LEVEL, kind__in=KINDS)
        .values_list("kind", "current_class")
        .annotate(confirmed_count=Sum("count", filter=Q(is_confirmed=True), default=0), total_count=Sum("count"))
        .filter(total_count__gt=0)
        .order_by("kind", "-confirmed_count")
    )
    return [
        ClassCount(kind, names.get((kind, code), code or "no prediction"), confirmed_count, total_count)
        for kind, code, confirmed_count, total_count in rows
    ]


def _count_unconfirmed(class_counts: list[ClassCount]) -> dict[str, int]:
    """Count the unconfirmed observations of each kind that has any."""
    counts: Counter[str] = Counter()
    for row in class_counts:
        counts[row.kind] += row.total_count - row.confirmed_count
    return {kind: counts[kind] for kind in KINDS if counts[kind]}


def _build_worklist_links(campaign: Campaign) -> list[WorklistLink]:
    observations = campaign.observations.all()
    links = []
    for worklist in (Worklist.DISPUTED, Worklist.CONTRADICTED, Worklist.QUALITY_FLAGS, Worklist.UNCONFIRMED_SAMPLES):
        count = _format_capped_count(filter_by_worklist(observations, worklist))
        links.append(WorklistLink(str(worklist.label), f"work={worklist.value}", count))
    failed_count = _format_capped_count(observations.filter_failed())
    links.append(WorklistLink("Failed", f"status__exact={Status.FAILED}", failed_count))
    return links


def _get_active_jobs(campaign: Campaign) -> QuerySet[Job]:
    jobs = Job.objects.filter(arguments__campaign_id=campaign.pk, status__in=[Job.Status.QUEUED, Job.Status.RUNNING])
    return jobs.order_by("id")[:MAX_LISTED_JOBS]


def _get_failed_jobs(campaign: Campaign) -> list[Job]:
    """Return the latest failed jobs, except those that have been dismissed or queued again."""
    jobs = Job.objects.filter(arguments__campaign_id=campaign.pk)
    failed_jobs = jobs.filter(status=Job.Status.FAILED, dismissed_at=None).order_by("-id")[:MAX_LISTED_JOBS]
    return [job for job in failed_jobs if not jobs.filter(subject=job.subject, pk__gt=job.pk).exists()]


def _plot_arrivals(campaign: Campaign) -> str:
    """Plot each kind's observations per day in the campaign's time zone. Return "" if there are none."""
    today = timezone.localdate(timezone=ZoneInfo(campaign.time_zone))
    first_date = today - timedelta(PLOTTED_DAY_COUNT - 1)
    counts = count_daily_arrivals(campaign, first_date)
    active_kinds = {kind for kind, _ in counts}
    series = {
        kind: [(offset, counts[kind, today + timedelta(offset)]) for offset in range(1 - PLOTTED_DAY_COUNT, 1)]
        for kind in KINDS
        if kind in active_kinds
    }
    if not series:
        return ""
    return plots.render_line_plot(f"Arrivals a day since {first_date:%-d %B}", "days from today", series)


def _format_capped_count(observations: QuerySet) -> str:
    """Count up to `MAX_COUNT` rows, and append "+" at that limit."""
    count = observations[:MAX_COUNT].count()
    return f"{count:,}+" if count == MAX_COUNT else f"{count:,}"
