"""Template tags for the console's frame, and for links that stay inside a campaign."""

from typing import Any

from django import template
from django.contrib import admin
from django.db.models import Model
from django.template import Context

from backend.campaigns.models import Campaign
from backend.campaigns.permissions import get_curated_campaigns
from backend.curation.admin import navigation, scope
from backend.curation.admin.actions import MAX_BUTTON_COUNT, ActionButton, list_action_buttons
from backend.curation.admin.field_groups import bind_field_groups
from backend.curation.reports.campaign_list import list_campaign_cards
from backend.curation.reports.job_titles import format_job_title, get_result_link

register = template.Library()
register.filter(bind_field_groups)
register.filter(format_job_title)
register.filter(get_curated_campaigns)
register.filter(get_result_link)
register.filter(list_campaign_cards)


@register.simple_tag(takes_context=True)
def get_page_campaign(context: Context) -> Campaign | None:
    return scope.get_campaign(context["request"])


@register.simple_tag(takes_context=True)
def campaign_url(context: Context, url_name: str, *args: Any, **query: Any) -> str:
    """Like `{% url %}`, inside the page's campaign. Keyword arguments go into the query string."""
    return scope.build_campaign_url(get_page_campaign(context), url_name, *args, **query)


@register.inclusion_tag("curation/header.html", takes_context=True)
def render_header(context: Context) -> dict[str, object]:
    user = context["request"].user
    campaign = get_page_campaign(context)
    other_campaigns = get_curated_campaigns(user).exclude(pk=campaign.pk).order_by("-pk") if campaign else []
    return {"user": user, "campaign": campaign, "other_campaigns": other_campaigns}


@register.inclusion_tag("curation/navigation.html", takes_context=True)
def render_navigation(context: Context) -> dict[str, list[navigation.Link]]:
    section_links, page_links = navigation.build_links(context["request"])
    return {"section_links": section_links, "page_links": page_links}


@register.inclusion_tag("curation/action_buttons.html", takes_context=True)
def render_list_actions(context: Context, change_list: Any) -> dict[str, object]:
    return _split_buttons(list_action_buttons(change_list.model_admin, context["request"]))


@register.inclusion_tag("curation/action_form.html", takes_context=True)
def render_row_actions(context: Context, row: Model, *names: str) -> dict[str, object]:
    """Render buttons that run the actions `names` on `row` and return to this page. By default, all that apply."""
    request = context["request"]
    buttons = list_action_buttons(admin.site.get_model_admin(type(row)), request, row)
    return _split_buttons([button for button in buttons if not names or button.name in names]) | {
        "row": row,
        "opts": row._meta,
        "campaign": scope.get_campaign(request),
        "next_url": request.get_full_path(),
    }


def _split_buttons(buttons: list[ActionButton]) -> dict[str, object]:
    shown_count = MAX_BUTTON_COUNT if len(buttons) <= MAX_BUTTON_COUNT else MAX_BUTTON_COUNT - 1
    return {"buttons": buttons[:shown_count], "menu_buttons": buttons[shown_count:]}
