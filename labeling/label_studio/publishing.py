"""Pushes tasks to Label Studio: creates, updates and deletes them."""

from collections.abc import Collection, Iterable
from itertools import batched

from django.db.models import Q

from backend.campaigns.questions.answers import format_answer
from backend.core.hashing import compute_digest
from backend.learning.feature_cache import MISSING_FILE_MESSAGE
from backend.learning.serving import get_current_version
from backend.observations import files
from backend.observations.models import Observation
from backend.observations.state import mark_failed, request_backlog_predictions
from labeling import queue
from labeling.forms import FORMS
from labeling.label_studio.client import MODEL_VERSION, LabelStudioClient
from labeling.label_studio.signed_urls import build_image_url
from labeling.label_studio.types import Preannotation, TaskContent
from labeling.models import ACTIVE_STATES, REMOVED_STATES, UNVOTED_STATES, ReviewProject, ReviewTask
from ml.contract import UnreadableFileError

IMPORT_BATCH_SIZE = 100

State = ReviewTask.State


class TaskPublisher:
    """Changes one project's tasks, both in Label Studio and in the database."""

    def __init__(self, project: ReviewProject, client: LabelStudioClient, remote_project_id: int) -> None:
        self.project = project
        self.client = client
        self.remote_project_id = remote_project_id
        self.form = FORMS[project.kind]
        self.vocabulary = project.campaign.get_vocabulary(project.kind)
        self.questions = [
            question for question in project.campaign.get_questions(project.kind) if question.shown_to_experts
        ]

    def create_tasks(self, new_tasks: Iterable[ReviewTask]) -> None:
        """Save `new_tasks` and import them, except those whose images cannot be rendered."""
        for batch in batched(new_tasks, IMPORT_BATCH_SIZE, strict=False):
            tasks = [task for task in batch if _render_images(task.observation)]
            if not tasks:
                continue
            contents = [self._build_content(task) for task in tasks]
            # Label Studio does not deduplicate imports. If the response is lost, the next poll matches these keys.
            ReviewTask.objects.bulk_create(tasks)
            remote_ids = self.client.create_tasks(self.remote_project_id, contents)
            for task, content, remote_id in zip(tasks, contents, remote_ids, strict=True):
                task.remote_id = remote_id
                task.content_digest = compute_digest(content)
            ReviewTask.objects.bulk_update(tasks, ["remote_id", "content_digest"])

    def refresh_unvoted_tasks(self) -> None:
        """Update the tasks that have no vote to the current model, vocabulary and public URL."""
        tasks = self.project.tasks.filter(state__in=UNVOTED_STATES)
        if version := get_current_version(self.project.campaign_id, self.project.kind):
            observations = Observation.objects.filter(pk__in=tasks.values("observation"))
            request_backlog_predictions(observations.filter(~Q(prediction__model=str(version))))
        for task in tasks.select_related("observation").prefetch_related("observation__files"):
            if not task.remote_id:
                continue
            content = self._build_content(task)
            content_digest = compute_digest(content)
            if task.content_digest != content_digest:
                self.client.replace_task(task.remote_id, content)
            elif task.prediction == task.observation.prediction:
                continue
            task.content_digest = content_digest
            task.prediction = task.observation.prediction
            task.save()

    def update_overlaps(self, voted_task_ids: Collection[int]) -> None:
        """Set each task's overlap to collect its missing votes. `voted_task_ids` come from the last poll.

        Label Studio offers a task to one expert after another, until it has `overlap` annotations.
        """
        undecided = queue.get_backlog(self.project).filter(label__isnull=True, expert_vote_count__gt=0)
        may_reopen = Q(state=State.VOTED) & (Q(pk__in=voted_task_ids) | Q(observation__in=undecided))
        tasks = self.project.tasks.filter(Q(state__in=ACTIVE_STATES) | may_reopen, remote_id__isnull=False)
        for task in tasks.select_related("observation"):
            missing_vote_count = max(0, queue.count_missing_votes(self.project, task))
            overlap = max(1, task.annotation_count + missing_vote_count)
            state = task.state
            if task.vote_count:
                state = State.SHARED if missing_vote_count else State.VOTED
            if task.remote_id and (overlap != task.overlap or state != task.state):
                self.client.set_overlap(task.remote_id, overlap, is_done=task.annotation_count >= overlap)
                task.overlap = overlap
                task.state = state
                task.save()

    def withdraw_tasks(self, tasks: Iterable[ReviewTask]) -> None:
        """Delete `tasks` from Label Studio, except those with an annotation or a draft, which would be lost."""
        for task in tasks:
            if not (task.remote_id and self.client.has_annotation_or_draft(task.remote_id)):
                self._delete_task(task, State.WITHDRAWN)

    def delete_excluded_tasks(self) -> None:
        """Delete the tasks of excluded observations from Label Studio, annotated or not. Their votes are kept."""
        for task in self.project.tasks.exclude(state__in=REMOVED_STATES).exclude(observation__excluded=""):
            self._delete_task(task, State.GONE if task.annotation_count else State.WITHDRAWN)

    def _delete_task(self, task: ReviewTask, new_state: ReviewTask.State) -> None:
        if task.remote_id:
            self.client.delete_task(task.remote_id)
        task.state = new_state
        task.save()

    def _build_content(self, task: ReviewTask) -> TaskContent:
        """Return what is sent. Every account on the server can read it, so it has no position, place, time or name."""
        observation = task.observation
        prediction = observation.prediction if task.reason == ReviewTask.Reason.CHOSEN else None
        image_urls = [build_image_url(task, file.number) for file in observation.files.all()]
        data = {
            "answers": self._format_answers(observation),
            **self.form.build_task_data(image_urls, prediction, self.vocabulary),
            "task": str(task.key),
        }
        if not prediction:
            return {"data": data, "predictions": []}
        preannotation = Preannotation(
            model_version=MODEL_VERSION,
            score=prediction["confidence"],
            result=self.form.build_preannotation(prediction),
        )
        return {"data": data, "predictions": [preannotation]}

    def _format_answers(self, observation: Observation) -> str:
        """Return a line for each answered question that experts may see."""
        answers = [
            (question.text, format_answer(question, observation.attributes.get(question.key)))
            for question in self.questions
        ]
        return "\n".join(f"{text}: {answer}" for text, answer in answers if answer)


def _render_images(observation: Observation) -> bool:
    """Cache the upright images, so that no expert waits for one. On failure, fail `observation` and return False."""
    try:
        for file in observation.files.all():
            files.get_upright_image(file)
    except FileNotFoundError:
        mark_failed(observation, MISSING_FILE_MESSAGE)
        return False
    except UnreadableFileError as error:
        mark_failed(observation, f"No image could be rendered for review: {error}")
        return False
    return True
