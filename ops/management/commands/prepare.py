import logging
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError

from backend.core.configuration import load_configuration
from backend.core.messaging import send_task_on_commit
from backend.core.queues import INFERENCE_TASK, JOB_RUNNER_TASKS
from backend.core.storage_owners import register_database
from backend.kinds import get_modelled_kinds
from backend.learning.feature_cache import get_encoder
from ops.checks import has_pending_migrations
from ops.launcher.plan import ADMINISTRATOR


class Command(BaseCommand):
    help = "Migrate the database, make the first login and fetch the backbones. `up` does this at every start."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        if has_pending_migrations():
            call_command("migrate", interactive=False, verbosity=0)
        register_database()
        if not User.objects.filter(is_superuser=True).exists():
            User.objects.create_superuser(ADMINISTRATOR, ADMINISTRATOR, load_configuration()["FIRST_PASSWORD"])
        for kind in get_modelled_kinds():
            _prepare_encoder(kind)
        send_task_on_commit(INFERENCE_TASK)  # the worker loads its backbone on the first message
        for task_name in JOB_RUNNER_TASKS.values():
            send_task_on_commit(task_name)  # its worker then sends a heartbeat as soon as it starts


def _prepare_encoder(kind: str) -> None:
    logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)  # it logs each retry
    encoder = get_encoder(kind)
    try:
        encoder.prepare()
    except Exception as error:  # the hub's HTTP client, safetensors and torch share no narrower base class
        backbone = encoder.name.partition("/")[0]
        source = settings.BACKBONE_WEIGHTS or "huggingface.co"
        cause = str(error).partition("\n")[0]
        raise CommandError(
            f"Could not load the backbone {backbone} from {source}: {type(error).__name__}: {cause}\n"
            f"Check the network, or set SPADEWORK_WEIGHTS to a directory that holds {backbone}/model.safetensors."
        ) from error
