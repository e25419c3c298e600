"""The campaign that a form preselects, and class codes with special characters."""

import html
import re

import pytest
from django.urls import reverse

from backend.campaigns import services
from backend.curation.vocabularies import merge_class
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action, run_jobs

LIST_NAMES = ["campaigns_member", "campaigns_invitation", "observations_place", "labels_labbatch", "soilmaps_soilmap"]


@pytest.fixture
def browser(curator, outsider):
    """A browser for the curator of rice and of the newer campaign maize."""
    services.add_member(outsider.member.campaign, "curator", "curator")
    return log_in_to_admin(curator)


def follow_link(browser, page_url, path_suffix):
    content = browser.get(page_url).text.partition('class="object-tools"')[2]
    return browser.get(html.unescape(re.search(f'href="([^"]*{path_suffix}[^"]*)"', content)[1]))


def get_selected_campaign_id(response):
    match = re.search(r'<input type="hidden" name="campaign" value="(\d+)"', response.text)
    return match[1] if match else ""


def test_form_preselects_the_campaign_that_it_was_opened_from(browser, campaign):
    links = [(reverse("admin:campaign_home", args=[campaign.pk]), "/import")]
    suffixes = dict.fromkeys(LIST_NAMES, "/add/") | {"observations_observation": "/import"}
    suffixes["observations_sample"] = "/labels"
    for name, suffix in suffixes.items():
        links.append((reverse(f"admin:{name}_changelist") + f"?campaign__id__exact={campaign.pk}", suffix))

    for page_url, suffix in links:
        assert get_selected_campaign_id(follow_link(browser, page_url, suffix)) == str(campaign.pk), page_url


def test_form_preselects_no_campaign_without_context(browser):
    assert get_selected_campaign_id(browser.get(reverse("admin:observation_import"))) == ""


def test_form_preselects_the_only_campaign(curator, campaign):
    response = log_in_to_admin(curator).get(reverse("admin:observation_import"))

    assert get_selected_campaign_id(response) == str(campaign.pk)


@pytest.mark.parametrize(("code", "expected_error"), [("iron", "was merged into"), ("n,p", "cannot contain a comma")])
def test_unusable_class_code_is_a_form_error(campaign, curator, code, expected_error):
    merge_class(campaign.terms.get(code="iron"), campaign.terms.get(code="zinc"), curator.user)
    browser = log_in_to_admin(curator)
    settings_form = browser.get(get_admin_url(campaign)).context["adminform"].form
    fields = {field.name: field.value() for field in settings_form if field.value() is not None}
    fields |= {"questions-TOTAL_FORMS": 0, "questions-INITIAL_FORMS": 0}
    fields |= {"terms-TOTAL_FORMS": 1, "terms-INITIAL_FORMS": 0}
    fields |= {"terms-0-kind": "leaf", "terms-0-code": code, "terms-0-name": "New"}

    assert expected_error in browser.post(get_admin_url(campaign), fields).text


@pytest.mark.parametrize("code", ["n/p", 'n"p\\k'])
def test_class_code_with_punctuation_can_be_assigned_and_merged(campaign, curator, owner, code):
    term = campaign.terms.create(kind="leaf", code=code, name="Mixed")
    observation = owner.send()

    run_admin_action(curator, "relabel_observations", observation, label=f"leaf/{code}")
    assert owner.get_observation(observation)["label"]["label"] == code
    assert len(curator.get(f"{curator.root}/observations", {"classes": code}).json()["results"]) == 1

    merge_class(term, campaign.terms.get(code="zinc"), curator.user)
    run_jobs()
    assert owner.get_observation(observation)["label"]["label"] == "zinc"


def test_amended_time_without_offset_is_local(campaign, curator):
    campaign.time_zone = "Asia/Manila"
    campaign.save()
    observation = curator.send()

    run_admin_action(curator, "amend_observations", observation, observed_at="2026-07-31 07:00", reason="Wrong clock")

    assert curator.get_observation(observation)["observed_at"] == "2026-07-31T07:00:00+08:00"
