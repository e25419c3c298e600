"""This app's jobs. The handlers' parameter names are stored in rows: see backend/jobs/registry.py."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from django.contrib.gis.geos import MultiPoint, Point
from django.core.exceptions import ValidationError
from django.utils import timezone

from backend.core import storage
from backend.core.design import read_design_style_sheet
from backend.jobs.models import Job
from backend.jobs.registry import JobName, register_handler
from backend.soilmaps.campaign_profiles import load_interval_points
from backend.soilmaps.distribution import distribute_windows
from backend.soilmaps.models import Layer, MapSummary, SamplingPlan, SoilMap
from backend.soilmaps.plan_exports import EXPORT_FORMATS
from backend.soilmaps.selection import Selection
from backend.soilmaps.table_profiles import LayerTable
from backend.soilmaps.targets import is_stock_target
from backend.soilmaps.training_points import load_labelled_points, load_sampled_positions
from backend.soilmaps.working_directory import WorkingDirectory, create_working_directory
from ml.io.errors import InputError
from ml.io.grid import WGS84, reproject_points
from ml.soilmaps.data.labelled_points import LabelledPoints
from ml.soilmaps.data.point_tables import read_points
from ml.soilmaps.mapping import Sources, make_map, revise_map
from ml.soilmaps.metrics import METRICS_FILE_NAME, MapMetrics
from ml.soilmaps.outputs.summary import build_headline, build_summary_lines
from ml.soilmaps.sampling.planning import plan_samples
from ml.soilmaps.settings import Settings

Role = Layer.Role


def create_soil_map(job: Job, campaign_id: int, pk: int) -> str:
    """Compute and store the files of the SoilMap `pk`, and return its summary."""
    soil_map = SoilMap.objects.get(pk=pk)
    if soil_map.finished_at:  # a job may run twice, and a finished version is immutable
        return soil_map.summary
    with create_working_directory(soil_map) as directory:
        metrics = _compute_map(job, soil_map, directory)
        directory.upload_outputs()
    soil_map.rules = metrics.get("rules", "")
    soil_map.summary = "\n".join(build_summary_lines(metrics))
    soil_map.metrics = MapSummary(
        legend=metrics["legend"],
        bounds=metrics["bounds"],
        unit=metrics["unit"],
        covariates=metrics["covariates"],
        method=metrics["method"],
        headline=build_headline(metrics),
    )
    soil_map.finished_at = timezone.now()
    soil_map.save(update_fields=["rules", "summary", "metrics", "file_names", "finished_at"])
    return soil_map.summary


def _compute_map(job: Job, soil_map: SoilMap, directory: WorkingDirectory) -> MapMetrics:
    """Fit a new map or, if `soil_map` has rules, revise its parent."""
    settings = Settings.deserialize(soil_map.settings)
    sources = _load_sources(soil_map, settings, directory)
    title = str(soil_map)
    executor = partial(distribute_windows, soil_map.get_storage_path("windows"))
    style_sheet = read_design_style_sheet()
    if not soil_map.rules:
        return make_map(
            sources, settings, directory.output_directory, title, job.report_progress, executor, style_sheet
        )
    if not soil_map.parent:
        raise ValidationError("The version that this one edits has been deleted.")
    parent_directory = directory.path / "parent"
    for file_name in (METRICS_FILE_NAME, "map.tif"):
        storage.copy_to_disk(soil_map.parent.get_storage_path(file_name), parent_directory / file_name)
    return revise_map(
        sources,
        parent_directory,
        soil_map.rules,
        directory.output_directory,
        title,
        job.report_progress,
        executor,
        style_sheet,
    )


def _load_sources(soil_map: SoilMap, settings: Settings, directory: WorkingDirectory) -> Sources:
    dem = directory.download_layer(Role.DEM)
    assert dem, "request_map requires a DEM"
    sources = Sources(
        dem=dem,
        layers=directory.download_covariates(),
        points=directory.download_layer(Role.POINTS),
        polygons=directory.download_layer(Role.POLYGONS),
        test_points=directory.download_layer(Role.TEST_POINTS),
        legend=directory.download_layer(Role.LEGEND),
        crs=directory.get_crs(Role.POINTS, Role.POLYGONS),
        test_crs=directory.get_crs(Role.TEST_POINTS),
        table_options=directory.get_table_options(Role.POINTS, Role.POLYGONS),
        test_table_options=directory.get_table_options(Role.TEST_POINTS),
    )
    sources = _reduce_layer_tables(soil_map, settings.target, sources)
    if not soil_map.selection:
        return sources
    selection = Selection.deserialize(soil_map.selection)
    if soil_map.smoothing is None:
        return replace(sources, observed=load_labelled_points(soil_map.campaign, settings, selection))
    return replace(
        sources, observed=load_interval_points(soil_map.campaign, settings.target, selection, soil_map.smoothing)
    )


def _reduce_layer_tables(soil_map: SoilMap, target: str, sources: Sources) -> Sources:
    """Return `sources` with a point for each profile in place of any table that has a row for each layer."""
    if sources.points:
        table = LayerTable(sources.points, sources.crs, sources.table_options)
        if points := _load_layer_points(soil_map, target, table):
            sources = replace(sources, points=None, observed=points)
    if isinstance(sources.test_points, Path):
        table = LayerTable(sources.test_points, sources.test_crs or sources.crs, sources.test_table_options)
        if points := _load_layer_points(soil_map, target, table):
            sources = replace(sources, test_points=points)
    return sources


def _load_layer_points(soil_map: SoilMap, target: str, table: LayerTable) -> LabelledPoints | None:
    """Return the profiles' values for the map's depth interval, or None if each row of `table` is a point."""
    is_derived_stock = is_stock_target(target) and not table.has_column(target)
    if soil_map.smoothing is None and not is_derived_stock:
        if table.varies_with_depth(target):
            raise InputError(f'{table.path.name} has "{target}" for several layers. Set depths, such as 0,5,15,30.')
        return None
    if soil_map.top_cm is None or soil_map.bottom_cm is None:
        raise InputError("Carbon stock needs a depth interval. Set depths, such as 0,30.")
    return table.load_points(target, (soil_map.top_cm, soil_map.bottom_cm), soil_map.smoothing or 0)


def create_sampling_plan(job: Job, campaign_id: int, pk: int) -> str:
    """Choose the points of the SamplingPlan `pk`, store its files, and return its summary."""
    plan = SamplingPlan.objects.get(pk=pk)
    if plan.finished_at:
        return plan.summary
    with create_working_directory(plan) as directory:
        result = plan_samples(
            plan.settings["count"],
            directory.output_directory,
            existing_positions=_load_existing_positions(plan, directory),
            scenes=directory.download_layer(Role.SCENES),
            dem=directory.download_layer(Role.DEM),
            allowed_area=directory.download_layer(Role.ALLOWED),
            allowed_area_crs=directory.get_crs(Role.ALLOWED),
            layers=directory.download_covariates(),
            report_progress=job.report_progress,
        )
        positions = zip(result.longitudes, result.latitudes, strict=True)
        points = [Point(round(longitude, 6), round(latitude, 6)) for longitude, latitude in positions]
        plan.points = MultiPoint(points, srid=4326)
        for extension, export_format in EXPORT_FORMATS.items():
            (directory.output_directory / f"plan.{extension}").write_bytes(export_format.render(plan))
        directory.upload_outputs()
    plan.summary = "\n".join(result.summary_lines)
    plan.finished_at = timezone.now()
    plan.save(update_fields=["points", "summary", "file_names", "finished_at"])
    return plan.summary


def _load_existing_positions(plan: SamplingPlan, directory: WorkingDirectory) -> np.ndarray:
    """Return the campaign's sampled positions and those in the plan's table of points, as (points, 2) in WGS 84."""
    positions = load_sampled_positions(plan.campaign)
    table_path = directory.download_layer(Role.POINTS)
    if not table_path:
        return positions
    table = read_points(table_path, directory.get_crs(Role.POINTS), directory.get_table_options(Role.POINTS))
    table_positions = np.column_stack(reproject_points(table.x, table.y, table.crs, WGS84))
    return np.concatenate([positions, table_positions])


register_handler(JobName.CREATE_SAMPLING_PLAN, create_sampling_plan)
register_handler(JobName.CREATE_SOIL_MAP, create_soil_map)
