"""Creates and configures the Label Studio project of a `ReviewProject`."""

from backend.core.hashing import compute_digest
from labeling.forms import FORMS
from labeling.label_studio import accounts
from labeling.label_studio.client import MODEL_VERSION, LabelStudioClient, RemoteProject
from labeling.label_studio.signed_urls import build_webhook_url
from labeling.label_studio.types import ProjectConfig
from labeling.models import REMOVED_STATES, ReviewProject, ReviewTask
from labeling.sharing import can_send_tasks

# The columns of the task list that hold JSON or mean nothing to an expert.
HIDDEN_COLUMNS = (
    *(f"tasks:data.{key}" for key in ("heading", "options", "second_options", "brush_options", "verdicts", "task")),
    *(f"tasks:{key}" for key in ("annotations_results", "predictions_results", "annotations_ids", "inner_id")),
    *(f"tasks:{key}" for key in ("predictions_model_versions", "file_upload", "storage_filename", "draft_exists")),
    *(f"tasks:{key}" for key in ("total_predictions", "created_at", "updated_at", "updated_by", "avg_lead_time")),
)


def ensure_remote_project(project: ReviewProject, client: LabelStudioClient, server_id: str) -> RemoteProject | None:
    """Return the configured remote project. If it is missing, create it, or return None if no tasks may be sent.

    The fields of `project` are updated, but not saved.
    """
    remote_project = client.find_project(str(project.key), project.remote_id)
    if remote_project is None:
        project.tasks.exclude(state__in=REMOVED_STATES).update(state=ReviewTask.State.GONE)
        project.remote_id = None
        project.poll_cursor = None
        if not can_send_tasks(project.campaign):
            return None
        remote_project = client.create_project(_build_config(project))
    accounts.invite_reviewers(project.campaign, server_id)
    _update_config(project, client, server_id, remote_project.id)
    return remote_project


def _build_config(project: ReviewProject) -> ProjectConfig:
    form = FORMS[project.kind]
    return {
        "title": f"{project.campaign.name[:40]}: {project.kind}",
        "description": f"Managed by Spadework, which finds it by this line: {project.key}",
        "label_config": form.CONFIG,
        "expert_instruction": form.INSTRUCTIONS,
        "model_version": MODEL_VERSION,
        "show_collab_predictions": True,
        "enable_empty_annotation": False,
    }


def _update_config(project: ReviewProject, client: LabelStudioClient, server_id: str, remote_id: int) -> None:
    """Configure the remote project and schedule a full poll, if any input has changed since the last time."""
    campaign = project.campaign
    config = _build_config(project)
    webhook_url = build_webhook_url(project)
    class_codes = list(campaign.get_vocabulary(project.kind))
    reviewers = list(accounts.get_accounts(campaign, server_id).values_list("address", "member__review_email"))
    config_digest = compute_digest(
        [
            HIDDEN_COLUMNS,
            remote_id,
            config,
            webhook_url,
            client.public_url,
            class_codes,
            server_id,
            can_send_tasks(campaign),
            reviewers,
        ]
    )
    if project.remote_id is not None and project.config_digest == config_digest:
        return
    client.configure_project(remote_id, config, webhook_url)
    client.hide_columns(remote_id, HIDDEN_COLUMNS)
    project.remote_id = remote_id
    project.config_digest = config_digest
    project.server_id = server_id
    project.url = f"{client.public_url}/projects/{remote_id}/data"
    project.invite_url = client.fetch_invite_url()
    project.full_poll_at = None  # annotations by a new reviewer, or with a new class, may count now
