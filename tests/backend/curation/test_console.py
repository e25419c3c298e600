"""The console: navigation, campaign scope, new campaigns, forms and jobs."""

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from django.contrib.auth.models import User
from django.contrib.gis.geos import Point
from django.contrib.messages import get_messages
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from backend.campaigns import invitations, services
from backend.campaigns.models import Campaign
from backend.curation.admin.navigation import SECTIONS
from backend.curation.imports.uploads import confirm_upload
from backend.curation.reports.next_steps import INVITE, list_next_steps
from backend.jobs.models import Job
from backend.jobs.registry import JobName
from backend.jobs.runner import claim_job, execute_job
from backend.learning.scheduling import request_training
from backend.observations.models import Sample
from backend.soilmaps.services import request_plan
from tests.support import areas
from tests.support.admin import get_admin_url, log_in_to_admin, run_admin_action, run_jobs


@pytest.fixture
def other_campaign(curator):
    other = services.create_campaign("wheat")
    services.add_member(other, curator.user.username, "curator")
    return other


def test_every_tab_stays_inside_its_campaign(campaign, other_campaign, curator):
    client = log_in_to_admin(curator)
    for pages in SECTIONS.values():
        for page in pages:
            if page.is_operator_only:
                continue
            html = client.get(page.build_url(other_campaign)).text
            assert "<summary>wheat</summary>" in html, page
            assert f'<a href="{pages[0].build_url(other_campaign)}" aria-current' in html, page
            assert '<select name="campaign"' not in html, page


def test_list_shows_one_campaign(campaign, other_campaign, curator):
    Sample.objects.create(campaign=campaign, code="RICE-1")
    Sample.objects.create(campaign=other_campaign, code="WHEAT-1")
    html = log_in_to_admin(curator).get(f"/admin/observations/sample/?campaign={other_campaign.pk}").text
    assert "WHEAT-1" in html
    assert "RICE-1" not in html


def test_saving_and_actions_return_to_the_same_campaign(campaign, other_campaign, curator):
    client = log_in_to_admin(curator)
    sample = Sample.objects.create(campaign=other_campaign, code="WHEAT-1")
    list_url = get_admin_url(sample, "changelist")
    action = {"action": "mark_sent", "_selected_action": sample.pk}

    saved = client.post(get_admin_url(sample), {"top_cm": 0})
    from_row_page = client.post(list_url, action | {"next": get_admin_url(sample)})
    from_other_site = client.post(list_url, action | {"next": "//example.invalid/"})

    assert saved.url == f"{list_url}?campaign={other_campaign.pk}"
    assert from_row_page.url == get_admin_url(sample)
    assert from_other_site.url == list_url


def test_list_of_an_outsiders_campaign_is_empty(campaign, curator, outsider):
    Sample.objects.create(campaign=campaign, code="RICE-1")
    for campaign_id in (campaign.pk, "x"):
        response = log_in_to_admin(outsider).get("/admin/observations/sample/", {"campaign": campaign_id})
        assert "RICE-1" not in response.text


def create_campaign_in_admin(curator, **fields):
    response = log_in_to_admin(curator).post(reverse("admin:campaigns_campaign_add"), fields, follow=True)
    return response, Campaign.objects.latest("pk")


def test_new_campaign_of_another_crop(curator):
    response, created = create_campaign_in_admin(
        curator,
        name="Rice",
        crop="other",
        classes="Healthy\r\nLeaf rust",
        time_zone="Asia/Manila",
        area="119, 13, 122, 18",
    )

    assert created.slug == "rice-2"
    assert created.get_vocabulary("leaf") == {"healthy": "Healthy", "leaf_rust": "Leaf rust"}
    assert created.time_zone == "Asia/Manila"
    assert created.area.extent == (119, 13, 122, 18)
    assert not created.shares_label_studio
    assert [step.title for step in response.context["next_steps"]] == [
        "Invite surveyors",
        "Import data",
        "Add an expert",
    ]


def test_only_an_open_surveyor_invitation_completes_the_invite_step(campaign, curator):
    invitations.create_rejoin_invitation(campaign.members.get(user=curator.user), None)
    campaign.invitations.create(title="Expired", expires_at=timezone.now())
    assert INVITE in list_next_steps(campaign)

    campaign.invitations.create(title="Surveyors")
    assert INVITE not in list_next_steps(campaign)


def test_closed_invitation_states_the_reason(campaign, curator):
    client = log_in_to_admin(curator)
    fields_by_reason = {
        "it was revoked": {"revoked_at": timezone.now()},
        "its limit of 2 is reached": {"max_uses": 2, "uses": 2},
        "it has expired": {"expires_at": timezone.now()},
    }
    for reason, fields in fields_by_reason.items():
        invitation = campaign.invitations.create(title="Closed", **fields)
        assert f"It is closed, because {reason}." in client.get(get_admin_url(invitation)).text


@pytest.mark.parametrize(
    ("kind", "expected_title"), [("lab_sheet", "See the lab batches"), ("leaf", "See the imports")]
)
def test_import_job_links_to_the_list_with_its_result(campaign, curator, kind, expected_title):
    job = confirm_upload(campaign.uploads.create(kind=kind), None)
    Job.objects.update(status=Job.Status.DONE)

    assert expected_title in log_in_to_admin(curator).get(get_admin_url(job)).text


def test_new_campaign_from_last_season(campaign, curator, outsider):
    campaign.places.create(code="P1")

    _, created = create_campaign_in_admin(curator, name="2028", start="season", season=campaign.pk)
    refusal, _ = create_campaign_in_admin(outsider, name="Copy", start="season", season=campaign.pk)

    assert created.places.get().code == "P1"
    assert list(refusal.context["form"].errors) == ["season"]


def test_new_campaign_from_a_package_queues_its_import(curator):
    package = SimpleUploadedFile("model.zip", b"read by the job")

    _, created = create_campaign_in_admin(curator, name="Banana", start="package", package=package, crop="other")

    assert created.get_vocabulary("leaf") == {}
    assert Job.objects.get(name=JobName.IMPORT_MODEL).arguments["campaign_id"] == created.pk


def test_invalid_class_creates_no_campaign(campaign, curator):
    response, newest = create_campaign_in_admin(curator, name="Coffee", crop="other", classes="Rust\nrust")

    assert newest == campaign
    assert "already exists" in response.text


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [
        ({"position": "120.9, 15.6"}, "Expected a latitude from -90 to 90, got 120.9."),
        ({"position": "SRID=4326;POINT(15.6 120.9)"}, "Expected a latitude from -90 to 90, got 120.9."),
        ({"position": "north"}, "Expected a latitude and a longitude"),
        ({"top_cm": 30, "bottom_cm": 10}, "bottom lies below its top"),
    ],
)
def test_invalid_sample_is_not_saved(campaign, curator, fields, expected_error):
    data = {"campaign": campaign.pk, "code": "A", **fields}

    assert expected_error in log_in_to_admin(curator).post("/admin/observations/sample/add/", data).text
    assert not Sample.objects.exists()


def test_unchanged_position_keeps_its_locator(campaign, curator, owner):
    position = Point(120.123456789, 15.6, srid=4326)
    sample = Sample.objects.create(campaign=campaign, code="A", position=position, located_by=owner.user)
    client = log_in_to_admin(curator)
    shown_text = client.get(get_admin_url(sample)).context["adminform"].form["position"].value()

    client.post(get_admin_url(sample), {"position": shown_text, "top_cm": 5})

    sample.refresh_from_db()
    assert shown_text == "15.6, 120.123456789"
    assert sample.top_cm == 5
    assert sample.located_by == owner.user


def test_training_without_labels_is_not_queued(campaign, curator):
    response = run_admin_action(curator, "train_models", campaign)

    assert "Nothing was queued" in str(*get_messages(response.wsgi_request))
    assert not Job.objects.exists()


def test_training_on_unchanged_labels_makes_no_version(campaign, model, curator):
    run_admin_action(curator, "train_models", campaign)

    assert run_jobs() == ["Nothing has changed since leaf-1."]


def test_revoking_a_token_asks_first(curator, owner):
    token = owner.member.tokens.get()
    data = {"action": "revoke_tokens", "_selected_action": token.pk}

    response = log_in_to_admin(curator).post(get_admin_url(token, "changelist"), data)

    assert "cannot be undone" in response.text
    assert owner.get(owner.root).status_code == 200


def test_list_finds_a_sender_by_surname_and_shows_the_class_name(campaign, curator, owner, teammate):
    User.objects.filter(pk=owner.user.pk).update(first_name="Maria dela Cruz")
    observation = owner.send()
    teammate.send()
    campaign.terms.filter(code="zinc").update(name="Short of zinc")
    run_admin_action(curator, "relabel_observations", observation, label="leaf/zinc")

    response = log_in_to_admin(curator).get(get_admin_url(observation, "changelist"), {"q": "cruz"})

    assert list(response.context["cl"].result_list) == [observation]
    assert '<td class="field-format_class">Short of zinc</td>' in response.text


def test_layer_without_a_crs_can_be_corrected_or_deleted(campaign, curator, area, add_layer, tmp_path):
    with (
        rasterio.open(area / "dem.tif") as source,
        rasterio.open(tmp_path / "dem.tif", "w", **source.profile | {"crs": None}) as target,
    ):
        target.write(source.read())
    dem = add_layer("dem", str(tmp_path / "dem.tif"))
    unused_layer = add_layer("covariate", str(tmp_path / "dem.tif"))
    request_plan(campaign, None, "First", [dem], 3)
    request_plan(campaign, None, "Second", [unused_layer], 3)
    while job := claim_job():
        execute_job(job)
    assert "has no coordinate system" in Job.objects.first().message
    client = log_in_to_admin(curator)

    client.post(f"/admin/soilmaps/layer/{unused_layer.pk}/delete/", {"post": "yes"})
    client.post(get_admin_url(dem), {"role": "dem", "name": "dem", "crs": areas.CRS})
    request_plan(campaign, None, "Third", [dem], 3)
    run_jobs()

    assert list(campaign.layers.all()) == [dem]
    assert client.post(get_admin_url(dem), {"role": "dem", "name": "dem"}).status_code == 403


@pytest.mark.parametrize("role", ["categorical", "allowed"])
def test_polygons_without_a_crs_can_be_corrected(campaign, curator, add_layer, tmp_path, role):
    box = shapely.box(*areas.get_cell_centre(20, 0), *areas.get_cell_centre(0, 20))
    with pytest.warns(UserWarning, match="crs"):
        pyogrio.raw.write(
            tmp_path / "units.gpkg",
            shapely.to_wkb([box]),
            [np.array(["Tuff"], object)],
            ["rock"],
            geometry_type="Polygon",
        )
    polygons = add_layer(role, str(tmp_path / "units.gpkg"))
    layers = [add_layer("dem", "dem.tif"), polygons]
    request_plan(campaign, None, "First", layers, 3)
    execute_job(claim_job())
    assert "has no coordinate system" in Job.objects.get().message

    log_in_to_admin(curator).post(get_admin_url(polygons), {"role": role, "name": "units", "crs": areas.CRS})
    request_plan(campaign, None, "Second", layers, 3)

    assert len(run_jobs()) == 1


def test_job_updates_itself_and_can_be_dismissed(site, campaign, curator):
    job = request_training(campaign, "leaf")
    site.log_in(curator.user)
    site.page.clock.install()
    page = site.open(get_admin_url(job))
    expect(page.get_by_role("heading", name="Train the leaf model")).to_be_visible()

    with site.lock:
        Job.objects.update(status="failed", message="Out of memory.")
    page.clock.run_for(2000)
    page.get_by_role("button", name="Dismiss").press("Enter")

    expect(page.get_by_text("Dismissed: 1.")).to_be_visible()
    assert "Train the leaf" not in site.open(get_admin_url(job, "changelist")).content()
    assert "Failed jobs" not in site.open(reverse("admin:campaign_home", args=[campaign.pk])).content()


def test_form_shows_only_the_fields_that_apply(site, curator):
    site.log_in(curator.user)
    page = site.open(reverse("admin:campaigns_campaign_add"))
    expect(page.get_by_label("Leaf classes")).to_be_hidden()

    page.get_by_label("Crop:").select_option("Another crop")
    expect(page.get_by_label("Leaf classes")).to_be_visible()

    page.get_by_label("Last season").check()
    expect(page.get_by_label("Leaf classes")).to_be_hidden()
    expect(page.get_by_label("Earlier campaign")).to_be_visible()


def test_new_campaign_replaces_a_password_that_another_curator_issued(curator, outsider):
    curator.user.memberships.update(password_issued_by=outsider.user)
    client = log_in_to_admin(curator)
    issuers_client = log_in_to_admin(curator)
    url = reverse("admin:campaigns_campaign_add")
    assert "password" in client.post(url, {"name": "Maize"}).context["form"].errors

    home_url = client.post(url, {"name": "Maize", "password": "a long new phrase"}).url

    assert client.get(home_url).status_code == 200
    assert issuers_client.get(home_url).status_code == 302
