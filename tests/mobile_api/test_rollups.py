"""Rollups and indexes give what the records themselves give."""

import random
from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
from django.db import connection

from backend.maps import rollups, tiles
from backend.maps.area_grouping import AreaGrouping
from backend.maps.summaries import summarise_observations
from backend.observations.models import Observation
from tests.support.surveys import get_tile_coordinates, insert_observation

START = datetime(2026, 7, 1, tzinfo=UTC)
CONFIDENCES = [0, 0.3, 0.8, 0.8000000000000002, 1]
TIMES = [START + timedelta(microseconds=count) for count in (-1, 0, 1, 86_400 * 10**6 - 1, 86_400 * 10**6)]
RANGE_QUERIES = [
    *({"min_confidence": text} for text in ("0", "0.8", "1.5")),
    *({"datetime": text} for text in ("2026-07-01", "2026-07-01T00:00Z", "../2026-06-30", "2026-07-02/..")),
    {"datetime": "2026-07-01/..", "classes": "iron", "confirmed": "false"},
]
BYPASS = {"bbox": "-180,-90,180,90"}  # matches every position, and no rollup serves it


def insert_random_observations(campaign, rng, count):
    for _ in range(count):
        insert_observation(
            campaign,
            rng.choice([122.01, 122.02, 122.3]),
            15.21,
            rng.choice(["zinc", "iron"]),
            is_confirmed=rng.random() < 0.2,
            confidence=rng.choice(CONFIDENCES),
            observed_at=rng.choice([None, *TIMES]),
        )


def assert_tiles_match_records(member, zoom):
    key = tiles.compute_tile_key(*get_tile_coordinates(122.01, 15.21, zoom))
    for query in RANGE_QUERIES:
        statement = tiles.compile_tile_statement(member, query, "", zoom)
        expected_tile = tiles.compile_tile_statement(member, query | BYPASS, "", zoom).render_tile(key)
        assert "maps_sorted_rollup" in statement.sql
        assert statement.render_tile(key) == expected_tile != b"", query


def test_sorted_rollups_follow_changes_before_and_after_a_merge(campaign, curator, viewer):
    rng = random.Random(0)
    insert_random_observations(campaign, rng, 40)
    rollups.merge_count_deltas()
    insert_random_observations(campaign, rng, 10)
    changes = [{"confidence": 0.9}, {"observed_at": START}, {"excluded": "A mistake"}, {"position": "POINT(0 0)"}]
    for observation in Observation.objects.order_by("pk")[::3]:
        Observation.objects.filter(pk=observation.pk).update(**rng.choice(changes))
    Observation.objects.earliest("pk").delete()

    assert_tiles_match_records(curator.member, 7)
    rollups.merge_count_deltas()
    assert_tiles_match_records(curator.member, 9)
    assert_tiles_match_records(viewer.member, 5)


def test_merge_leaves_no_trace_of_deleted_observations(campaign):
    insert_random_observations(campaign, random.Random(0), 3)
    rollups.merge_count_deltas()

    Observation.objects.all().delete()
    rollups.merge_count_deltas()

    assert not campaign.sorted_rollups.exists()


def test_migration_fills_what_merging_gives(campaign):
    insert_random_observations(campaign, random.Random(0), 10)
    rollups.merge_count_deltas()
    rows = campaign.sorted_rollups.order_by("pk").values_list()
    expected_rows = list(rows.all())

    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM maps_sorted_rollup_merged")
        cursor.execute(import_module("backend.maps.migrations.0007_sorted_rollups").FILL_ROLLUPS)

    assert list(rows.all()) == expected_rows != []


def test_values_too_long_for_the_index_are_summarised(campaign, curator):
    rng = random.Random(0)
    for property_count in (1, 35, 300):
        values = {"clay": [10]} | {f"p{index}": [1, 2, rng.randrange(9)] for index in range(property_count - 1)}
        observation = insert_observation(campaign, 1, 2, clay=10)
        Observation.objects.filter(pk=observation.pk).update(values=values)

    (summary,) = summarise_observations(curator.member, {}, AreaGrouping())

    assert summary["properties"][0]["property"] == "clay"
    assert summary["properties"][0]["samples"] == 3


def test_grid_squares_have_bounds_in_every_quadrant(campaign, curator):
    for longitude, latitude in [(-179.9995, -89.9995), (-0.0005, 0.0005), (0.0005, -0.0005), (179.9995, 89.9995)]:
        insert_observation(campaign, longitude, latitude)

    summaries = summarise_observations(curator.member, {}, AreaGrouping(grid_degrees=0.001))

    south_west_corners = [number for summary in summaries for number in summary["bbox"][:2]]
    assert south_west_corners == pytest.approx([-180, -90, -0.001, 0, 0, -0.001, 179.999, 89.999], abs=1e-9)
