from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from backend.core.commands import ServiceCommand
from labeling.sharing import describe_sharing_request, get_sharing_requests
from ops.checks import CHECKS, run_check


class Command(ServiceCommand):
    help = "Check this installation, and print each problem with its remedy."

    def handle(self, **options: Any) -> None:
        problems = {name: run_check(name) for name in CHECKS}
        for name, problem in problems.items():
            status = problem or "ok"
            if name == "backups" and not settings.BACKUPS:
                status = "Not scheduled. Set SPADEWORK_BACKUPS to a directory."
            self.stdout.write(f"{name:<14}{status}")
        if not problems["database"] and not problems["schema"]:
            for campaign in get_sharing_requests():
                self.stdout.write(f"{'question':<14}{describe_sharing_request(campaign)}")
        problem_count = sum(map(bool, problems.values()))
        if problem_count:
            raise CommandError(f"{problem_count} of {len(CHECKS)} checks failed.")
