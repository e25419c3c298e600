"""Samples as flat rows, with one value for each property."""

from collections.abc import Iterator, Mapping
from itertools import batched
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from backend.campaigns.models import Member
from backend.labels.models import LabResult
from backend.maps.columns import Columns
from backend.maps.filters import apply_filters, filter_observations
from backend.maps.selection import get_visible_analyses
from backend.observations.metadata import normalise_code
from backend.observations.models import Observation, Sample
from backend.observations.visibility import (
    SAMPLE_FIELDS,
    build_visible_results_filter,
    get_sample_position,
    get_visible_samples,
    restrict_to_visible_sample_codes,
)
from backend.spectra.sample_values import SampleValues, convert_lab_values, load_sample_values
from ml.contract import Json

PAGE_SIZE = 2000
COMMON_COLUMNS = {
    "sample": "string",
    "place": "string",
    "latitude": "number",
    "longitude": "number",
    "top_cm": "number",
    "bottom_cm": "number",
}
DETAIL_KEYS = ("unit", "method", "qualifier", "source", "low", "high")


class SampleTable:
    """`samples` as `member` may view them, optionally followed by the results that still lack a sample."""

    def __init__(self, member: Member, samples: QuerySet[Sample], *, with_unmatched_results: bool = False) -> None:
        self.member = member
        self.row_count = 0  # of the rows yielded so far
        self._samples = samples
        self._with_unmatched_results = with_unmatched_results

        properties = member.campaign.get_properties().values()
        self.columns = Columns(COMMON_COLUMNS)
        self.columns.add_property_columns(properties, ["value"])
        self.columns.add_property_columns(properties, DETAIL_KEYS)
        self._exactness_column = self.columns.add_column("position_is_exact", "boolean")
        self._model_column = self.columns.add_column("model", "string", "properties")
        self._flags_column = self.columns.add_column("flags", "string", "properties")
        self._hidden_columns = self.columns.list_hidden_columns(member, SAMPLE_FIELDS)
        self._empty_row = dict.fromkeys(self.columns.types)

    def iter_pages(self) -> Iterator[list[Json]]:
        for samples in _iter_batches(self._samples, self.member.campaign.samples.select_related("place")):
            values_by_sample = load_sample_values(self.member, samples)
            self.row_count += len(samples)
            yield [self.build_row(sample, values_by_sample[sample.pk]) for sample in samples]
        unmatched_analyses = self._select_unmatched_analyses()
        for analyses in _iter_batches(unmatched_analyses, unmatched_analyses):
            self.row_count += len(analyses)
            yield [self.build_row(Sample(code=row.code), convert_lab_values(row.properties)) for row in analyses]

    def build_row(self, sample: Sample, values: SampleValues) -> Json:
        row = self._empty_row.copy()
        row["sample"] = sample.code
        row["place"] = sample.place.code if sample.place else None
        row["top_cm"] = sample.top_cm
        row["bottom_cm"] = sample.bottom_cm
        position, is_exact = get_sample_position(self.member, sample)
        row[self._exactness_column] = is_exact
        if position:
            row["longitude"], row["latitude"] = position.coords
        self.columns.fill_property_values(row, values)
        if estimate := next((value for value in values.values() if value["source"] == "model"), None):
            row[self._model_column] = estimate["model"]
            row[self._flags_column] = " ".join(estimate["flags"])
        for column in self._hidden_columns[sample.recorded_by_id == self.member.user_id, is_exact, False]:
            row[column] = None
        return row

    def _select_unmatched_analyses(self) -> QuerySet[Any]:
        analyses = self.member.campaign.sample_analyses.filter(build_visible_results_filter(self.member), sample=None)
        results = LabResult.objects.filter(batch__campaign=OuterRef("campaign"), key=OuterRef("key"))
        analyses = analyses.annotate(code=Subquery(results.values("code")[:1]))
        return analyses if self._with_unmatched_results else analyses.none()


def filter_samples(member: Member, query: Mapping[str, str]) -> QuerySet[Sample]:
    """Return the visible samples whose analysis or one of whose observations matches `query`.

    Standards are omitted, and so is a sample that only excluded observations refer to, unless it is on the map.
    """
    filters = {name: text for name, text in query.items() if text}
    observations = Observation.objects.filter(sample=OuterRef("pk"))
    is_included = Q(analysis__is_included=True) | ~Exists(observations) | Exists(observations.filter(excluded=""))
    samples = get_visible_samples(member).filter(is_included, is_standard=False)
    if not filters:
        return samples
    matching_observations = filter_observations(member, filters)
    matching_analyses = apply_filters(member, filters, get_visible_analyses(member))
    is_matching = Q(pk__in=matching_observations.values("sample")) | Q(pk__in=matching_analyses.values("sample"))
    return samples.filter(is_matching | _build_own_field_filter(member, filters))


def _build_own_field_filter(member: Member, filters: Mapping[str, str]) -> Q:
    """Match by the sample's own fields, so that a bag with neither a scan nor results is found too."""
    lookups = {"sample": "code__iexact", "place": "place__code__iexact", "sender": "recorded_by__username__iexact"}
    if not filters.keys() <= lookups.keys():
        return Q(pk__in=[])
    samples = restrict_to_visible_sample_codes(member, member.campaign.samples.all(), with_place="place" in filters)
    return Q(pk__in=samples.filter(**{lookups[name]: normalise_code(text) for name, text in filters.items()}))


def _iter_batches(matching_rows: QuerySet[Any], source: QuerySet[Any]) -> Iterator[list[Any]]:
    """Yield `matching_rows` as `source` loads them. Their filter runs once, since it may read every observation."""
    for pks in batched(matching_rows.order_by("pk").values_list("pk", flat=True), PAGE_SIZE, strict=False):
        yield list(source.filter(pk__in=pks).order_by("pk"))
