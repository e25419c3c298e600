"""Admin pages for a campaign's background jobs."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils import timezone

from backend.curation.admin.actions import offer_when
from backend.curation.admin.base import ReadOnlyAdmin
from backend.curation.reports.job_titles import format_job_title
from backend.jobs.models import Job
from backend.jobs.services import requeue_job


def render_job_status(job: Job) -> str:
    """Render the state and progress of `job`, which the page then keeps current."""
    return render_to_string("curation/job_status.html", {"job": job})


class DismissedFilter(admin.SimpleListFilter):
    title = parameter_name = "dismissed"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("yes", "Dismissed")]

    def choices(self, changelist: Any) -> Any:
        default_choice, *other_choices = super().choices(changelist)
        return [{**default_choice, "display": "Not dismissed"}, *other_choices]

    def queryset(self, request: HttpRequest, jobs: QuerySet[Job]) -> QuerySet[Job]:
        if request.method == "POST" and "next" in request.POST:  # an action from a job's page, dismissed or not
            return jobs
        return jobs.filter(dismissed_at__isnull=not self.value())


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    campaign_lookup = "arguments__campaign_id"
    list_display = ["format_title", "render_status", "created_at"]
    list_filter = ["status", DismissedFilter]
    show_full_result_count = False
    fields = ["message", "attempt_count", "created_at", "started_at", "finished_at"]
    actions = ["requeue_jobs", "dismiss_jobs"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.status_view)
        return [path("<int:pk>/status", view, name="job_status"), *super().get_urls()]

    def status_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        return HttpResponse(render_job_status(get_object_or_404(self.get_queryset(request), pk=pk)))

    @admin.display(description="job")
    def format_title(self, job: Job) -> str:
        return format_job_title(job)

    @admin.display(description="status", ordering="status")
    def render_status(self, job: Job) -> str:
        return render_job_status(job)

    @admin.action(description="Run again")
    @offer_when(lambda job: job.status == Job.Status.FAILED)
    def requeue_jobs(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        queued_ids = {requeue_job(job).pk for job in jobs.exclude(status=Job.Status.QUEUED)}
        self.message_user(request, f"Queued again: {len(queued_ids)}.")

    @admin.action(description="Dismiss")
    @offer_when(lambda job: job.is_finished and not job.dismissed_at)
    def dismiss_jobs(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        finished_jobs = jobs.filter(status__in=[Job.Status.DONE, Job.Status.FAILED])
        if len(finished_jobs) < len(jobs):
            self.message_user(request, "A job can be dismissed only after it has finished.", "warning")
        self.message_user(request, f"Dismissed: {finished_jobs.update(dismissed_at=timezone.now())}.")
