from django.core.signing import BadSignature, Signer
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from backend.core.messaging import send_task_on_commit
from backend.core.queues import REVIEW_SYNC_TASK
from backend.observations import files
from labeling.label_studio.signed_urls import image_signer, webhook_signer
from labeling.models import REMOVED_STATES, ReviewTask


@require_safe
def serve_image(request: HttpRequest, signed_value: str) -> HttpResponse:
    """Return a task's image, while the task exists in Label Studio and its observation is not excluded."""
    task_key, file_number = _unsign_or_404(image_signer, signed_value).split("-")
    existing_tasks = ReviewTask.objects.exclude(state__in=REMOVED_STATES)
    task = get_object_or_404(existing_tasks, key=task_key, observation__excluded="")
    file = get_object_or_404(task.observation.files, number=file_number)
    headers = {"Access-Control-Allow-Origin": "*", "Cache-Control": "private, max-age=3600"}
    return HttpResponse(files.get_upright_image(file), content_type="image/jpeg", headers=headers)


@csrf_exempt
@require_POST
def receive_webhook(request: HttpRequest, signed_value: str) -> HttpResponse:
    """Trigger a poll. The request body is ignored, because any expert can forge it."""
    _unsign_or_404(webhook_signer, signed_value)
    send_task_on_commit(REVIEW_SYNC_TASK)
    return HttpResponse(status=204)


def _unsign_or_404(signer: Signer, signed_value: str) -> str:
    try:
        return signer.unsign(signed_value)
    except BadSignature:
        raise Http404 from None
