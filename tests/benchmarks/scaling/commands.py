"""An operation for each management command and periodic task. Their input files have the same size at every scale."""

import io
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

from django.apps import apps
from django.core.management import CommandError, call_command, get_commands
from django.utils.module_loading import autodiscover_modules

from backend.celery import PERIODIC_TASKS, app
from backend.core.queues import REVIEW_SYNC_TASK
from backend.curation.exports.observations import get_kinds_by_format
from backend.curation.model_packages.requests import get_package_path
from backend.maps.downloads import TABLE_FORMATS
from labeling import duplicates, metrics, queue
from labeling.label_studio.publishing import TaskPublisher
from ml.leaf.synthetic import write_class_directories
from ml.spectra.synthetic import write_library
from tests.benchmarks.scaling.measurement import Operation
from tests.benchmarks.scaling.survey import SLUG
from tests.benchmarks.test_lab_import import write_lab_sheet
from tests.benchmarks.test_site_import import CRS, write_sites
from tests.support import areas, databases
from tests.support.admin import run_jobs
from tests.support.servers import CHECKOUT

OUTPUT = "OUTPUT"  # stands for a new path in an argument list
MODULES_THAT_WAIT = ("management.commands.train", "management.commands.import_model", "cli.mapping")
SKIPPED_COMMANDS = {
    "create_demo": "it creates a campaign of its own",
    "prepare": "it runs before there are any rows",
    "run_job": "every job here calls its handler",
    "translate": "it reads no survey data",
}


def list_command_lines(survey):
    directory = survey.directory
    write_class_directories(directory / "new-leaves", 2, first_seed=5000)
    write_library(directory / "new-library.csv", 10)
    write_sites(directory / "new-sites.csv", 100, first_index=100)
    write_lab_sheet(directory / "lab.csv", 100)
    map_options = [SLUG, "--dem", directory / "dem.tif", "--crs", areas.CRS, "--out", OUTPUT]
    formats = [*TABLE_FORMATS, *get_kinds_by_format(), "aqp", "dataset"]
    package_path = get_package_path(survey.campaign.current_models.get(kind="leaf").version)
    return {
        "create_campaign": ["new"],
        "create_campaign --from": ["new", "--from", SLUG],
        "add_member": [SLUG, "someone", "--role", "viewer"],
        "share_label_studio": [SLUG, "--stop"],
        "invite": [SLUG],
        "revoke_tokens": [SLUG, "surveyor"],
        "add_instrument": [SLUG, "New"],
        "import_data leaf": [SLUG, "leaf", directory / "new-leaves"],
        "import_data spectrum": [SLUG, "spectrum", directory / "new-library.csv", "--prefix", "new"],
        "import_data site": [SLUG, "site", directory / "new-sites.csv", "--crs", CRS],
        "import_data --withdraw": [SLUG, "site", "--withdraw", "sites.csv"],
        "import_lab": [SLUG, directory / "lab.csv"],
        "train": [SLUG, "leaf"],
        "export_model": [SLUG, "leaf", "--out", OUTPUT],
        "import_model": [SLUG, directory / "files" / package_path],
        "soil_map": [*map_options, "--points", directory / "points.csv", "--target", "soil", "--method", "cart"],
        "plan_samples": map_options,
        **{f"export_data {name}": [SLUG, "--format", name, "--out", OUTPUT] for name in formats},
        "export_data publication": [
            *(SLUG, "--format", "publication", "--out", OUTPUT),
            *("--author", "Surveyor", "--licence", "CC-BY-4.0"),
        ],
    }


def run_command(name, *arguments):
    """Run a command, and its jobs in this process."""
    with ExitStack() as stack:
        output_path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "output")
        for module in MODULES_THAT_WAIT:
            stack.enter_context(patch(f"backend.curation.{module}.wait_for_job", run_job))
        arguments = [output_path if argument == OUTPUT else argument for argument in arguments]
        call_command(name, *map(str, arguments), stdout=io.StringIO(), stderr=io.StringIO())


def run_job(job):
    run_jobs()
    job.refresh_from_db()


def run_doctor():
    with suppress(CommandError):  # no worker is running
        run_command("doctor")


def restore_backup(path):
    with databases.create_empty_database() as name, databases.use_database(name):
        run_command("restore", path)


def rank_backlog(project):
    project.ranked_model_version = ""
    queue.update_ranking(project)


def run_review_pass(project):
    """Run the steps of a synchronisation that do not call Label Studio, for a queue that has free capacity."""
    publisher = TaskPublisher(project, client=None, remote_project_id=0)
    publisher.delete_excluded_tasks()
    duplicates.propagate_labels(project)
    publisher.withdraw_tasks(queue.get_obsolete_tasks(project))
    queue.update_ranking(project)
    publisher.update_overlaps([])
    assert queue.select_next_tasks(project)
    metrics.describe_field_accuracy(project)


def iter_command_operations(survey):
    command_lines = list_command_lines(survey)
    own_apps = {config.name for config in apps.get_app_configs() if Path(config.path).is_relative_to(CHECKOUT)}
    own_commands = {name for name, app_name in get_commands().items() if app_name in own_apps}
    covered_commands = {name.split()[0] for name in command_lines} | {"backup", "restore", "doctor"}
    assert own_commands - SKIPPED_COMMANDS.keys() == covered_commands

    autodiscover_modules("tasks")
    for task_name in PERIODIC_TASKS.keys() - {REVIEW_SYNC_TASK}:
        yield Operation(f"task {task_name}", app.tasks[task_name].run, writes=True)
    project = survey.campaign.review_projects.get(kind="leaf")
    yield Operation("task: rank the backlog", partial(rank_backlog, project), writes=True)
    yield Operation("task: refill the review queue", partial(run_review_pass, project), writes=True)
    backup_path = survey.directory / "backup.zip"
    yield Operation("$ doctor", run_doctor)
    yield Operation("$ backup", partial(run_command, "backup", backup_path))
    for name, arguments in command_lines.items():
        yield Operation(f"$ {name}", partial(run_command, name.split()[0], *arguments), writes=True)
    yield Operation("$ restore", partial(restore_backup, backup_path))
