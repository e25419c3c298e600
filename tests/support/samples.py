"""Synthetic samples with lab results, and readers for their tables."""

import csv
import io

from django.contrib.gis.geos import Point

from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.spectra import lab
from tests.support.spectra import encode_csv
from tests.support.surveys import read_streaming_body


def insert_sample(campaign, code, longitude=121.01, latitude=15.41, **fields):
    position = None if longitude is None else Point(longitude, latitude, srid=4326)
    return campaign.samples.create(code=code, position=position, **fields)


def record_clay(campaign, values_by_code, name="March", **options):
    """Record a batch of clay results, in %, and return it."""
    sheet = encode_csv([["sample", "clay %"], *values_by_code.items()])
    batch, _ = lab.record_batch(campaign, None, name, read_sheet(sheet, {}).measurements, **options)
    return batch


def parse_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def download_rows(client, file_name, **query):
    response = client.get(f"{client.root}/{file_name}", query)
    assert response.status_code == 200, response.content
    return parse_csv(read_streaming_body(response))
