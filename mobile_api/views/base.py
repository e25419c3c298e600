"""The base classes of the API's view sets."""

import io
from collections.abc import Collection
from functools import cache
from typing import IO, Any, cast

from django.http import HttpRequest, HttpResponseBase
from rest_framework import serializers
from rest_framework.exceptions import NotFound, PermissionDenied
from rest_framework.parsers import JSONParser
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.viewsets import GenericViewSet

from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.core.languages import negotiate_language, override_language
from backend.kinds import KINDS
from backend.observations.submission import TooLargeError
from mobile_api.origins import get_origin
from mobile_api.pagination import NewestFirstPagination
from mobile_api.query_parameters import get_declared_parameters, validate_query_parameters

MAX_JSON_BYTES = 8 * 2**20


class BoundedJSONParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        body = stream.read(MAX_JSON_BYTES + 1)
        if len(body) > MAX_JSON_BYTES:
            raise TooLargeError(f"A JSON body may have {MAX_JSON_BYTES // 2**20} MB.")
        return super().parse(io.BytesIO(body), media_type, parser_context)


class TranslatedViewSet(GenericViewSet):
    """Responds in the language of `Accept-Language`. `LocaleMiddleware` would also translate the admin."""

    parser_classes: Any = [BoundedJSONParser]
    filterset_class: Any = None
    filtered_actions: Collection[str] = ("list",)  # the actions that apply `filterset_class`

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with override_language(negotiate_language(request)):
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        is_read = request.method in SAFE_METHODS and self.action in self.action_map.values()
        is_single_object = self.lookup_url_kwarg in kwargs  # it takes no filters
        if is_read and not is_single_object and request.query_params:
            validate_query_parameters(request.query_params, self.get_allowed_parameters())

    def get_allowed_parameters(self) -> set[str]:
        """Return the names of the query parameters that the current action reads."""
        names = get_declared_parameters(self)
        if self.filterset_class and self.action in self.filtered_actions:
            names.update(self.filterset_class.base_filters)
        paginator = self.paginator
        if isinstance(paginator, NewestFirstPagination) and self.action == "list":
            names.update([paginator.cursor_query_param, paginator.page_size_query_param])
        return names

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset) if self.action in self.filtered_actions else queryset

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # image loaders do not accept JSON

    @property
    def has_json_body(self) -> bool:
        return self.request.content_type.startswith("application/json")

    def validate_query(self, serializer_class: type[serializers.Serializer]) -> Any:
        """Return the validated query parameters, or raise ValidationError."""
        return validate_data(serializer_class, self.request.query_params)

    def validate_body(self, serializer_class: type[serializers.Serializer]) -> Any:
        """Return the validated fields of the body, or raise ValidationError."""
        return validate_data(serializer_class, self.request.data)


class CampaignViewSet(TranslatedViewSet):
    """The base of the routes below a campaign. It requires a member of that campaign, and audits changes."""

    pagination_class: Any = NewestFirstPagination
    is_audited = True

    @property
    def member(self) -> Member:
        return cast(Member, self.request.auth)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if self.member.campaign.slug != kwargs["slug"]:  # the same response whether that campaign exists or not
            raise NotFound(f'This token belongs to the campaign "{self.member.campaign.slug}".')

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "member": self.member, "origin": get_origin(self.request)}

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if self.is_audited and request.method not in SAFE_METHODS and response.status_code < 300:
            self._audit_request(request, response)
        return super().finalize_response(request, response, *args, **kwargs)

    def require_permission(self, action: Action) -> None:
        if not has_permission(self.member, action):
            raise PermissionDenied(f"A {self.member.role} may not {action.name.lower()}.")

    def _audit_request(self, request: Request, response: Any) -> None:
        """Record a change under the observation's id, or else the response's `code`, or else the campaign's slug."""
        slug = self.member.campaign.slug
        response_data = getattr(response, "data", None) or {}
        subject = self.kwargs.get("id") or response_data.get("code") or slug
        route = request.path.partition(f"/campaigns/{slug}")[2]
        record_audit_entry(self.member.campaign_id, self.member.user, subject, f"{request.method} {route} in the API.")


def validate_data(serializer_class: type[serializers.Serializer], data: Any) -> Any:
    """Return `data` as a dictionary validated by `serializer_class`, or raise ValidationError.

    The return type is `Any` so that the result can be passed to a service that takes a TypedDict.
    """
    try:
        return dict(_get_serializer(serializer_class, tuple(KINDS)).run_validation(data))
    except serializers.ValidationError as error:
        raise serializers.ValidationError(serializers.as_serializer_error(error)) from error


@cache
def _get_serializer(
    serializer_class: type[serializers.Serializer], kind_names: tuple[str, ...]
) -> serializers.Serializer:
    """Return one instance for all requests, as a list serializer has for all items. Copying its fields is slow.

    `kind_names` is in the cache key because a field may list the kinds.
    """
    return serializer_class()
