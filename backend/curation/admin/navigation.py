"""The sections of a campaign, and the pages of each."""

from dataclasses import dataclass
from typing import NamedTuple

from django.http import HttpRequest
from django.urls import reverse

from backend.campaigns.models import Campaign
from backend.curation.admin.scope import build_campaign_url, get_campaign


@dataclass(frozen=True)
class Page:
    """A tab of a section. A view with no tab of its own belongs to the tab of its model's change list."""

    title: str
    url_name: str  # in the admin's namespace
    aliases: tuple[str, ...] = ()  # URL names of other views that belong to this tab
    has_campaign_argument: bool = False  # the campaign's ID is in the path, not in the query string
    is_operator_only: bool = False

    def build_url(self, campaign: Campaign) -> str:
        if self.has_campaign_argument:
            return reverse(f"admin:{self.url_name}", args=[campaign.pk])
        return build_campaign_url(campaign, f"admin:{self.url_name}")


class Link(NamedTuple):
    title: str
    url: str
    is_current: bool


SECTIONS: dict[str, list[Page]] = {
    "Overview": [
        Page("Summary", "campaign_home", has_campaign_argument=True),
        Page("Jobs", "jobs_job_changelist"),
        Page("Audit log", "campaigns_auditentry_changelist"),
    ],
    "Observations": [
        Page("List", "observations_observation_changelist"),
        Page("Gallery", "observation_gallery"),
        Page("Reference photos", "curation_referencephoto_changelist"),
    ],
    "Places": [
        Page("Places", "observations_place_changelist"),
    ],
    "Samples and lab": [
        Page("Samples", "observations_sample_changelist"),
        Page("Lab batches", "labels_labbatch_changelist"),
        Page("Lab results", "labels_labresult_changelist"),
        Page("Instruments", "observations_instrument_changelist"),
    ],
    "Review": [
        Page("Queues", "labeling_reviewproject_changelist"),
        Page("Experts' accounts", "labeling_reviewaccount_changelist"),
        Page("Withdrawn votes", "labels_withdrawal_changelist"),
        Page("Own Label Studio", "labeling_ownserver_changelist"),
    ],
    "Models": [
        Page("Models", "learning_modelversion_changelist", aliases=("learning_datasetitem_changelist",)),
    ],
    "Maps": [
        Page("Soil maps", "soilmaps_soilmap_changelist"),
        Page("Sampling plans", "soilmaps_samplingplan_changelist"),
        Page("Layers", "soilmaps_layer_changelist"),
        Page("Districts and zones", "maps_zonelayer_changelist"),
        Page("Base map", "base_map", is_operator_only=True),
    ],
    "People": [
        Page("Members", "campaigns_member_changelist"),
        Page("Activity", "member_activity"),
        Page("Invitations", "campaigns_invitation_changelist"),
        Page("Tokens", "campaigns_token_changelist"),
    ],
    "Imports and exports": [
        Page("Imports", "curation_import_changelist", aliases=("observation_import",)),
        Page("Export", "observation_export"),
        Page("Publish", "observation_publication"),
    ],
    "Settings": [
        Page("Campaign", "campaigns_campaign_change", ("campaigns_campaign_changelist",), has_campaign_argument=True),
        Page("Questions", "campaigns_question_changelist"),
        Page("Advice rules", "places_advicerule_changelist"),
        Page("Soil ranges", "places_soilrange_changelist"),
    ],
}


def find_current_page(request: HttpRequest) -> Page | None:
    pages = {name: page for section in SECTIONS.values() for page in section for name in (page.url_name, *page.aliases)}
    if request.resolver_match and request.resolver_match.url_name in pages:
        return pages[request.resolver_match.url_name]
    model_admin = vars(request).get("model_admin")
    return model_admin and pages.get(f"{model_admin.opts.app_label}_{model_admin.opts.model_name}_changelist")


def build_links(request: HttpRequest) -> tuple[list[Link], list[Link]]:
    """Return the links to the campaign's sections, and those to the pages of the current section."""
    campaign = get_campaign(request)
    if campaign is None:
        return [], []
    current_page = find_current_page(request)
    section_links = []
    page_links = []
    for title, pages in SECTIONS.items():
        section_links.append(Link(title, pages[0].build_url(campaign), current_page in pages))
        if current_page in pages:
            visible_pages = [page for page in pages if request.user.is_superuser or not page.is_operator_only]
            page_links = [Link(page.title, page.build_url(campaign), page == current_page) for page in visible_pages]
    return section_links, page_links
