"""The place and sample filters, dates in the campaign's time zone, and the totals in tiles."""

from datetime import UTC, date, datetime
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib import admin
from django.forms import modelform_factory

from backend.campaigns.models import Campaign
from backend.curation.reports import overview
from backend.maps import rollups
from backend.observations.models import Observation
from tests.support.admin import run_jobs
from tests.support.surveys import get_ids, get_tile_coordinates, insert_observation, query_ids, read_gis_features


def set_time_zone(campaign, name):
    campaign.time_zone = name
    campaign.save()


def test_place_and_sample_filter_by_code(campaign, owner, curator):
    place = campaign.places.create(code="Plot 1")
    leaf = insert_observation(campaign, 1, 2, place=place, sender=owner.user)
    scan = insert_observation(
        campaign, 1, 2, clay=20, place=place, sample=campaign.samples.create(code="B1"), sender=owner.user
    )
    insert_observation(campaign, 1, 2, sender=owner.user)

    for client in (owner, curator):
        assert query_ids(client, place="plot  1") == get_ids(leaf, scan)
        assert query_ids(client, sample="b1") == get_ids(scan)
        assert query_ids(client, place="Plot 2") == set()


@pytest.mark.parametrize("route", ["observations", "summary", "export.csv", "tiles/0/0/0.mvt"])
def test_mistyped_filter_value_is_rejected(campaign, curator, route):
    for query, expected_message in [
        ({"classes": "iron,zink"}, "zink"),
        ({"classes": "Zinc"}, "Unknown class"),
        ({"datetime": "2027-01-09/2027-01-08"}, "start is after the end"),
        ({"datetime": "09/01/2027"}, "YYYY-MM-DD"),
    ]:
        response = curator.get(f"{curator.root}/{route}", query)

        assert response.status_code == 400
        assert expected_message in response.text


def test_classes_filter_accepts_built_in_classes(campaign, curator):
    scan = insert_observation(campaign, 1, 2, clay=20)

    assert query_ids(curator, classes="unclear,not_a_leaf,pit,not_a_pit,soil,not_soil") == get_ids(scan)


def test_hidden_code_matches_nothing(campaign, owner, teammate, viewer):
    codes = {"place": campaign.places.create(code="P"), "sample": campaign.samples.create(code="S")}
    insert_observation(campaign, 1, 2, clay=20, sender=owner.user, **codes)
    insert_observation(campaign, 1, 2, clay=20, sender=teammate.user, has_third_party_position=True, **codes)

    assert query_ids(teammate, place="P") == set()
    for sees_positions in (False, True):
        campaign.members.filter(user=viewer.user).update(sees_positions=sees_positions)
        for query in ({"place": "P"}, {"sample": "S"}):
            assert query_ids(viewer, **query) == set()
            assert viewer.get(f"{viewer.root}/tiles/0/0/0.mvt", query).content == b""


@pytest.mark.parametrize(
    ("time_zone", "observed_at", "local_date", "utc_date"),
    [
        ("Asia/Manila", "2026-07-31T07:00+08:00", "2026-07-31", "2026-07-30"),
        ("America/Santiago", "2026-04-04T23:30-04:00", "2026-04-04", "2026-04-05"),  # the repeated hour
    ],
)
def test_date_filter_uses_the_campaign_time_zone(campaign, curator, time_zone, observed_at, local_date, utc_date):
    observation = insert_observation(campaign, 1, 2, observed_at=observed_at)
    set_time_zone(campaign, time_zone)

    assert query_ids(curator, datetime=local_date) == get_ids(observation)
    assert query_ids(curator, datetime=utc_date) == set()


def test_time_filter_without_offset_uses_the_campaign_time_zone(campaign, curator):
    observation = insert_observation(campaign, 1, 2, observed_at="2026-07-31T07:00+08:00")
    set_time_zone(campaign, "Asia/Manila")

    assert query_ids(curator, datetime="2026-07-31T06:59/2026-07-31T07:01") == get_ids(observation)
    assert query_ids(curator, datetime="2026-07-31T06:59Z/..") == set()


def test_daily_arrivals_follow_a_changed_time_zone(campaign):
    for minute in (14, 15):  # midnight in Kathmandu is 18:15 UTC
        received_at = datetime(2026, 7, 30, 18, minute, tzinfo=UTC)
        Observation.objects.filter(pk=insert_observation(campaign, None, None).pk).update(received_at=received_at)
    first_date = date(2026, 7, 30)
    assert rollups.count_daily_arrivals(campaign, first_date) == {("leaf", first_date): 2}

    rollups.merge_count_deltas()
    set_time_zone(campaign, "Asia/Kathmandu")

    counts = rollups.count_daily_arrivals(campaign, first_date)
    assert counts == {("leaf", first_date): 1, ("leaf", date(2026, 7, 31)): 1}


def test_home_page_plots_local_days(campaign, monkeypatch):
    set_time_zone(campaign, "Asia/Manila")
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 7, 30, 15, tzinfo=UTC))
    insert_observation(campaign, 1, 2)
    monkeypatch.setattr("django.utils.timezone.now", lambda: datetime(2026, 7, 30, 23, tzinfo=UTC))
    monkeypatch.setattr(overview.plots, "render_line_plot", lambda title, axis_label, series: series)

    context = overview.build_overview(campaign)

    assert context["observation_count"] == 1
    assert context["arrivals_plot"]["leaf"][-2:] == [(-1, 1), (0, 0)]


def change_time_zone_in_admin(campaign):
    form = modelform_factory(Campaign, fields=["time_zone"])({"time_zone": "Asia/Manila"}, instance=campaign)
    admin.site.get_model_admin(Campaign).save_model(None, form.save(commit=False), form, change=True)
    run_jobs()


def change_time_zone_before_upgrade(campaign):
    set_time_zone(campaign, "Asia/Manila")
    import_module("backend.maps.migrations.0002_quarter_hour_rollups").recompute_assumed_times(apps, None)


@pytest.mark.parametrize("change_time_zone", [change_time_zone_in_admin, change_time_zone_before_upgrade])
def test_assumed_times_keep_their_clock_time_when_the_time_zone_changes(campaign, curator, change_time_zone):
    assumed = insert_observation(campaign, 1, 2, observed_at="2026-07-31T20:00Z", flags=["time_zone_assumed"])
    explicit = insert_observation(campaign, 1, 2, observed_at="2026-07-31T20:00Z")

    change_time_zone(campaign)

    assert curator.get_observation(assumed)["observed_at"] == "2026-07-31T20:00:00+08:00"
    assert query_ids(curator, datetime="2026-07-31") == get_ids(assumed)
    assert query_ids(curator, datetime="2026-08-01") == get_ids(explicit)


def test_square_total_includes_confirmed_and_predicted(campaign, curator, tmp_path):
    for is_confirmed in (True, True, False):
        insert_observation(campaign, 121, 15, is_confirmed=is_confirmed)
    insert_observation(campaign, 125, 15)
    path = tmp_path / "counts.pbf"

    zoom, column, row = get_tile_coordinates(121, 15, 4)
    path.write_bytes(curator.get(f"{curator.root}/tiles/{zoom}/{column}/{row}.mvt").content)

    assert sorted((square["count"], square["total"]) for square in read_gis_features(path)) == [(1, 1), (1, 3), (2, 3)]
