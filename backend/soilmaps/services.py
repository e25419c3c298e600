"""Requesting maps, revisions of maps, and sampling plans. Each request enqueues a job."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max

from backend.campaigns.models import Campaign
from backend.campaigns.services import build_term_code
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from backend.soilmaps.models import COVARIATE_ROLES, VERSION_KEY_FIELDS, Layer, MapSummary, Run, SamplingPlan, SoilMap
from backend.soilmaps.selection import DepthInterval, Selection, StandardDepths
from backend.soilmaps.targets import find_property, is_derived_stock, is_stock_target
from backend.soilmaps.training_points import HORIZON_TARGET, get_mapped_depth
from ml.io.errors import InputError
from ml.soilmaps.covariates.definitions import Covariate, normalise_covariate_name
from ml.soilmaps.depths.carbon_stock import CARBON_STOCK
from ml.soilmaps.rules.names import resolve_clause, resolve_soil_names
from ml.soilmaps.rules.parser import parse_rules
from ml.soilmaps.settings import Settings

Role = Layer.Role
MAP_LAYER_ROLES = (Role.DEM, *COVARIATE_ROLES, Role.POINTS, Role.POLYGONS, Role.TEST_POINTS, Role.LEGEND)
REVISION_LAYER_ROLES = (*COVARIATE_ROLES, Role.TEST_POINTS)
PLAN_LAYER_ROLES = (Role.SCENES, Role.DEM, *COVARIATE_ROLES, Role.POINTS, Role.ALLOWED)
INHERITED_FIELDS = ("campaign", *VERSION_KEY_FIELDS, "settings", "selection", "is_shown")
MAX_PLAN_POINTS = 2000


def request_map(
    campaign: Campaign,
    author: User | None,
    name: str,
    layers: Sequence[Layer],
    settings: Settings,
    selection: Selection | None = None,
    depth_cm: DepthInterval | None = None,
    smoothing: float | None = None,
) -> SoilMap:
    """Enqueue a map. Without `depth_cm`, its depth interval is that of `selection`, if the target depends on it.

    With `smoothing`, the target is taken from each profile's spline.
    """
    role_counts = Counter(layer.role for layer in layers)
    if not role_counts[Role.DEM]:
        raise ValidationError("Choose a layer of elevation.")
    source_count = role_counts[Role.POINTS] + role_counts[Role.POLYGONS] + bool(selection)
    if source_count != 1:
        raise ValidationError(
            "Learn from exactly one of: points, an old soil map, and the campaign's observations. "
            f"You chose {source_count}."
        )
    if not settings.target:
        raise ValidationError("Name the target.")
    soil_map = SoilMap(
        campaign=campaign,
        author=author,
        name=name or settings.target[:100],
        settings=settings.serialize(),
        selection=selection.serialize() if selection else None,
        smoothing=smoothing,
    )
    if selection and not depth_cm:
        depth_cm = get_mapped_depth(campaign, settings.target, selection)
    if depth_cm:
        soil_map.top_cm, soil_map.bottom_cm = depth_cm
    _enqueue_next_version(soil_map, layers)
    return soil_map


@transaction.atomic
def request_maps(
    campaign: Campaign,
    author: User | None,
    name: str,
    layers: Sequence[Layer],
    settings: Settings,
    selection: Selection | None,
    depth_cm: DepthInterval | None,
    standard_depths: StandardDepths,
) -> list[SoilMap]:
    """Enqueue a map for each interval of `standard_depths`, or else one map as `request_map` does."""
    intervals = standard_depths.get_intervals()
    if intervals and depth_cm:
        raise ValidationError("Give either depths, or top_cm and bottom_cm.")
    if not intervals and selection and is_derived_stock(campaign, settings.target):
        intervals = [(selection.top_cm, selection.bottom_cm)]
    if not intervals:
        return [request_map(campaign, author, name, layers, settings, selection, depth_cm)]
    smoothing = None
    if not selection or build_term_code(settings.target) != HORIZON_TARGET:
        _validate_spline_source(campaign, layers, settings, selection)
        smoothing = standard_depths.smoothing
    soil_maps = []
    for interval in intervals:
        interval_selection = selection and replace(selection, top_cm=interval[0], bottom_cm=interval[1])
        soil_maps.append(request_map(campaign, author, name, layers, settings, interval_selection, interval, smoothing))
    return soil_maps


def request_revision(
    parent: SoilMap, author: User | None, rules: str, added_layers: Sequence[Layer] = (), *, is_draft: bool = False
) -> SoilMap:
    """Enqueue a version of `parent` with edited `rules`. Test points in `added_layers` replace those of `parent`.

    A draft is hidden from members.
    """
    if not parent.finished_at or not parent.rules:
        raise ValidationError(f"{parent} has no rules to edit. Only a finished map of classes by a tree has.")
    try:
        _validate_rules(rules, parent.metrics, added_layers)
    except InputError as error:
        raise ValidationError(str(error)) from error
    inherited_layers = parent.layers.all()
    if _has_test_points(added_layers):
        inherited_layers = inherited_layers.exclude(role=Role.TEST_POINTS)
    inherited_values = {field: getattr(parent, field) for field in INHERITED_FIELDS}
    revision = SoilMap(author=author, parent=parent, rules=rules, **inherited_values)
    revision.is_shown &= not is_draft
    _enqueue_next_version(revision, {*inherited_layers, *added_layers})
    return revision


@transaction.atomic
def request_plan(
    campaign: Campaign, author: User | None, name: str, layers: Sequence[Layer], count: int
) -> SamplingPlan:
    """Enqueue a sampling plan of `count` new points."""
    if not 1 <= count <= MAX_PLAN_POINTS:
        raise ValidationError(f"count: expected 1 to {MAX_PLAN_POINTS:,} points, got {count:,}.")
    plan = SamplingPlan(campaign=campaign, author=author, name=name, settings={"count": count})
    _enqueue_run(plan, layers, JobName.CREATE_SAMPLING_PLAN)
    return plan


def _validate_spline_source(
    campaign: Campaign, layers: Sequence[Layer], settings: Settings, selection: Selection | None
) -> None:
    if any(layer.role == Role.POLYGONS for layer in layers) or settings.target_is == "classes":
        raise ValidationError("depths: expected a soil property from points or observations, got classes or polygons.")
    if not selection:
        return
    if selection.with_scans:
        raise ValidationError("with_scans: splines and carbon stock use lab results only.")
    properties = campaign.get_properties()
    if not find_property(settings.target, properties) and not is_stock_target(settings.target):
        names = ", ".join([*properties, CARBON_STOCK, HORIZON_TARGET])
        raise ValidationError(f'target: with depths, expected one of {names}, got "{settings.target}".')


def _validate_rules(rules: str, parent_summary: MapSummary, added_layers: Sequence[Layer]) -> None:
    """Check the syntax, and the names that do not depend on `added_layers`. The job checks the others."""
    statements = parse_rules(rules)
    if not _has_test_points(added_layers):  # new points may add soils
        resolve_soil_names(statements, [soil["name"] for soil in parent_summary["legend"]["classes"]])
    covariates = {stored["name"]: Covariate.deserialize(stored) for stored in parent_summary["covariates"]}
    # The name of a layer is a prefix of the names of its bands.
    new_prefixes = tuple(
        normalise_covariate_name(layer.name) for layer in added_layers if layer.role in COVARIATE_ROLES
    )
    for statement in statements:
        for clause in statement.clauses:
            if not clause.covariate.lower().startswith(new_prefixes):
                resolve_clause(clause, covariates, statement.line_number)


def _has_test_points(layers: Sequence[Layer]) -> bool:
    return any(layer.role == Role.TEST_POINTS for layer in layers)


@transaction.atomic
def _enqueue_next_version(soil_map: SoilMap, layers: Collection[Layer]) -> None:
    Campaign.objects.select_for_update(no_key=True).get(pk=soil_map.campaign_id)  # serialises concurrent requests
    version_key = {field: getattr(soil_map, field) for field in VERSION_KEY_FIELDS}
    versions = SoilMap.objects.filter(campaign=soil_map.campaign, **version_key)
    soil_map.version = 1 + versions.aggregate(last=Max("version", default=0))["last"]
    _enqueue_run(soil_map, layers, JobName.CREATE_SOIL_MAP)


def _enqueue_run(run: Run, layers: Collection[Layer], job_name: JobName) -> None:
    """Validate and save `run` with its `layers`, and enqueue its job."""
    Run._meta.get_field("name").clean(run.name, run)
    for layer in layers:
        if layer.campaign_id != run.campaign_id:
            raise ValidationError(f"The layer with ID {layer.pk} belongs to another campaign.")
    for role, count in Counter(layer.role for layer in layers).items():
        if count > 1 and role not in COVARIATE_ROLES:
            raise ValidationError(f"Choose only one layer of this, not {count}: {Role(role).label}.")
    run.save()
    run.layers.set(layers)
    subject = f"{run._meta.verbose_name} {run.pk} of {run.campaign.slug}"
    run.job = enqueue_job(job_name, subject, campaign_id=run.campaign_id, pk=run.pk)
    run.save()
