"""Filters and search for the list of observations, written so that a million rows need no sequential scan."""

import re
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from backend.campaigns.models import Campaign
from backend.curation.admin.scope import get_scoped_campaigns
from backend.curation.admin.text_filters import find_senders
from backend.curation.reports.worklists import Worklist, filter_by_worklist
from backend.kinds import KINDS
from backend.kinds.spectrum import SPECTRUM
from backend.kinds.spectrum.labels import NOT_SOIL
from backend.observations.models import Place, Sample

UUID_DIGIT_COUNT = 32


def load_class_names(campaigns: QuerySet[Campaign]) -> dict[tuple[int, str, str], str]:
    """Return the name of every class that an observation can have, by campaign ID, kind and code."""
    names = {}
    for campaign in campaigns.prefetch_related("terms"):
        for kind in KINDS.values():
            classes = kind.labels.select_assignable_classes(campaign.get_vocabulary(kind.name))
            for code, name in {**classes, **kind.labels.rejection_labels}.items():
                names[campaign.pk, kind.name, code] = name
        names[campaign.pk, SPECTRUM.name, NOT_SOIL] = "Not soil"
    return names


class ClassFilter(admin.SimpleListFilter):
    title = "class"
    parameter_name = "class"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        names = load_class_names(get_scoped_campaigns(request))
        return list({code: name for (_, _, code), name in names.items()}.items())

    def queryset(self, request: HttpRequest, observations: QuerySet) -> QuerySet:
        return observations.filter(current_class=self.value()) if self.value() else observations


class WorklistFilter(admin.SimpleListFilter):
    title = "worklist"
    parameter_name = "work"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return Worklist.choices

    def queryset(self, request: HttpRequest, observations: Any) -> QuerySet:
        value = self.value()
        if value is None or value not in Worklist.values:
            return observations
        return filter_by_worklist(observations, Worklist(value))


def build_search_condition(text: str, campaigns: QuerySet[Campaign]) -> Q:
    """Return a condition that matches `text` as a sender's name, a place code, a sample code or a UUID prefix.

    The related ids are fetched first, so that every branch of the OR can use its index.
    """
    senders = find_senders(text, campaigns)
    places = Place.objects.filter(campaign__in=campaigns, code__iexact=text)
    samples = Sample.objects.filter(campaign__in=campaigns, code__iexact=text)
    condition = Q(sender__in=_fetch_ids(senders)) | Q(place__in=_fetch_ids(places)) | Q(sample__in=_fetch_ids(samples))
    digits = text.replace("-", "")
    if re.fullmatch("[0-9a-fA-F]{4,32}", digits):
        condition |= Q(uuid__range=(digits.ljust(UUID_DIGIT_COUNT, "0"), digits.ljust(UUID_DIGIT_COUNT, "f")))
    return condition


def _fetch_ids(rows: QuerySet) -> list[int]:
    return list(rows.values_list("pk", flat=True))
