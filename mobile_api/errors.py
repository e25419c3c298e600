"""Exceptions as error responses: `{field: [messages]}`, or `{"detail": message}` if no field is invalid."""

import logging
from typing import Any

from django.core.exceptions import (
    RequestDataTooBig,
    TooManyFieldsSent,
    TooManyFilesSent,
    ValidationError,
)
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext
from django.views.defaults import page_not_found
from rest_framework.response import Response
from rest_framework.serializers import as_serializer_error
from rest_framework.views import exception_handler

from backend.campaigns.limits import LimitExceededError
from backend.campaigns.quotas import QuotaExceededError
from backend.observations.submission import ConflictError, ErasedError, TooLargeError
from ml.io.errors import InputError
from mobile_api.openrosa.responses import build_message_response

logger = logging.getLogger(__name__)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """Return the error response for `error`, or None if it is unexpected."""
    match error:
        case ValidationError():
            return Response(as_serializer_error(error), 413 if isinstance(error, TooLargeError) else 400)
        case InputError():
            return Response({"detail": str(error)}, 400)
        case LimitExceededError():
            body = {"detail": str(error)}
            if isinstance(error, QuotaExceededError):
                body["error_code"] = "quota"
            return Response(body, 429, headers={"Retry-After": str(error.retry_after_seconds)})
        case ConflictError():
            return Response({"id": [str(error)]}, 409)
        case ErasedError():
            return Response({"detail": str(error)}, 410)
        case TooManyFilesSent():
            return Response({"file": ["Too many files."]}, 400)
        case RequestDataTooBig() | TooManyFieldsSent() | RecursionError():
            return Response({"detail": "The fields are too many, too long or too deeply nested."}, 413)
        case OSError() | OperationalError() | InterfaceError():
            logger.error("The database or the storage failed", exc_info=error)
            body = {"detail": gettext("The server cannot reach its database or storage. Send the request again later.")}
            return Response(body, 503, headers={"Retry-After": "30"})
    return exception_handler(error, context)


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Respond to an unknown URL in the format that its client expects: XML, JSON or HTML."""
    if request.path.startswith("/openrosa/"):
        return build_message_response("There is no such URL.", 404)
    if request.path.startswith(("/api/", "/ogc/")):
        return JsonResponse({"detail": "There is no such URL."}, status=404)
    return page_not_found(request, exception)
