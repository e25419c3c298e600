from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.csp import CSP, build_policy
from django.utils.deprecation import MiddlewareMixin

from backend.campaigns.limits import LimitExceededError

FILE_CSP: dict[str, Any] = {"default-src": [CSP.NONE], "frame-ancestors": [CSP.NONE], "sandbox": True}


class SecurityHeadersMiddleware:
    """Restricts `SECURE_CSP` to HTML pages: other content, such as an uploaded file, gets `FILE_CSP`.

    It must precede Django's `ContentSecurityPolicyMiddleware` in `MIDDLEWARE`. A view's `csp_override` is kept.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        page_csp: dict[str, Any] = settings.SECURE_CSP
        self.page_policy = build_policy(page_csp)
        self.file_policy = build_policy(FILE_CSP)

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if response.get(CSP.HEADER_ENFORCE) != self.page_policy:
            return response
        if response.status_code == HTTPStatus.NOT_MODIFIED:  # its header would replace that of the cached response
            del response[CSP.HEADER_ENFORCE]
        elif not response.get("Content-Type", "").startswith("text/html"):
            response[CSP.HEADER_ENFORCE.value] = self.file_policy
        return response


class LimitExceededMiddleware(MiddlewareMixin):
    """Responds with 429 when a view outside the API, such as the admin's login, exceeds a rate limit."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, LimitExceededError):
            return None
        return HttpResponse(str(error), "text/plain", 429, headers={"Retry-After": error.retry_after_seconds})
