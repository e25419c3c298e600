"""The campaign that an admin page belongs to.

It follows from the URL alone, never from the session, so that browser tabs are independent. A URL that names no
campaign covers all that the user curates.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.contrib.admin.utils import unquote
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.urls import reverse

from backend.campaigns.models import Campaign
from backend.campaigns.permissions import get_curated_campaigns

CAMPAIGN_PARAMETER = "campaign"
FILTER_PARAMETER_SUFFIX = "campaign__id__exact"  # of `CampaignFilter`

type View = Callable[..., HttpResponseBase]


def get_campaign(request: HttpRequest) -> Campaign | None:
    """Return the campaign of the page, which the user curates, or None."""
    return vars(request).get("campaign")


def set_campaign(request: HttpRequest, campaign: Campaign | None) -> None:
    vars(request)["campaign"] = campaign


def get_scoped_campaigns(request: HttpRequest) -> QuerySet[Campaign]:
    """Return the page's campaign or, if it has none, all that the user curates."""
    campaign = get_campaign(request)
    return Campaign.objects.filter(pk=campaign.pk) if campaign else get_curated_campaigns(request.user)


def get_requested_campaign_id(request: HttpRequest) -> str:
    """Return the ID in the query string, in the list filters that it preserves, or in the form data. It may be ""."""
    for parameters in (request.GET, QueryDict(request.GET.get("_changelist_filters")), request.POST):
        for name, value in parameters.items():
            if value and (name == CAMPAIGN_PARAMETER or name.endswith(FILTER_PARAMETER_SUFFIX)):
                return str(value)
    return ""


def build_campaign_url(campaign: Campaign | None, url_name: str, *args: Any, **query: Any) -> str:
    """Reverse `url_name` with `args`. The query string has `campaign` and the non-empty values of `query`."""
    query = {CAMPAIGN_PARAMETER: campaign and campaign.pk} | query
    return reverse(url_name, args=args, query={name: value for name, value in query.items() if value not in (None, "")})


def scope_view(view: View, model_admin: Any) -> View:
    """Wrap a view of `model_admin`, so that it has a campaign and its redirects stay inside that campaign.

    A URL argument `object_id` or `pk` is a row of the admin's model, and the page belongs to that row's campaign.
    """

    @wraps(view)
    def scoped_view(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        vars(request)["model_admin"] = model_admin
        if request.user.is_staff:
            set_campaign(request, _find_campaign(request, model_admin, kwargs.get("object_id", kwargs.get("pk"))))
        response = view(request, *args, **kwargs)
        campaign = get_campaign(request)
        if campaign and response.has_header("Location"):
            response["Location"] = _add_campaign_to_list_url(response["Location"], campaign)
        return response

    return scoped_view


def _find_campaign(request: HttpRequest, model_admin: Any, row_id: str | int | None) -> Campaign | None:
    campaigns = get_curated_campaigns(request.user)
    try:
        if row_id is not None:
            rows = model_admin.model._default_manager.filter(pk=unquote(str(row_id)))
            campaigns = campaigns.filter(pk=rows.values_list(model_admin.campaign_lookup, flat=True).first())
        elif requested_id := get_requested_campaign_id(request):
            campaigns = campaigns.filter(pk=requested_id)
    except ValueError, ValidationError:
        return None
    matches = list(campaigns[:2])
    return matches[0] if len(matches) == 1 else None


def _add_campaign_to_list_url(url: str, campaign: Campaign) -> str:
    """Add `campaign` to the URL of a change list or add form. Other URLs name a row, or leave the campaign."""
    parts = urlsplit(url)
    path_segments = parts.path.removeprefix(reverse("admin:index")).removesuffix("add/").split("/")
    is_list_url = len(path_segments) == 3 and bool(path_segments[0]) and not path_segments[2]  # app/model/
    if not is_list_url or CAMPAIGN_PARAMETER in parts.query:
        return url
    query = "&".join(filter(None, [parts.query, f"{CAMPAIGN_PARAMETER}={campaign.pk}"]))
    return parts._replace(query=query).geturl()


class ScopedChangeList(ChangeList):
    """A change list for which `campaign` is not a filter, so that "Clear all filters" keeps it."""

    def get_filters_params(self, params: Any = None) -> Any:
        parameters = super().get_filters_params(params)
        parameters.pop(CAMPAIGN_PARAMETER, None)
        return parameters

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet:
        rows = super().get_queryset(request, exclude_parameters)
        is_unknown_campaign = request.GET.get(CAMPAIGN_PARAMETER) and not get_campaign(request)
        return rows.none() if is_unknown_campaign else rows
