from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from backend.jobs.models import Job
from backend.jobs.runner import execute_job


class Command(BaseCommand):
    help = "Run a job that a worker has claimed. Workers call this themselves."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("job_id", type=int)

    def handle(self, job_id: int, **options: Any) -> None:
        execute_job(Job.objects.get(pk=job_id))
