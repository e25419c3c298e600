"""Pulls tasks and annotations from Label Studio, and reconciles them with the rows."""

from datetime import timedelta
from operator import attrgetter

from django.utils import timezone

from labeling.forms import FORMS
from labeling.label_studio import accounts
from labeling.label_studio.annotations import AnnotationParser
from labeling.label_studio.client import LabelStudioClient, RemoteProject, RemoteTask
from labeling.models import REMOVED_STATES, ReviewProject, ReviewTask

POLL_LOOKBACK = timedelta(seconds=30)  # Label Studio may commit a change some time after its `updated_at`
FULL_POLL_INTERVAL = timedelta(hours=6)

_get_polled_fields = attrgetter(
    "remote_id", "state", "vote_count", "annotation_count", "ignored_deletions", "annotation_versions"
)


def poll_annotations(project: ReviewProject, client: LabelStudioClient, remote_project: RemoteProject) -> list[int]:
    """Convert new annotations to votes, and return the ids of the polled tasks that have or had votes.

    An incremental poll reads the tasks updated since `project.poll_cursor`. A full poll reads all, and so detects
    missing tasks. Remote tasks that are erased or duplicated are deleted. `project` is updated, but not saved.
    """
    started_at = timezone.now()
    erased_keys = {str(key) for key in project.erased_tasks.values_list("key", flat=True)}
    is_full_poll = bool(erased_keys) or _is_full_poll_due(project, remote_project)
    updated_after = None
    if project.poll_cursor and not is_full_poll:
        updated_after = project.poll_cursor - POLL_LOOKBACK
    remote_tasks = list(client.list_tasks(remote_project.id, updated_after))

    # Accounts are listed after the tasks, so that they include every annotation's author.
    needs_accounts = is_full_poll or any(task.annotations or task.last_editor_id for task in remote_tasks)
    parser = _create_parser(project, client, with_accounts=needs_accounts)
    tasks = project.tasks.select_related("observation")
    if not is_full_poll:
        parser.unknown_annotators.update(project.unknown_annotators)
        tasks = tasks.filter(remote_id__in=[remote_task.id for remote_task in remote_tasks])

    unmatched_tasks = {str(task.key): task for task in tasks}
    local_keys = set(unmatched_tasks)
    voted_task_ids = []
    foreign_task_count = 0
    for remote_task in remote_tasks:
        task = unmatched_tasks.get(remote_task.key)
        # Any account can write a task's key into another task, so a stored `remote_id` must match too.
        if task and task.remote_id in (None, remote_task.id):
            del unmatched_tasks[remote_task.key]
            had_votes = task.vote_count > 0
            _update_task(task, remote_task, parser)
            if had_votes or task.vote_count:
                voted_task_ids.append(task.pk)
        elif remote_task.key in erased_keys or (remote_task.key in local_keys and _is_untouched(remote_task)):
            client.delete_task(remote_task.id)
        else:
            foreign_task_count += 1

    if is_full_poll:
        missing_tasks = project.tasks.filter(pk__in=[task.pk for task in unmatched_tasks.values()])
        missing_tasks.exclude(state__in=REMOVED_STATES).update(state=ReviewTask.State.GONE)  # their votes are kept
        project.full_poll_at = started_at
        project.foreign_task_count = foreign_task_count
    project.erased_tasks.filter(key__in=erased_keys).delete()
    project.unknown_annotators = sorted(parser.unknown_annotators)
    project.poll_cursor = remote_project.fetched_at
    return voted_task_ids


def _is_full_poll_due(project: ReviewProject, remote_project: RemoteProject) -> bool:
    """Return whether the last full poll is too old, or the rows and the server may differ in which tasks exist."""
    if project.full_poll_at is None or timezone.now() - project.full_poll_at > FULL_POLL_INTERVAL:
        return True
    existing_tasks = project.tasks.exclude(state__in=REMOVED_STATES)
    if existing_tasks.filter(remote_id=None).exists():
        return True
    return remote_project.task_count != existing_tasks.count() + project.foreign_task_count


def _is_untouched(remote_task: RemoteTask) -> bool:
    return not remote_task.annotations and not remote_task.has_draft


def _create_parser(project: ReviewProject, client: LabelStudioClient, *, with_accounts: bool) -> AnnotationParser:
    campaign = project.campaign
    form = FORMS[project.kind]
    # An old annotation may name a class that has been merged since.
    vocabulary = campaign.get_merges(project.kind) | campaign.get_vocabulary(project.kind)
    if not with_accounts:
        return AnnotationParser(form, vocabulary, addresses={}, reviewers={})
    addresses = client.fetch_account_addresses()
    token_owner_id = client.get_token_owner_id(project.server_id)
    reviewers = accounts.link_accounts(campaign, project.server_id, addresses, token_owner_id)
    return AnnotationParser(form, vocabulary, addresses, reviewers)


def _update_task(task: ReviewTask, remote_task: RemoteTask, parser: AnnotationParser) -> None:
    previous_fields = _get_polled_fields(task)
    task.remote_id = remote_task.id
    parser.update_votes(task, remote_task.annotations, remote_task.last_editor_id)
    if _get_polled_fields(task) != previous_fields:
        task.save()
