"""A campaign of synthetic analysed samples with no scans, asked in this process. SAMPLE_COUNT sets their number."""

import os

import numpy as np
import pytest
from django.contrib.gis.geos import Point
from django.db import connection

from backend.core.bulk import insert_rows
from backend.labels.models import LabResult
from backend.maps.rollups import merge_count_deltas
from backend.observations.models import Sample
from backend.spectra.sample_analyses import refresh_analyses
from tests.benchmarks.timing import measure_wall_time
from tests.support.surveys import get_tile_coordinates, read_gis_features, read_streaming_body

pytestmark = pytest.mark.benchmark

SAMPLE_COUNT = int(os.environ.get("SAMPLE_COUNT", "100000"))
PROPERTY_CODES = ("clay", "silt", "soc", "ph")
CENTRE = (121, 15)


def insert_samples_and_results(campaign):
    """Return the samples' codes."""
    rng = np.random.default_rng(0)
    positions = rng.normal(CENTRE, 0.5, (SAMPLE_COUNT, 2)).tolist()
    samples = [
        Sample(campaign=campaign, code=f"S{index}", position=Point(position, srid=4326), top_cm=0, bottom_cm=20)
        for index, position in enumerate(positions)
    ]
    insert_rows(samples)
    batch = campaign.lab_batches.create(name="Synthetic")
    for term in campaign.terms.filter(code__in=PROPERTY_CODES):
        values = rng.uniform(4, 9, SAMPLE_COUNT).round(2).tolist()
        insert_rows(
            [
                LabResult(batch=batch, code=sample.code, property=term, value=value, stated_value=value)
                for sample, value in zip(samples, values, strict=True)
            ]
        )
    return [sample.code for sample in samples]


def analyse_tables():
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def fetch_body(client, path):
    response = client.get(path)
    assert response.status_code == 200
    return read_streaming_body(response) if response.streaming else response.content


def test_many_samples(campaign, curator, viewer, check):
    codes = insert_samples_and_results(campaign)
    analyse_tables()
    _, seconds = measure_wall_time(refresh_analyses, campaign.pk, codes)
    check(f"deriving the values of {SAMPLE_COUNT:,} samples, s", seconds, at_most=60)
    _, seconds = measure_wall_time(merge_count_deltas)
    check("merging their rollups, s", seconds, at_most=15)
    analyse_tables()

    world_tile = fetch_body(curator, f"{curator.root}/tiles/0/0/0.mvt")
    assert sum(square["count"] for square in read_gis_features(world_tile)) == SAMPLE_COUNT
    tile_paths = ["{}/tiles/{}/{}/{}.mvt".format(curator.root, *get_tile_coordinates(*CENTRE, z)) for z in range(17)]
    for client in (curator, viewer):
        for query, limit_ms in (("measure=clay", 150), ("datetime=2000-01-01/..", 600)):
            durations = [measure_wall_time(fetch_body, client, f"{path}?{query}")[1] for path in tile_paths]
            check(f"{client.member.role}'s slowest tile with {query}, ms", 1000 * max(durations), at_most=limit_ms)

    limits_s = {
        "/ogc/collections/rice/items": 0.3,
        f"{curator.root}/summary": 3,
        f"{curator.root}/export.csv": 15,
        f"{curator.root}/samples.csv": 25,
    }
    for path, limit_s in limits_s.items():
        body, seconds = measure_wall_time(fetch_body, curator, path)
        check(f"{path}, s", seconds, at_most=limit_s)
        if path.endswith(".csv"):
            assert body.count(b"\n") == SAMPLE_COUNT + 1
