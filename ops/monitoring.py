"""Endpoints for load balancers and Prometheus. The metrics come from the database, so every web process agrees."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta

import numpy as np
from django.conf import settings
from django.db.models import Count, F, Min
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily

from backend.campaigns.models import Campaign
from backend.core.queues import JOB_QUEUES, Queue
from backend.jobs.heartbeats import get_worker_liveness
from backend.jobs.models import Job
from backend.labels.models import Label, Vote
from backend.observations.models import Observation
from labeling.models import ReviewProject, ReviewTask
from ops import checks

LATENCY_SAMPLE_SIZE = 500


@require_safe
def report_readiness(request: HttpRequest) -> JsonResponse:
    """Respond with only the names of the failing checks, since their messages may contain internal URLs."""
    failing_names = [name for name in checks.SUBMISSION_CHECKS if checks.run_check(name)]
    if failing_names:
        return JsonResponse({"status": "not ready", "failing": failing_names}, status=503)
    return JsonResponse({"status": "ok", "failing": []})


@require_safe
def report_metrics(request: HttpRequest) -> HttpResponse:
    if not _may_read_metrics(request):
        return JsonResponse({"detail": "Send SPADEWORK_METRICS_TOKEN as a bearer token."}, status=403)
    return HttpResponse(generate_latest(_Collector()), CONTENT_TYPE_LATEST)


def _may_read_metrics(request: HttpRequest) -> bool:
    """Require the token if one is configured, and otherwise a direct request from this machine."""
    if settings.METRICS_TOKEN:
        return constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}")
    is_proxied = any(name.startswith("X-Forwarded") for name in request.headers)
    return request.META.get("REMOTE_ADDR") == "127.0.0.1" and not is_proxied


class _Collector:
    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from _collect_queue_metrics()
        yield from _collect_latency_metrics()
        yield from _collect_health_metrics()


def _collect_queue_metrics() -> Iterator[GaugeMetricFamily]:
    now = timezone.now()
    queued_jobs = Job.objects.filter(status=Job.Status.QUEUED)
    backlogs = {
        queue.value: queued_jobs.filter(queue=queue).aggregate(count=Count("pk"), oldest=Min("created_at"))
        for queue in JOB_QUEUES
    }
    submissions = Observation.objects.filter_awaiting_first_prediction()
    backlogs[Queue.INFERENCE.value] = submissions.aggregate(count=Count("pk"), oldest=Min("received_at"))
    lengths = {name: backlog["count"] for name, backlog in backlogs.items()}
    ages = {name: (now - (backlog["oldest"] or now)).total_seconds() for name, backlog in backlogs.items()}
    yield _build_gauge("queue_length", "Queued submissions and jobs", "queue", lengths)
    yield _build_gauge("queue_age_seconds", "Age of the oldest queued item", "queue", ages)
    pending_count = Observation.objects.filter_pending().count()
    yield GaugeMetricFamily("spadework_answers_owed", "Pending predictions, also for imports", pending_count)


def _collect_latency_metrics() -> Iterator[GaugeMetricFamily]:
    latest_ids = Observation.objects.order_by("-id")[:LATENCY_SAMPLE_SIZE].values("pk")
    submissions = Observation.objects.filter_submitted().filter(pk__in=latest_ids, processed_at__isnull=False)
    latencies = submissions.values_list(F("processed_at") - F("received_at"), flat=True)
    yield _build_quantile_gauge("answer_seconds", "From arrival to prediction, for the latest submissions", latencies)

    labels = Label.objects.filter(source=Vote.Source.EXPERT, value__isnull=False).order_by("-changed_at")
    lags = labels.values_list(F("changed_at") - F("observation__received_at"), flat=True)[:LATENCY_SAMPLE_SIZE]
    yield _build_quantile_gauge("label_lag_seconds", "From arrival to an expert's label, for the latest labels", lags)


def _collect_health_metrics() -> Iterator[GaugeMetricFamily]:
    yield _build_gauge("worker_up", "Whether the queue's worker has a recent heartbeat", "queue", get_worker_liveness())
    failed_count = Observation.objects.filter(campaign__in=Campaign.objects.all()).filter_failed().count()
    yield GaugeMetricFamily("spadework_failed_observations", "Observations with unreadable files", failed_count)
    open_task_count = ReviewTask.objects.filter(state=ReviewTask.State.OPEN).count()
    yield GaugeMetricFamily("spadework_open_tasks", "Open tasks in Label Studio", open_task_count)
    problem_count = ReviewProject.objects.exclude(last_error="").count()
    yield GaugeMetricFamily("spadework_review_problems", "Projects whose last synchronisation failed", problem_count)


def _build_gauge(name: str, description: str, label_name: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"spadework_{name}", description, labels=[label_name])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family


def _build_quantile_gauge(name: str, description: str, durations: Iterable[timedelta]) -> GaugeMetricFamily:
    seconds = [duration.total_seconds() for duration in durations]
    values = {str(level): float(np.quantile(seconds, level)) for level in (0.5, 0.95)} if seconds else {}
    return _build_gauge(name, description, "quantile", values)
