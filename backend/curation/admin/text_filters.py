"""List filters with a text box, for fields that have too many values to list."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest

from backend.campaigns.models import Campaign
from backend.curation.admin.scope import get_scoped_campaigns
from backend.observations.metadata import normalise_code
from backend.observations.models import Place, Sample


def find_senders(text: str, campaigns: QuerySet[Campaign]) -> QuerySet[User]:
    """Return the user whose user name is `text`, or else the members whose names contain each of its words."""
    exact_matches = User.objects.filter(username__iexact=text, memberships__campaign__in=campaigns)
    if exact_matches.exists():
        return exact_matches
    conditions = [Q(first_name__icontains=word) | Q(last_name__icontains=word) for word in text.split()]
    return User.objects.filter(Q(*conditions, memberships__campaign__in=campaigns) | Q(username__iexact=text))


class TextFilter(admin.SimpleListFilter):
    template = "curation/text_filter.html"
    field_name = ""  # a foreign key of the listed model; by default `parameter_name`

    def find_related_rows(self, request: HttpRequest, text: str) -> QuerySet[Any]:
        raise NotImplementedError

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return []

    def has_output(self) -> bool:
        return True

    def choices(self, changelist: Any) -> Iterator[Any]:
        parameters = changelist.params.items()
        yield {"other_parameters": [(name, value) for name, value in parameters if name != self.parameter_name]}

    def queryset(self, request: HttpRequest, rows: QuerySet[Any]) -> QuerySet[Any]:
        text = normalise_code(self.value()).replace("\0", "")
        if not text:
            return rows
        related_ids = list(self.find_related_rows(request, text).values_list("pk", flat=True))
        return rows.filter(**{f"{self.field_name or self.parameter_name}__in": related_ids})


class SenderFilter(TextFilter):
    title = parameter_name = "sender"

    def find_related_rows(self, request: HttpRequest, text: str) -> QuerySet[Any]:
        return find_senders(text, get_scoped_campaigns(request))


class RecorderFilter(SenderFilter):
    title = "recorder"
    field_name = "recorded_by"


class CodeFilter(TextFilter):
    related_model: type[Model]

    def find_related_rows(self, request: HttpRequest, text: str) -> QuerySet[Any]:
        campaigns = get_scoped_campaigns(request)
        return self.related_model._default_manager.filter(campaign__in=campaigns, code__iexact=text)


class PlaceFilter(CodeFilter):
    title = parameter_name = "place"
    related_model = Place


class SampleFilter(CodeFilter):
    title = parameter_name = "sample"
    related_model = Sample
