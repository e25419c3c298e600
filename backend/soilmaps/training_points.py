"""A campaign's confirmed observations and lab results, as labelled points for a map."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from django.contrib.gis.geos import Point
from django.db.models import Case, F, Min, Q, When
from django.db.models.functions import Coalesce, TruncDate

from backend.campaigns.models import Campaign
from backend.campaigns.services import build_term_code
from backend.kinds import KINDS
from backend.kinds.registry import build_property_filter
from backend.kinds.site import SITE
from backend.kinds.spectrum.property_values import is_reliable
from backend.learning.models import Split
from backend.observations.models import ObservationQuerySet, Sample, Status
from backend.profiles.horizon_classes import HorizonClasses
from backend.soilmaps.selection import DepthInterval, Selection
from ml.io.errors import InputError
from ml.io.grid import WGS84
from ml.soilmaps.data.labelled_points import PSEUDO_LABEL, TEST, TRAIN, LabelledPoints
from ml.soilmaps.data.targets import parse_targets
from ml.soilmaps.settings import Settings
from ml.spectra.limits import get_point_value

INTERVAL_WIDTH_IN_STANDARD_ERRORS = 3.29  # of a normal 90% interval
MIN_OVERLAP_FRACTION = 0.5  # of the sample's depth interval or of the mapped one, whichever is thinner
DEFAULT_SAMPLE_DEPTH_CM = (0.0, 20.0)
HORIZON_TARGET = "horizon"
# Matches the observations that were imported outside `train`.
IS_TEST_FILTER = Q(split_assignment__is_split_imported=True) & ~Q(split_assignment__split=Split.TRAIN)


class LabelledPoint(NamedTuple):
    position: Point | None
    target: object
    role: int = TRAIN
    standard_error: float = 0


def load_labelled_points(campaign: Campaign, settings: Settings, selection: Selection) -> LabelledPoints:
    """Return the points for `settings.target`: a soil property, the classes of a kind, or a column of the sites.

    A property without lab results or scans falls back to the sites' column of that name.
    """
    code = build_term_code(settings.target)
    observations = select_observations(campaign, selection)
    properties = campaign.get_properties()
    kinds_by_target = {target: name for name, kind in KINDS.items() for target in kind.map_targets}
    excluded_counts = Counter[str]()
    unit = ""
    if code in properties:
        points, excluded_counts = _load_property_points(campaign, code, observations, selection)
        points = points or list(_iter_attribute_points(observations, settings.target))
        settings = replace(settings, target_is="values")
        unit = properties[code].unit
    elif code in kinds_by_target:
        points = list(_iter_class_points(campaign, kinds_by_target[code], observations, selection))
        if code in SITE.map_targets:
            points += _list_described_classes(observations, points)
        settings = replace(settings, target_is="classes")
    else:
        points = list(_iter_attribute_points(observations, settings.target))
    if not points:
        raise InputError(
            f'Nothing confirmed in those days and depths has "{settings.target}". The target is one of '
            f"{', '.join([*kinds_by_target, *properties])}, or a column of the imported sites."
        )
    x, y = np.array([point.position.coords if point.position else (np.nan, np.nan) for point in points]).T
    return LabelledPoints(
        x,
        y,
        WGS84,
        targets=parse_targets([point.target for point in points], settings, ["The sites"] * len(points)),
        roles=np.array([point.role for point in points]),
        standard_errors=np.array([point.standard_error for point in points]),
        excluded_counts=dict(excluded_counts),
        unit=unit,
    )


def get_mapped_depth(campaign: Campaign, target: str, selection: Selection) -> DepthInterval | None:
    """Return the depth interval of `selection` if it determines the training points for `target`, otherwise None.

    Lab results, scans and horizons are selected by depth. Soil classes, leaves and columns of sites are not.
    """
    code = build_term_code(target)
    depth_cm = (selection.top_cm, selection.bottom_cm)
    if code not in campaign.get_properties():
        return depth_cm if code == HORIZON_TARGET else None
    observations = select_observations(campaign, selection)
    if not any(_iter_attribute_points(observations, target)):
        return depth_cm
    property_points, _ = _load_property_points(campaign, code, observations, selection)
    return depth_cm if property_points else None


def load_sampled_positions(campaign: Campaign) -> np.ndarray:
    """Return the distinct positions of samples and of observations of the soil, as (points, 2) in WGS 84."""
    samples = campaign.samples.filter(is_standard=False)
    soil_kinds = [name for name, kind in KINDS.items() if kind.subject == "soil"]
    observations = campaign.observations.filter_included().exclude_rejected().filter(kind__in=soil_kinds)
    positions = {
        *samples.values_list(Coalesce("position", "place__position"), flat=True).distinct(),
        *observations.values_list("position", flat=True).distinct(),
    }
    return np.array(sorted(position.coords for position in positions if position)).reshape(-1, 2)


def select_observations(campaign: Campaign, selection: Selection) -> ObservationQuerySet:
    return (
        campaign.observations.filter_usable()
        .annotate(day=TruncDate(Coalesce("observed_at", "received_at"), tzinfo=ZoneInfo(campaign.time_zone)))
        .filter(Q(day__range=selection.get_date_range()))
        .order_by("id")
    )


def _iter_rows_with_roles(observations: ObservationQuerySet, *fields: str) -> Iterator[Any]:
    """Yield (position, role, *fields)."""
    role = Case(When(IS_TEST_FILTER, then=TEST), default=TRAIN)
    return observations.values_list("position", role, *fields).iterator()


def _iter_class_points(
    campaign: Campaign, kind: str, observations: ObservationQuerySet, selection: Selection
) -> Iterator[LabelledPoint]:
    """Yield the confirmed classes. For a label with horizons, that is the horizon at the middle of the interval."""
    class_names = campaign.get_vocabulary(kind)
    horizon_classes = HorizonClasses(campaign)
    middle_cm = (selection.top_cm + selection.bottom_cm) / 2
    confirmed_observations = observations.filter(kind=kind, is_confirmed=True)
    rows = _iter_rows_with_roles(confirmed_observations, "label", "scale", "described_horizons")
    for position, role, stored_label, scale, described_horizons in rows:
        label = KINDS[kind].outputs.present(stored_label or {}, scale)
        class_code = label.get("label", "")
        for horizon in label.get("horizons", described_horizons):
            if horizon.get("top_cm", 0) <= middle_cm < horizon.get("bottom_cm", 0):
                class_code = horizon_classes.find_code(horizon)
                break
        yield LabelledPoint(position, class_names.get(class_code, ""), role)


def _list_described_classes(observations: ObservationQuerySet, sites: Sequence[LabelledPoint]) -> list[LabelledPoint]:
    """Return the soil classes of described profiles, except at the positions of the classified `sites`."""
    site_positions = {site.position for site in sites if site.position}
    rows = _iter_rows_with_roles(observations.exclude(soil_class=""), "soil_class")
    return [LabelledPoint(position, name, role) for position, role, name in rows if position not in site_positions]


def _iter_attribute_points(observations: ObservationQuerySet, key: str) -> Iterator[LabelledPoint]:
    """Yield the column `key` of imported sites. Contributors' answers are not used, as they are unconfirmed."""
    imported_observations = observations.filter_imported().filter(attributes__has_key=key)
    for position, role, attributes in _iter_rows_with_roles(imported_observations, "attributes"):
        yield LabelledPoint(position, attributes[key], role)


def _load_property_points(
    campaign: Campaign, code: str, observations: ObservationQuerySet, selection: Selection
) -> tuple[list[LabelledPoint], Counter[str]]:
    """Return a point for each position, and the counts of excluded values by reason.

    A point's value is the mean of its samples, weighted by their overlap with the mapped depth interval. Scans add
    pseudo-labels at positions without a lab result.
    """
    excluded_counts = Counter[str]()
    # By position and role: the overlap in cm, the value and the standard error.
    measurements: dict[tuple[Point, int], list[tuple[float, float, float]]] = defaultdict(list)

    def add_measurement(
        position: Point | None, role: int, sample: Sample | None, value: float, standard_error: float = 0
    ) -> None:
        if not position:
            excluded_counts["samples without a position"] += 1
        elif overlap_cm := _compute_overlap_cm(sample, selection):
            measurements[position, role].append((overlap_cm, value, standard_error))
        else:
            excluded_counts["samples from other depths"] += 1

    for sample, lab_value in iter_lab_values(campaign, code, selection):
        if lab_value is None:
            excluded_counts["results above the lab's range"] += 1
        else:
            add_measurement(sample.effective_position, TRAIN, sample, lab_value)
    if selection.with_scans:
        scans = observations.filter(
            build_property_filter(), status=Status.ANSWERED, prediction__properties__has_key=code
        ).exclude(sample__is_standard=True)
        for scan in scans.select_related("sample").iterator():
            if (scan.position, TRAIN) in measurements or code in (scan.label or {}).get("properties", {}):
                continue
            prediction = scan.prediction or {}
            if not is_reliable(prediction):
                excluded_counts["scans with unreliable predictions"] += 1
                continue
            estimate = prediction["properties"][code]
            standard_error = (estimate["high"] - estimate["low"]) / INTERVAL_WIDTH_IN_STANDARD_ERRORS
            add_measurement(scan.position, PSEUDO_LABEL, scan.sample, estimate["value"], standard_error)

    points = []
    for (position, role), rows in measurements.items():
        _, mean_value, mean_error = np.average(rows, axis=0, weights=[overlap_cm for overlap_cm, _, _ in rows])
        points.append(LabelledPoint(position, mean_value, role, mean_error))
    return points, excluded_counts


def iter_lab_values(campaign: Campaign, code: str, selection: Selection) -> Iterator[tuple[Sample, float | None]]:
    """Yield the samples in the date range with their value of the property `code`, or None above the lab's range.

    A sample is dated by its first observation, or else by its dispatch. One whose position comes from an unconfirmed
    recorder is omitted, since its code may have been guessed.
    """
    samples = campaign.samples.filter(analysis__is_included=True, analysis__properties__has_key=code)
    unconfirmed_samples = campaign.samples.filter(awaits_confirmation=True, analysis__locator_id=F("recorded_by"))
    samples = samples.exclude(pk__in=unconfirmed_samples)
    if selection.since or selection.until:
        is_included = Q(observations__excluded="")
        sampled_at = Coalesce(
            Min("observations__observed_at", filter=is_included),
            Min("observations__received_at", filter=is_included),
            "sent_at",
        )
        dated_samples = campaign.samples.annotate(day=TruncDate(sampled_at, tzinfo=ZoneInfo(campaign.time_zone)))
        samples = samples.filter(pk__in=dated_samples.filter(Q(day__range=selection.get_date_range())).values("pk"))
    for sample in samples.select_related("place", "analysis").order_by("id").iterator():
        yield sample, get_point_value(sample.analysis.properties[code])


def _compute_overlap_cm(sample: Sample | None, selection: Selection) -> float:
    """Return the overlap of the sample's depth interval with the mapped one, or 0 below MIN_OVERLAP_FRACTION."""
    top_cm, bottom_cm = _get_sample_depth(sample)
    overlap_cm = min(bottom_cm, selection.bottom_cm) - max(top_cm, selection.top_cm)
    min_thickness_cm = min(bottom_cm - top_cm, selection.bottom_cm - selection.top_cm)
    return overlap_cm if overlap_cm >= MIN_OVERLAP_FRACTION * min_thickness_cm else 0


def _get_sample_depth(sample: Sample | None) -> DepthInterval:
    """Return the sample's depth interval, at least 1 cm thick. A missing top is the surface."""
    if not sample or (sample.top_cm is None and sample.bottom_cm is None):
        return DEFAULT_SAMPLE_DEPTH_CM
    top_cm = sample.top_cm or 0
    bottom_cm = top_cm if sample.bottom_cm is None else sample.bottom_cm
    top_cm, bottom_cm = sorted([top_cm, bottom_cm])
    return top_cm, max(bottom_cm, top_cm + 1)
