"""The job that adds places, visits, lab results, districts, soil maps and a plan to the demo. It may run twice."""

import csv
import io
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import shapely
from django.contrib.gis.geos import GEOSGeometry, Point
from django.db import transaction
from rasterio.transform import from_origin

from backend.campaigns.models import Campaign
from backend.curation.imports.importer import import_observations
from backend.jobs.models import Job
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.observations.models import Place
from backend.soilmaps import services
from backend.soilmaps.files import add_layer
from backend.soilmaps.models import Layer
from backend.soilmaps.selection import Selection
from backend.spectra.lab import record_batch
from ml.leaf.synthetic import CLASSES, generate_leaf_photo
from ml.soilmaps.settings import Settings
from ops.demo import area

PLACE_PREFIX = "synthetic-plot-"
PLACE_COUNT = 90  # each has a sample
VISITED_PLACE_COUNT = 60
VISIT_AGES_DAYS = (42, 21)
SAMPLE_OFFSET_DEGREES = 0.004  # from the place, so that both markers are visible
PLANNED_POINT_COUNT = 12
CELL_SIZE_DEGREES = 0.001
FIRST_PHOTO_SEED = 3000


def create_survey(job: Job, campaign_id: int) -> str:
    campaign = Campaign.objects.get(pk=campaign_id)
    rng = np.random.default_rng(0)
    places = _create_places(campaign, rng)
    _import_visits(campaign, places[:VISITED_PLACE_COUNT], rng)
    _record_samples(campaign, places, rng)
    with transaction.atomic():
        if not has_survey(campaign):
            _create_districts(campaign)
            _request_maps(campaign)
    return f"Added {len(places)} synthetic places with visits and samples, and queued their soil maps."


def has_survey(campaign: Campaign) -> bool:
    return campaign.zone_layers.exists()


def _create_places(campaign: Campaign, rng: np.random.Generator) -> list[Place]:
    return [
        campaign.places.get_or_create(code=f"{PLACE_PREFIX}{number}", defaults={"position": Point(position)})[0]
        for number, position in enumerate(area.sample_positions(rng, PLACE_COUNT), 1)
    ]


def _import_visits(campaign: Campaign, places: list[Place], rng: np.random.Generator) -> None:
    rows = [["file", "class", "place", "longitude", "latitude", "observed_at"]]
    with TemporaryDirectory() as directory:
        for place in places:
            assert place.position
            longitude, latitude = place.position.coords
            label = _choose_leaf_class(longitude, latitude, rng)
            is_reviewed = not shapely.contains_xy(area.UNREVIEWED_AREA, longitude, latitude)
            for age_days in VISIT_AGES_DAYS:
                file_name = f"{place.code}-{age_days}.jpg"
                generate_leaf_photo(label, FIRST_PHOTO_SEED + len(rows)).save(Path(directory, file_name))
                observed_at = f"{campaign.created_at.date() - timedelta(age_days)} 09:00"
                rows.append(
                    [file_name, label if is_reviewed else "", place.code, str(longitude), str(latitude), observed_at]
                )
        Path(directory, "manifest.csv").write_text(_format_csv(rows))
        import_observations(campaign, "leaf", Path(directory), options={"name": "Synthetic visits"})


def _choose_leaf_class(longitude: float, latitude: float, rng: np.random.Generator) -> str:
    """Zinc deficiency is common in the valley, and potassium deficiency on the higher ground."""
    if rng.random() < 0.5:
        return str(rng.choice(CLASSES))
    return "zinc" if area.compute_elevation(longitude, latitude) < 34 else str(rng.choice(["healthy", "potassium"]))


def _record_samples(campaign: Campaign, places: list[Place], rng: np.random.Generator) -> None:
    rows = [["sample", "clay %", "SOC %", "pH H2O", "Olsen P mg/kg"]]
    for place in places:
        assert place.position
        position = Point(place.position.x + SAMPLE_OFFSET_DEGREES, place.position.y - SAMPLE_OFFSET_DEGREES)
        code = place.code.replace("plot", "bag")
        defaults = {"place": place, "position": position, "top_cm": 0, "bottom_cm": 30}
        campaign.samples.get_or_create(code=code, defaults=defaults)
        elevation_m = area.compute_elevation(*position.coords)
        means = np.array([60, 2.6, 7.8, 22]) - elevation_m * np.array([0.75, 0.03, 0.045, 0.28])
        rows.append([code, *(means * rng.normal(1, [0.06, 0.1, 0.03, 0.2])).round(1)])
    measurements = read_sheet(_format_csv(rows).encode(), campaign.get_properties()).measurements
    with transaction.atomic():
        record_batch(campaign, None, "Synthetic lab results", measurements)


def _create_districts(campaign: Campaign) -> None:
    layer = campaign.zone_layers.create(name="Synthetic districts", is_shared=True)
    for name, shape in area.build_districts().items():
        layer.zones.create(name=name, shape=GEOSGeometry(shape.wkt, srid=4326))


def _request_maps(campaign: Campaign) -> None:
    """Queue two versions of a map of clay, and a sampling plan."""
    layers = [add_layer(campaign, Layer.Role.DEM, _render_dem(), "synthetic-elevation.tif")]
    for method in ("cart", "forest"):
        services.request_map(campaign, None, "Synthetic clay", layers, Settings("clay", method), Selection())
    services.request_plan(campaign, None, "Synthetic plan", layers, PLANNED_POINT_COUNT)


def _render_dem() -> io.BytesIO:
    """Return a GeoTIFF of the area's elevation, with no data outside its outline."""
    west, south, east, north = area.OUTLINE.bounds
    longitudes, latitudes = np.meshgrid(
        np.arange(west + CELL_SIZE_DEGREES / 2, east, CELL_SIZE_DEGREES),
        np.arange(north - CELL_SIZE_DEGREES / 2, south, -CELL_SIZE_DEGREES),
    )
    is_inside = shapely.contains_xy(area.OUTLINE, longitudes, latitudes)
    elevations_m = np.where(is_inside, area.compute_elevation(longitudes, latitudes), np.nan)
    height, width = elevations_m.shape
    transform = from_origin(west, north, CELL_SIZE_DEGREES, CELL_SIZE_DEGREES)
    file = io.BytesIO()
    with rasterio.open(file, "w", "GTiff", width, height, 1, "EPSG:4326", transform, "float32", np.nan) as raster:
        raster.write(elevations_m, 1)
    file.seek(0)
    return file


def _format_csv(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
