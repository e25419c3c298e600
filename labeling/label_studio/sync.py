"""Synchronises a project with Label Studio. A run may be interrupted at any point, and the next one resumes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection
from django.utils import timezone

from backend.campaigns.models import Campaign
from labeling import duplicates, metrics, queue
from labeling.label_studio.client import CLIENT_ERRORS, describe_error, get_client
from labeling.label_studio.polling import poll_annotations
from labeling.label_studio.projects import ensure_remote_project
from labeling.label_studio.publishing import TaskPublisher
from labeling.label_studio.servers import identify_server
from labeling.models import ReviewProject
from labeling.sharing import can_send_tasks

logger = logging.getLogger(__name__)


def sync_project(campaign: Campaign, kind: str) -> None:
    """Run one synchronisation, unless another is using the same server. An API error is stored in `last_error`."""
    with _try_lock_server(campaign) as is_locked:
        if not is_locked:
            return
        project, _ = ReviewProject.objects.get_or_create(campaign=campaign, kind=kind)
        project.campaign = campaign
        try:
            if project.remote_id or can_send_tasks(campaign) or hasattr(campaign, "own_label_studio"):
                _run_sync(project)
            project.last_error = ""
        except CLIENT_ERRORS as error:
            project.last_error = describe_error(error)
            logger.warning("%s: %s", project, project.last_error)
        if not can_send_tasks(campaign):
            project.invite_url = ""
        project.save()


def _run_sync(project: ReviewProject) -> None:
    server_id = identify_server(project.campaign)
    client = get_client(project.campaign)
    remote_project = ensure_remote_project(project, client, server_id)
    if remote_project is None:
        return
    voted_task_ids = poll_annotations(project, client, remote_project)

    publisher = TaskPublisher(project, client, remote_project.id)
    publisher.delete_excluded_tasks()
    duplicates.propagate_labels(project)
    publisher.withdraw_tasks(queue.get_obsolete_tasks(project))
    displaced_tasks = queue.update_ranking(project)
    publisher.withdraw_tasks(displaced_tasks)
    publisher.refresh_unvoted_tasks()
    publisher.update_overlaps(voted_task_ids)  # it reopens tasks, whose observations then need no new ones
    if new_tasks := queue.select_next_tasks(project):
        publisher.create_tasks(new_tasks)
        publisher.update_overlaps(voted_task_ids)

    if voted_task_ids:
        project.field_accuracy = metrics.describe_field_accuracy(project)
    project.synchronised_at = timezone.now()


@contextmanager
def _try_lock_server(campaign: Campaign) -> Iterator[bool]:
    """Try to lock the campaign's server, and yield whether that succeeded.

    On SQLite, Label Studio retries a write that conflicts with another, which creates duplicate tasks. The advisory
    lock belongs to the session and not to a transaction, because each step of a run commits separately.
    """
    server_name = campaign.slug if hasattr(campaign, "own_label_studio") else ""
    lock_name = f"synchronise {server_name}"
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", [lock_name])
        is_locked = cursor.fetchone()[0]
        try:
            yield is_locked
        finally:
            if is_locked:
                cursor.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [lock_name])
