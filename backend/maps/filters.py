"""The observation filters that lists, tiles, summaries, features and exports share.

Spatial filters apply to the position that the member may view, so no sequence of queries reveals more than the cell.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime, time
from functools import reduce
from operator import or_
from typing import Any
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

import django_filters
from django import forms
from django.contrib.auth.models import User
from django.contrib.gis.db.models.functions import Distance
from django.contrib.gis.geos import GEOSGeometry, Point
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from drf_spectacular.utils import extend_schema_field

from backend.campaigns.models import Campaign, Member
from backend.campaigns.permissions import Action, has_permission
from backend.kinds import KINDS, kind_choices
from backend.maps import areas
from backend.maps.models import Zone, ZoneLayer
from backend.observations.metadata import normalise_code
from backend.observations.models import Observation, SoilState, Status
from backend.observations.visibility import (
    build_area_filter,
    build_position_expression,
    get_visible_observations,
    restrict_to_visible_details,
    restrict_to_visible_places,
)

SAMPLE_KIND = "sample"  # of an analysed sample that no scan represents
MAX_DISTANCE_M = 20_040_000  # half of the equator
INITIAL_SEARCH_RADIUS_M = 100.0
MAX_VERTEX_COUNT = 500
END_OF_DAY = time.max.replace(fold=1)  # the later one, where daylight saving time ends at midnight

Observations = QuerySet[Observation]
Interval = tuple[datetime | None, datetime | None]


class _ParsedField(forms.CharField):
    """A text field whose cleaned value is the result of `parse`, or None if the text is empty."""

    def __init__(self, parse: Callable[[str], Any], **options: Any) -> None:
        super().__init__(**options)
        self.parse = parse

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self.parse(text) if text else None
        except (OverflowError, ValueError) as error:
            # The message is passed as a parameter, because it may quote a percent sign from the query.
            raise ValidationError("%(message)s", params={"message": error}) from error


class _ParsedFilter(django_filters.CharFilter):
    field_class = _ParsedField


def _parse_numbers(text: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)):
        raise ValueError(f'Expected finite numbers separated by commas, got "{text}".')
    return numbers


def _parse_bbox(text: str) -> list[GEOSGeometry]:
    match _parse_numbers(text):
        case [west, south, east, north] | [west, south, _, east, north, _]:  # heights are ignored
            return areas.build_boxes(west, south, east, north)
        case numbers:
            raise ValueError(f"Expected 4 or 6 numbers, got {len(numbers)}.")


def _parse_polygon(text: str) -> list[GEOSGeometry]:
    numbers = _parse_numbers(text)
    if len(numbers) % 2 or len(numbers) > 2 * MAX_VERTEX_COUNT:
        raise ValueError(f"Expected at most {MAX_VERTEX_COUNT} pairs of numbers, got {len(numbers)} numbers.")
    return areas.build_polygons(list(zip(numbers[::2], numbers[1::2], strict=True)))


def _parse_point(text: str) -> Point:
    numbers = _parse_numbers(text)
    if len(numbers) != 2 or abs(numbers[0]) > 180 or abs(numbers[1]) > 90:
        raise ValueError(f'Expected longitude,latitude in degrees, got "{text}".')
    longitude, latitude = numbers
    return Point(longitude, latitude, srid=4326)


def _parse_interval(text: str) -> Interval:
    """Return the inclusive bounds of `START/END`, or of a single date or time. A bound with no offset stays naive."""
    start, separator, end = text.partition("/")
    try:
        return _parse_bound(start, time.min), _parse_bound(end if separator else start, END_OF_DAY)
    except ValueError as error:
        raise ValueError(f'Expected YYYY-MM-DD or an ISO 8601 time, or two as START/END. Got "{text}".') from error


def _parse_bound(text: str, default_time: time) -> datetime | None:
    if text in ("", ".."):
        return None
    if len(text) <= len("YYYY-MM-DD"):
        return datetime.combine(date.fromisoformat(text), default_time)
    bound = datetime.fromisoformat(text.replace(" ", "+").upper())  # an unescaped + arrives as a space
    return bound.astimezone(UTC) if bound.tzinfo else bound  # PostgreSQL rejects offsets of 16 hours or more


def _list_class_codes(campaign: Campaign) -> list[str]:
    """Return the values that `current_class` can have in `campaign`."""
    terms = campaign.get_active_terms()
    codes: set[str] = set()
    for kind in KINDS.values():
        vocabulary = {term.code: term.name for term in terms if term.kind == kind.name}
        codes.update(kind.labels.select_assignable_classes(vocabulary))
        codes.update(kind.labels.rejection_labels, kind.labels.built_in_classes)
    return sorted(codes)


def _create_kind_filter(*, exclude: bool) -> django_filters.Filter:
    kind_filter = django_filters.ChoiceFilter(
        "kind", exclude=exclude, choices=lambda: [*kind_choices(), (SAMPLE_KIND, SAMPLE_KIND)]
    )
    # drf-spectacular does not evaluate callable choices, so the schema gets them separately.
    return extend_schema_field({"type": "string", "enum": sorted([*KINDS, SAMPLE_KIND])})(kind_filter)


def get_visible_layers(member: Member) -> QuerySet[ZoneLayer]:
    layers = member.campaign.zone_layers.all()
    return layers if has_permission(member, Action.VIEW_POSITIONS) else layers.filter(is_shared=True)


class ObservationFilter(django_filters.FilterSet):
    base_filters: dict[str, django_filters.Filter]

    kind = _create_kind_filter(exclude=False)
    exclude_kind = _create_kind_filter(exclude=True)
    status = django_filters.ChoiceFilter(choices=Status.choices)
    classes = _ParsedFilter(
        method="filter_by_classes", parse=lambda text: text.split(","), help_text="Codes, separated by commas."
    )
    confirmed = django_filters.TypedChoiceFilter(
        "is_confirmed",
        choices=[("true", "true"), ("false", "false")],
        coerce="true".__eq__,
        help_text="By an expert, a lab or an import; or only predicted.",
    )
    min_confidence = django_filters.NumberFilter(method="filter_by_confidence", help_text="Confirmed ones always pass.")
    place = _ParsedFilter(method="filter_by_place", parse=normalise_code, help_text="A code that you can see.")
    sample = _ParsedFilter(method="filter_by_sample", parse=normalise_code, help_text="A code that you can see.")
    sender = django_filters.CharFilter(method="filter_by_sender", help_text="A user name. Only curators match others.")
    instrument = _ParsedFilter(
        method="filter_by_instrument", parse=normalise_code, help_text="A code that you can see."
    )
    soil_state = django_filters.ChoiceFilter(choices=SoilState.choices)
    datetime = _ParsedFilter(
        method="filter_by_interval",
        parse=_parse_interval,
        help_text="A date or time, or START/END with `..` for an open end. With no offset, in the campaign's zone.",
    )
    bbox = _ParsedFilter(
        method="filter_by_area", parse=_parse_bbox, help_text="west,south,east,north; it may cross the antimeridian."
    )
    polygon = _ParsedFilter(
        method="filter_by_area", parse=_parse_polygon, help_text="Its corners: longitude,latitude,longitude,…"
    )
    zone = _ParsedFilter(
        method="filter_by_zone", parse=lambda text: int(text) % 2**62, help_text="The id of a district or field."
    )
    near = _ParsedFilter(
        method="filter_by_distance", parse=_parse_point, help_text="longitude,latitude; with `radius_m` or `nearest`."
    )
    radius_m = django_filters.NumberFilter(method="require_near", min_value=0, max_value=MAX_DISTANCE_M)
    nearest = django_filters.NumberFilter(method="require_near", min_value=1, max_value=500, help_text="Only so many.")

    def __init__(
        self, data: Any = None, queryset: Any = None, *, request: Any = None, member: Member | None = None
    ) -> None:
        if data is not None:  # building a form with every filter takes longer than rendering a tile
            all_filters = type(self).base_filters
            self.base_filters = {name: all_filters[name] for name in all_filters if name in data}
        super().__init__(data, Observation.objects.none() if queryset is None else queryset, request=request)
        self.member: Member = member or getattr(request, "auth", None)  # type: ignore[assignment]

    def filter_by_classes(self, observations: Observations, name: str, codes: list[str]) -> Observations:
        class_codes = _list_class_codes(self.member.campaign)
        for code in codes:
            if code and code not in class_codes:  # the empty code matches observations with no class
                raise ValidationError({name: f'Unknown class "{code}". Expected one of: {", ".join(class_codes)}.'})
        return observations.filter(current_class__in=codes)

    def filter_by_confidence(self, observations: Observations, name: str, min_confidence: float) -> Observations:
        return observations.filter(Q(is_confirmed=True) | Q(confidence__gte=float(min_confidence)))

    def filter_by_place(self, observations: Observations, name: str, code: str) -> Observations:
        """Match only observations whose `place` the member can read, so that a guessed code reveals nothing."""
        places = self.member.campaign.places.filter(code__iexact=code)
        return restrict_to_visible_places(self.member, observations).filter(place__in=places)

    def filter_by_sample(self, observations: Observations, name: str, code: str) -> Observations:
        """Match only observations whose `sample` the member can read."""
        samples = self.member.campaign.samples.filter(code__iexact=code)
        return restrict_to_visible_details(self.member, observations).filter(sample__in=samples)

    def filter_by_sender(self, observations: Observations, name: str, username: str) -> Observations:
        senders = User.objects.filter(username__iexact=username)
        return restrict_to_visible_details(self.member, observations).filter(sender__in=senders)

    def filter_by_instrument(self, observations: Observations, name: str, code: str) -> Observations:
        return restrict_to_visible_details(self.member, observations).filter(instrument__iexact=code)

    def filter_by_interval(self, observations: Observations, name: str, interval: Interval) -> Observations:
        start, end = self.resolve_interval(interval)
        if start and end and start > end:
            raise ValidationError({name: f"The start is after the end: got {start.isoformat()}/{end.isoformat()}."})
        conditions = {lookup: bound for lookup, bound in (("time__gte", start), ("time__lte", end)) if bound}
        return observations.alias(time=Coalesce("observed_at", "received_at")).filter(**conditions)

    def resolve_interval(self, interval: Interval) -> Interval:
        """Return `interval` with the campaign's time zone in each bound that has no offset."""
        time_zone = ZoneInfo(self.member.campaign.time_zone)
        start, end = (bound and bound.replace(tzinfo=bound.tzinfo or time_zone) for bound in interval)
        return start, end

    def filter_by_area(self, observations: Observations, name: str, shapes: Iterable[GEOSGeometry]) -> Observations:
        return observations.filter(
            reduce(or_, (build_area_filter(self.member, shape) for shape in shapes), Q(pk__in=[]))
        )

    def filter_by_zone(self, observations: Observations, name: str, pk: int) -> Observations:
        zones = Zone.objects.filter(layer__in=get_visible_layers(self.member), pk=pk)
        return self.filter_by_area(observations, name, zones.values_list("shape", flat=True))

    def require_near(self, observations: Observations, name: str, value: Any) -> Observations:
        if not self.form.cleaned_data.get("near"):
            raise ValidationError({name: "Give `near` too."})
        return observations

    def filter_by_distance(self, observations: Observations, name: str, centre: Point) -> Observations:
        """Apply `radius_m` and `nearest`. This runs last, so that `nearest` counts only what passes other filters."""
        radius_m = self.form.cleaned_data.get("radius_m")
        nearest = self.form.cleaned_data.get("nearest")
        if radius_m is None and nearest is None:
            raise ValidationError({"near": "Give `radius_m` or `nearest` too."})
        with_distance: Any = observations.alias(distance=Distance(build_position_expression(self.member), centre))

        def select_within(distance_m: float) -> Any:
            bounds = areas.build_circle_bounds(centre, distance_m)  # lets the spatial index narrow the search
            return self.filter_by_area(with_distance.filter(distance__lte=distance_m), name, bounds)

        max_radius_m = MAX_DISTANCE_M if radius_m is None else float(radius_m)
        if nearest is None:
            return select_within(max_radius_m)
        count = int(nearest)
        search_radius_m = INITIAL_SEARCH_RADIUS_M
        while search_radius_m < max_radius_m and select_within(search_radius_m)[:count].count() < count:
            search_radius_m *= 4
        candidates = select_within(min(search_radius_m, max_radius_m)).order_by("distance", "id")
        return with_distance.filter(pk__in=list(candidates.values_list("pk", flat=True)[:count]))


def parse_filter_query(text: str) -> dict[str, str]:
    """Return the filters in the query string `text`, or raise ValidationError for an unknown name."""
    filters = dict(parse_qsl(text, keep_blank_values=True))
    valid_names = ObservationFilter.base_filters
    if unknown_names := [name for name in filters if name not in valid_names]:
        raise ValidationError(f"Expected any of the filters {', '.join(valid_names)}, got {', '.join(unknown_names)}.")
    return filters


def get_active_filters(query: Mapping[str, str]) -> dict[str, str]:
    """Return the parameters in `query` that are filters and have a value."""
    return {name: text for name, text in query.items() if name in ObservationFilter.base_filters and text.strip()}


def filter_observations(member: Member, query: Mapping[str, str]) -> Observations:
    """Return the included observations that `member` may view and that match `query`, or raise ValidationError."""
    return apply_filters(member, query, get_visible_observations(member).filter_included())


def apply_filters(member: Member, query: Mapping[str, str], records: QuerySet[Any]) -> QuerySet[Any]:
    """Filter `records`, which have the fields of an observation, by `query`, or raise ValidationError."""
    filters = ObservationFilter(query, records, member=member)
    if not filters.is_valid():
        raise ValidationError(filters.errors.as_data())
    return filters.qs
