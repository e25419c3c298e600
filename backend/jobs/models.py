from typing import Any

from django.db import models

from backend.core.queues import JOB_QUEUES, Queue

QUEUE_CHOICES = [(queue.value, queue.title()) for queue in JOB_QUEUES]


class Job(models.Model):
    """A call of the handler registered for `name`, in a subprocess. Its return value becomes `message`."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    name = models.CharField(max_length=200)  # a JobName: see registry.py
    arguments = models.JSONField()
    subject = models.CharField(max_length=200, help_text="Jobs with one subject run one after another.")
    queue = models.CharField(max_length=10, choices=QUEUE_CHOICES, default=Queue.DEFAULT.value)
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    progress = models.FloatField(default=0)
    message = models.TextField(blank=True)
    attempt_count = models.PositiveSmallIntegerField(default=0)
    lease_until = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    dismissed_at = models.DateTimeField(null=True)  # a curator has hidden it from the overview and the list

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["subject", "status"],
                condition=models.Q(status__in=["queued", "running"]),
                name="one_job_queued_and_one_running",
            )
        ]
        indexes = [models.Index(fields=["subject", "-id"])]

    def __str__(self) -> str:
        return self.subject

    @property
    def is_finished(self) -> bool:
        return self.status in (self.Status.DONE, self.Status.FAILED)

    def update_if_leased(self, **fields: Any) -> None:
        """Update `fields` in the row, unless this attempt's lease expired and another worker claimed the job."""
        Job.objects.filter(pk=self.pk, status=self.Status.RUNNING, attempt_count=self.attempt_count).update(**fields)

    def report_progress(self, progress: float, message: str) -> None:
        """Store `progress`, a fraction from 0 to 1, and a description of the current step."""
        self.update_if_leased(progress=progress, message=message)


class Heartbeat(models.Model):
    """The last time that a worker was alive. `worker` is the name of its queue."""

    worker = models.CharField(max_length=20, primary_key=True)
    seen_at = models.DateTimeField(auto_now=True)
