"""Form classes and fields that several admin pages use."""

from typing import Any

from django import forms
from django.http import HttpRequest

from backend.campaigns.models import Campaign
from backend.curation.admin.scope import get_campaign, get_scoped_campaigns


def restrict_campaign_field(field: Any, request: HttpRequest) -> None:
    """Fill in and hide a campaign picker if the page has a campaign, or else offer those that the user curates."""
    field.initial = get_campaign(request)
    if field.initial:
        field.widget = forms.HiddenInput()
    field.queryset = get_scoped_campaigns(request).order_by("-id")


class CampaignForm(forms.Form):
    """A form with the field `campaign`, which is hidden inside a campaign."""

    campaign = forms.ModelChoiceField(Campaign.objects.none(), empty_label="Choose a campaign")

    def __init__(self, request: HttpRequest, *args: Any) -> None:
        super().__init__(*args)
        restrict_campaign_field(self.fields["campaign"], request)
