"""The API's authentication classes, and their descriptions in the OpenAPI schema."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.utils.translation import gettext
from drf_spectacular.authentication import TokenScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotFound
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from backend.campaigns import limits
from backend.campaigns.models import Member
from backend.campaigns.permissions import get_membership
from backend.campaigns.services import get_member_by_token, is_token_erased
from mobile_api.asgi.prefer_wait import is_refresh


def authenticate_token(request: HttpRequest, token: str) -> Member | None:
    """Return the member that `token` belongs to, or None, and count the request against a rate limit.

    Invalid tokens do not block a valid token from the same IP address, which a whole village may share.
    """
    member = get_member_by_token(token)
    if is_refresh(request):  # the client's own request has been counted
        return member
    if member:
        limits.REQUEST_LIMIT.record(member.pk)
    else:
        limits.INVALID_TOKEN_LIMIT.record(limits.get_client_ip(request))
    return member


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate(self, request: Request) -> tuple[User, Member] | None:
        self.request = request._request
        return super().authenticate(request)

    def authenticate_credentials(self, key: str) -> tuple[User, Member]:
        member = authenticate_token(self.request, key)
        if member:
            self.token = key  # for `build_access_query`
            return member.user, member
        if is_token_erased(key):
            raise AuthenticationFailed({"detail": "This member's data was erased on request.", "error_code": "erased"})
        raise AuthenticationFailed(gettext("The token is unknown or has been revoked."))


class QueryTokenAuthentication(BearerAuthentication):
    """Reads the query parameter `token`, for GIS programs and download links, which cannot always send a header."""

    def authenticate(self, request: Request) -> tuple[User, Member] | None:
        self.request = request._request
        token = request.query_params.get("token")
        return self.authenticate_credentials(token) if token else None


class ReadOnlySessionAuthentication(BaseAuthentication):
    """Accepts the admin's session for safe methods only, so that the map page can read the API."""

    def authenticate(self, request: Request) -> tuple[Any, Member | None] | None:
        user = request._request.user  # `request.user` would run the authentication classes again
        if request.method not in SAFE_METHODS or not user.is_authenticated:
            return None
        slug = (request.parser_context or {})["kwargs"].get("slug")
        if not slug:
            return user, None
        member = get_membership(user, slug)
        if not member:
            raise NotFound(f'You are not a member of a campaign "{slug}".')
        return user, member


MAP_AUTHENTICATION_CLASSES = (BearerAuthentication, QueryTokenAuthentication, ReadOnlySessionAuthentication)


class QueryTokenScheme(OpenApiAuthenticationExtension):
    target_class = QueryTokenAuthentication
    name = "tokenInAddress"
    priority = 2

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "apiKey", "in": "query", "name": "token"}


class SessionScheme(OpenApiAuthenticationExtension):
    target_class = ReadOnlySessionAuthentication
    name = "session"

    def get_security_requirement(self, auto_schema: Any) -> list[Any]:
        return []  # API clients cannot use a session

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "apiKey", "in": "cookie", "name": settings.SESSION_COOKIE_NAME}


class BearerScheme(TokenScheme):
    target_class = BearerAuthentication  # type: ignore[assignment]
    name = "token"
    priority = 1
