"""Who may open the admin's pages, and the pages for campaigns, models and invitations."""

import io

import pytest
from django.contrib import admin
from django.core.management import call_command
from django.urls import reverse

from backend.campaigns.models import Campaign
from backend.learning.models import CurrentModel
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action
from tests.support.console_pages import add_row_to_every_table


@pytest.fixture
def row_in_every_table(campaign, soil_map, plan, model, owner, curator):
    add_row_to_every_table(campaign, owner, curator)


def test_admin_options_name_existing_fields():
    assert admin.site.check(None) == []


def test_every_page_opens_only_for_the_campaigns_curator(
    row_in_every_table, campaign, soil_map, owner, curator, outsider
):
    curator_browser = log_in_to_admin(curator)
    outsider_browser = log_in_to_admin(outsider)
    contributor_browser = log_in_to_admin(owner)

    for model, model_admin in admin.site._registry.items():
        rows = model.objects.order_by("pk")
        row = rows.last() if model._meta.app_label == "observations" else rows.first()
        list_url = get_admin_url(row, "changelist")
        change_url = get_admin_url(row)
        expected_status = 403 if model._meta.app_label == "auth" else 200
        for url in (list_url, change_url):
            response = curator_browser.get(url)
            assert response.status_code == expected_status, url
            assert b"<script>" not in response.content
            assert b"a secret key" not in response.content
            assert b'href="/admin/auth/' not in response.content, url  # such a link would respond with 403
            assert contributor_browser.get(url).status_code == 302, url
        if model_admin.search_fields:  # Django's system checks do not validate these lookups
            assert curator_browser.get(list_url, {"q": "a"}).status_code == expected_status, list_url
        assert outsider_browser.get(change_url).status_code in (302, 403), model
        assert b"rice" not in outsider_browser.get(list_url).content, model
    custom_urls = [
        reverse("admin:index"),
        reverse("admin:campaign_home", args=[campaign.pk]),
        reverse("admin:soilmap_rules", args=[soil_map.pk]),
        reverse("admin:soilmaps_soilmap_add"),
        reverse("admin:soilmaps_samplingplan_add"),
        reverse("admin:soilmaps_layer_add"),
        reverse("admin:observations_sample_add"),
    ]
    for url in custom_urls:
        assert curator_browser.get(url).status_code == 200, url


def test_times_are_shown_with_their_zone(campaign, curator):
    place = campaign.places.create(code="Plot 1", farmer="Tomas", consented_at="2027-01-09T00:40+08:00")

    response = log_in_to_admin(curator).get(get_admin_url(place, "changelist"))

    assert "8 Jan 2027, 16:40 UTC" in response.text


def test_model_version_page_shows_metrics(model, curator):
    response = log_in_to_admin(curator).get(get_admin_url(model))

    for expected_text in ("30 observations", "Top-1 accuracy", "Kappa", "Recall", "Confusion"):
        assert expected_text in response.text


def test_only_the_campaigns_curator_can_roll_back_the_model(model, train, curator, outsider):
    train()
    url = reverse("admin:modelversion_choose", args=[model.pk])

    assert "Roll back to this version" in log_in_to_admin(curator).get(get_admin_url(model)).text
    assert log_in_to_admin(outsider).post(url).status_code == 404
    assert log_in_to_admin(curator).get(url).status_code == 405
    log_in_to_admin(curator).post(url)

    current_model = CurrentModel.objects.get()
    assert current_model.version == model
    assert current_model.is_pinned


def test_campaign_form_saves_area_and_new_class(campaign, curator):
    fields = {
        "name": "Rice",
        "time_zone": "Asia/Manila",
        "open_task_limit": 5,
        "retrain_after": 5,
        "votes_to_confirm": 1,
        "blind_fraction": 0.1,
        "gold_fraction": 0.1,
        "daily_observations": 9,
        "daily_gb": 1,
        "advice_threshold": 0.9,
        "area": '{"type": "Polygon", "coordinates": [[[120, 15], [122, 15], [122, 17], [120, 15]]]}',
        "questions-TOTAL_FORMS": 0,
        "questions-INITIAL_FORMS": 0,
        "terms-TOTAL_FORMS": 1,
        "terms-INITIAL_FORMS": 0,
        "terms-0-kind": "leaf",
        "terms-0-code": "boron",
        "terms-0-name": "Boron",
    }

    response = log_in_to_admin(curator).post(get_admin_url(campaign), fields)

    assert response.status_code == 302
    saved_campaign = Campaign.objects.get()
    assert saved_campaign.area.extent == (120, 15, 122, 17)
    assert "boron" in saved_campaign.get_vocabulary("leaf")


def test_new_invitation_shows_link_and_qr_code(campaign, curator):
    fields = {
        "campaign": campaign.pk,
        "title": "Day one",
        "max_uses": 5,
        "expires_at_0": "2099-01-01",
        "expires_at_1": "00:00",
    }

    response = log_in_to_admin(curator).post(reverse("admin:campaigns_invitation_add"), fields, follow=True)

    assert f"/app/#join/{campaign.invitations.get()}" in response.text
    assert "<svg" in response.text


def test_revoked_invitation_is_closed(campaign, curator):
    invitation = campaign.invitations.create(title="Day one")

    run_admin_action(curator, "revoke_invitations", invitation)

    invitation.refresh_from_db()
    assert not invitation.is_open


def test_audit_log_records_api_admin_and_command_changes(campaign, owner, curator):
    observation = owner.send()

    owner.post(owner.get_url(observation, "/amendments"), {"place": "P"}, format="json")
    place = campaign.places.get()
    fields = {"code": "P", "farmer": "A name", "consented_at_0": "2026-01-01", "consented_at_1": "10:00"}
    log_in_to_admin(curator).post(get_admin_url(place), fields)
    run_admin_action(curator, "revoke_tokens", owner.member.tokens.get())
    call_command("add_instrument", "rice", "N1", stdout=io.StringIO())

    assert list(campaign.audit_log.order_by("id").values_list("author__username", "subject", "change")) == [
        ("owner", str(observation), f"POST /observations/{observation}/amendments in the API."),
        ("curator", place.code, "Place: Changed Farmer and Consented at."),
        ("curator", "1 token", "Revoke."),
        (None, "rice", "Ran add_instrument."),
    ]
