"""Signed URLs, which Label Studio requests without cookies. They are valid while their task or project exists."""

from django.conf import settings
from django.core.signing import Signer
from django.urls import reverse

from labeling.models import ReviewProject, ReviewTask

# Label Studio stores the signed URLs, so the salts must not change.
image_signer = Signer(salt="review picture")
webhook_signer = Signer(salt="review webhook")


def build_image_url(task: ReviewTask, file_number: int) -> str:
    signed_value = image_signer.sign(f"{task.key.hex}-{file_number}")
    return settings.PUBLIC_URL + reverse("review-image", args=[signed_value])


def build_webhook_url(project: ReviewProject) -> str:
    signed_value = webhook_signer.sign(project.key.hex)
    return settings.PUBLIC_URL + reverse("review-webhook", args=[signed_value])
