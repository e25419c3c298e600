"""The Label Studio API client. Only this module imports the SDK."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, cast
from urllib.parse import urlsplit

import httpx
from django.conf import settings
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError
from label_studio_sdk.core.request_options import RequestOptions

from backend.campaigns.models import Campaign
from labeling.label_studio.types import Annotation, ProjectConfig, TaskContent

CLIENT_ERRORS = (ApiError, httpx.HTTPError)
PAGE_SIZE = 100
LIST_MODES = ("explore", "labeling")  # the task list on its own, and beside a task
TASK_FIELDS = ("id", "data", "annotations", "updated_by", "draft_exists")
ANNOTATION_FIELDS = (
    "result",
    "was_cancelled",
    "completed_by",
    "updated_by",
    "parent_prediction",
    "lead_time",
    "updated_at",
)
# A project shows only the predictions that have its `model_version`. A constant keeps all of them visible.
MODEL_VERSION = "spadework"


@dataclass(frozen=True)
class RemoteProject:
    id: int
    description: str
    task_count: int
    fetched_at: datetime  # by Label Studio's clock, which may differ from this machine's


@dataclass(frozen=True)
class RemoteTask:
    id: int
    key: str  # `ReviewTask.key`, if Spadework created the task
    annotations: list[Annotation]
    last_editor_id: int | None
    has_draft: bool


class LabelStudioClient:
    """A client of one server. Every method can raise one of `CLIENT_ERRORS`."""

    def __init__(self, url: str, api_key: str, public_url: str) -> None:
        self.public_url = public_url
        self.sdk: Any = LabelStudio(base_url=url, api_key=api_key, timeout=30, max_retries=0)
        self._token_owner_ids: dict[str, int] = {}

    def fetch_invite_url(self) -> str:
        invite_url = urlsplit(self.sdk.organizations.invites.get_invite_link().invite_url)
        return f"{self.public_url}/user/signup/?{invite_url.query}"

    def fetch_server_id(self) -> str:
        """Return an id that is the same under every URL of the server, and that changes when the server is wiped."""
        created_at = min(organization.created_at for organization in self.sdk.organizations.list())
        return created_at.astimezone(UTC).isoformat()

    def get_token_owner_id(self, server_id: str) -> int:
        """Return the account of the access token. It is fetched once for each `server_id`."""
        if server_id not in self._token_owner_ids:
            self._token_owner_ids[server_id] = self.sdk.users.whoami().id
        return self._token_owner_ids[server_id]

    def fetch_account_addresses(self) -> dict[int, str]:
        """Return the lowercase e-mail address of every account, by its id."""
        users = self.sdk.users.list(request_options=_select_fields("id", "email"))
        return {user.id: user.email.lower() for user in users}

    def find_project(self, marker: str, expected_id: int | None) -> RemoteProject | None:
        """Return the project whose description contains `marker`. The project `expected_id` is checked first."""
        if expected_id:
            with _suppress_status(404):
                project = self._fetch_project(expected_id)
                if marker in project.description:
                    return project
        for listed_project in self.sdk.projects.list(include="id,description", page_size=PAGE_SIZE):
            if marker in (listed_project.description or ""):
                return self._fetch_project(listed_project.id)
        return None

    def create_project(self, config: ProjectConfig) -> RemoteProject:
        return self._fetch_project(self.sdk.projects.create(**config).id)

    def configure_project(self, project_id: int, config: ProjectConfig, webhook_url: str) -> None:
        """Apply `config`, and register `webhook_url` if the server allows it."""
        self.sdk.projects.update(project_id, **config)
        if any(webhook.url == webhook_url for webhook in self.sdk.webhooks.list(project=project_id)):
            return
        with _suppress_status(400, 403):  # local URLs are rejected by default, and polling works without a webhook
            self.sdk.webhooks.create(
                url=webhook_url,
                project=project_id,
                actions=["ANNOTATION_CREATED", "ANNOTATION_UPDATED", "ANNOTATIONS_DELETED"],
                send_for_all_actions=False,
                send_payload=False,
            )

    def hide_columns(self, project_id: int, column_ids: Sequence[str]) -> None:
        """Hide columns in every tab of the project's task list. A new project has no stored tab, so one is created."""
        views = self.sdk.views.list(project=project_id)
        if not views:
            hidden_columns = {mode: list(column_ids) for mode in LIST_MODES}
            data = {"title": "Tasks", "type": "list", "target": "tasks", "hiddenColumns": hidden_columns}
            self.sdk.views.create(project=project_id, data=data)
        for view in views:
            data = view.data or {}
            previous = cast(dict[str, list[str]], data.get("hiddenColumns") or {})
            hidden_columns = {mode: sorted({*previous.get(mode, []), *column_ids}) for mode in LIST_MODES}
            self.sdk.views.update(str(view.id), project=project_id, data=data | {"hiddenColumns": hidden_columns})

    def list_tasks(self, project_id: int, updated_after: datetime | None = None) -> Iterator[RemoteTask]:
        """Yield the project's tasks. Pagination is by id, so that a concurrent deletion cannot make it skip a task."""
        filters = []
        if updated_after:
            timestamp = updated_after.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            filters.append(
                {"filter": "filter:tasks:updated_at", "operator": "greater", "type": "Datetime", "value": timestamp}
            )
        last_id = 0
        while True:
            id_filter = {"filter": "filter:tasks:id", "operator": "greater", "type": "Number", "value": last_id}
            query = {"filters": {"conjunction": "and", "items": [*filters, id_filter]}, "ordering": ["tasks:id"]}
            page = self.sdk.tasks.list(
                project=project_id,
                query=json.dumps(query),
                page_size=PAGE_SIZE,
                fields="all",
                include=",".join(TASK_FIELDS + ANNOTATION_FIELDS),
                resolve_uri=False,
            ).items
            yield from map(_parse_task, page)
            if len(page) < PAGE_SIZE:
                return
            last_id = page[-1].id

    def create_tasks(self, project_id: int, contents: Sequence[TaskContent]) -> list[int]:
        """Import the tasks, and return their ids in the order of `contents`."""
        response = self.sdk.projects.import_tasks(project_id, request=list(contents), return_task_ids=True)
        return sorted(response.task_ids)

    def replace_task(self, task_id: int, content: TaskContent) -> None:
        """Replace the data and the predictions of the task, if it exists."""
        with _suppress_status(404):
            self.sdk.tasks.update(task_id, data=content["data"])
            for old_prediction in self.sdk.predictions.list(task=task_id):
                self.sdk.predictions.delete(old_prediction.id)
            for prediction in content["predictions"]:
                self.sdk.predictions.create(task=task_id, **prediction)

    def set_overlap(self, task_id: int, overlap: int, *, is_done: bool) -> None:
        with _suppress_status(404):
            self.sdk.tasks.update(task_id, overlap=overlap, is_labeled=is_done)

    def has_annotation_or_draft(self, task_id: int) -> bool:
        with _suppress_status(404):
            task = self.sdk.tasks.get(str(task_id))
            return bool(task.total_annotations or task.draft_exists)  # `drafts` lists only the token owner's
        return False

    def delete_task(self, task_id: int) -> None:
        with _suppress_status(404):
            self.sdk.tasks.delete(task_id)

    def _fetch_project(self, project_id: int) -> RemoteProject:
        response = self.sdk.projects.with_raw_response.get(
            project_id, request_options=_select_fields("description", "task_number")
        )
        return RemoteProject(
            id=project_id,
            description=response.data.description or "",
            task_count=response.data.task_number or 0,
            fetched_at=parsedate_to_datetime(response.headers["date"]),
        )


def get_client(campaign: Campaign) -> LabelStudioClient:
    """Return the client of the campaign's own server, or else of the installation's."""
    own_server = getattr(campaign, "own_label_studio", None)
    if own_server is None:
        return get_installation_client()
    url = own_server.url.rstrip("/")
    return _get_cached_client(url, own_server.api_key, url)


def get_installation_client() -> LabelStudioClient:
    return _get_cached_client(
        settings.LABEL_STUDIO_URL, settings.LABEL_STUDIO_API_KEY, settings.LABEL_STUDIO_PUBLIC_URL
    )


def describe_error(error: Exception) -> str:
    """Return a message for curators. It omits the response body, because a curator can choose the server's URL."""
    if not isinstance(error, ApiError):
        return f"Label Studio cannot be reached ({type(error).__name__})."
    if error.status_code == 401:
        return "Label Studio does not accept the access token."
    return f"Label Studio responded with status {error.status_code}."


_get_cached_client = cache(LabelStudioClient)


def _select_fields(*field_names: str) -> RequestOptions:
    """Return options that limit the response to `field_names`, so that the server runs no queries for the others."""
    return {"additional_query_parameters": {"include": ",".join(field_names)}}


def _parse_task(task: Any) -> RemoteTask:
    return RemoteTask(
        id=task.id,
        key=str(task.data.get("task")),
        annotations=task.annotations or [],
        last_editor_id=task.updated_by[0]["user_id"] if task.updated_by else None,
        has_draft=bool(task.draft_exists),
    )


@contextmanager
def _suppress_status(*status_codes: int) -> Iterator[None]:
    """Suppress an error response that has one of `status_codes`."""
    try:
        yield
    except ApiError as error:
        if error.status_code not in status_codes:
            raise
