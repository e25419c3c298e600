"""Observations and samples as flat rows. Every page has the same columns, as GIS clients require."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson
from django.db.models import (
    BooleanField,
    Case,
    ExpressionWrapper,
    F,
    FloatField,
    Func,
    Q,
    QuerySet,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Cast, JSONObject

from backend.campaigns.models import Member, Question
from backend.kinds.registry import build_property_filter
from backend.kinds.spectrum.property_values import merge_property_values
from backend.maps.columns import NUMBER_KEYS, Columns
from backend.maps.flags import build_flags_expression, build_model_expression
from backend.maps.redaction import redact_expression
from backend.maps.selection import Selection
from backend.maps.subqueries import fetch_rows
from backend.observations.models import Observation, Status
from backend.observations.visibility import (
    build_exact_position_filter,
    build_hidden_results_filter,
    build_position_expression,
    build_sample_depth_expression,
)
from ml.contract import Json

PAGE_SIZE = 5000
# The JSON Schema type of each column. A column's name is also the name of its field in the visibility allow-list.
COMMON_COLUMNS = {
    "id": "string",
    "kind": "string",
    "status": "string",
    "class": "string",
    "confirmed": "boolean",
    "confidence": "number",
    "latitude": "number",
    "longitude": "number",
    "position_is_exact": "boolean",
    "accuracy_m": "number",
    "observed_at": "date-time",
    "received_at": "date-time",
    "place": "string",
    "sample": "string",
    "top_cm": "number",
    "bottom_cm": "number",
    "flags": "string",
}
# These follow all others, so that a property or a question with such a name keeps its column.
TRAILING_COLUMNS = ("position_source", "model", "sender", "soil_class")
SAMPLE_CURSOR_OFFSET = 2**52  # a sample's cursor is its primary key plus this, so samples follow observations
DETAIL_COUNT = 3

# A primary key; the details, which are the attributes, label and prediction as JSON, or None; and the fixed columns.
type Record = tuple[Any, ...]


class FeatureTable:
    """A selection as `member` may view it. A row maps each name in `columns.types` to a value or None."""

    def __init__(self, member: Member) -> None:
        self.member = member
        properties = member.campaign.get_properties().values()
        self.columns = Columns(COMMON_COLUMNS)
        self.columns.add_property_columns(properties, NUMBER_KEYS)
        self._question_columns = self._add_question_columns()
        self.columns.add_property_columns(properties, ("qualifier", "source"))
        self.columns.add_property_columns(properties, ("unit", "method"))
        self._trailing_columns = {name: self.columns.add_column(name, "string") for name in TRAILING_COLUMNS}
        self.fixed_columns = [*COMMON_COLUMNS, *self._trailing_columns.values()]  # the others come from the details
        self.column_indexes = {column: index for index, column in enumerate(self.columns.types)}
        self._empty_row = dict.fromkeys(self.columns.types)

    def select_record_sets(self, selection: Selection) -> list[QuerySet[Any, Record]]:
        """Return the redacted observations and samples, each ordered by primary key."""
        return [self._select_observations(selection.observations), self._select_samples(selection.samples)]

    def get_page(self, selection: Selection, limit: int, after: int = 0) -> list[tuple[int, Json]]:
        """Return up to `limit` rows, each with its cursor, which is the next page's `after`."""
        page = []
        if after < SAMPLE_CURSOR_OFFSET:
            observations = self._select_observations(selection.observations.filter(pk__gt=after))
            page += [(record[0], self.build_row(record)) for record in observations[:limit]]
        if len(page) < limit:
            samples = self._select_samples(selection.samples.filter(pk__gt=after - SAMPLE_CURSOR_OFFSET))
            records = samples[: limit - len(page)]
            page += [(record[0] + SAMPLE_CURSOR_OFFSET, self.build_row(record)) for record in records]
        return page

    def iter_record_pages(self, selection: Selection) -> Iterator[list[Record]]:
        for records in self.select_record_sets(selection):
            last_pk = 0
            while page := fetch_rows(records.filter(pk__gt=last_pk)[:PAGE_SIZE]):
                last_pk = page[-1][0]
                yield page

    def build_row(self, record: Record) -> Json:
        row = self._empty_row.copy()
        row.update(zip(self.fixed_columns, record[1 + DETAIL_COUNT :], strict=True))
        row.update(self.parse_details(*record[1 : 1 + DETAIL_COUNT]))
        return row

    def parse_details(
        self, attributes_json: str | bytes | None, label_json: str | bytes | None, prediction_json: str | bytes | None
    ) -> Json:
        """Return the answers and the soil property values of a record, by column."""
        cells: Json = {}
        if label_json or prediction_json:
            values = merge_property_values(orjson.loads(label_json or "{}"), orjson.loads(prediction_json or "{}"))
            self.columns.fill_property_values(cells, values)
        if attributes_json:
            self._fill_answers(cells, json.loads(attributes_json))
        return cells

    def _add_question_columns(self) -> dict[str, str]:
        questions = list(self.member.campaign.questions.exclude(type=Question.Type.NOTE))
        text_keys = {
            question.key
            for question in questions
            if question.is_repeated or question.type not in Question.NUMERIC_TYPES
        }
        return {
            key: self.columns.add_column(key, "string" if key in text_keys else "number", "attributes")
            for key in dict.fromkeys(question.key for question in questions)
        }

    def _select_observations(self, observations: QuerySet[Observation]) -> QuerySet[Any, Any]:
        has_hidden_results = build_hidden_results_filter(self.member)
        has_values = build_property_filter() & ~Q(status=Status.REJECTED)
        label = Case(
            When(has_hidden_results, then=None),
            When(has_values, then=Cast("label", TextField())),
            output_field=TextField(),
        )
        prediction = Func(F("prediction"), template="(%(expressions)s - 'curves')::text", output_field=TextField())
        attributes = Case(When(~Q(attributes={}), then=Cast("attributes", TextField())))
        details = [attributes, label, Case(When(has_values, then=prediction))]
        expressions = {
            "confirmed": Case(When(has_hidden_results, then=False), default="is_confirmed"),
            "observed_at": _format_utc_time("observed_at"),
            "place": "place__code",
            "top_cm": build_sample_depth_expression(self.member, "top_cm"),
            "bottom_cm": build_sample_depth_expression(self.member, "bottom_cm"),
            "flags": build_flags_expression(),
            "model": build_model_expression(),
            "sender": "sender__username",
        }
        return self._select_records(observations, details, expressions)

    def _select_samples(self, samples: QuerySet[Any]) -> QuerySet[Any, Any]:
        no_text = Value(None, TextField())
        label = Cast(JSONObject(properties="properties"), TextField())
        expressions = {
            "confirmed": "is_confirmed",
            "accuracy_m": Value(None, FloatField()),
            "place": "sample__place__code",
            "top_cm": "sample__top_cm",
            "bottom_cm": "sample__bottom_cm",
            "flags": Value(""),
            "model": no_text,
            "sender": "sample__recorded_by__username",
            "soil_class": Value(""),
        }
        return self._select_records(samples, [no_text, label, no_text], expressions)

    def _select_records(
        self, records: QuerySet[Any], details: Sequence[object], expressions: Mapping[str, object]
    ) -> QuerySet[Any, Any]:
        """Select a `Record` for each of `records`.

        A column is its entry in `expressions`, or else a shared expression, or else the field of its name.
        """
        position = build_position_expression(self.member)
        shared_expressions = {
            "id": Cast("uuid", TextField()),
            "class": "current_class",
            "latitude": Func(position, function="ST_Y", output_field=FloatField()),
            "longitude": Func(position, function="ST_X", output_field=FloatField()),
            "position_is_exact": ExpressionWrapper(build_exact_position_filter(self.member), BooleanField()),
            "received_at": _format_utc_time("received_at"),
            "sample": "sample__code",
        }
        expressions = {**shared_expressions, **expressions}
        fields = list(zip(("attributes", "properties", "properties"), details, strict=True))
        fields += [(name, expressions.get(name, name)) for name in (*COMMON_COLUMNS, *TRAILING_COLUMNS)]
        cells = [redact_expression(self.member, field, expression) for field, expression in fields]
        return records.order_by("pk").values_list("pk", *map(_wrap_column, cells))

    def _fill_answers(self, row: Json, answers: Json) -> None:
        for key, answer in answers.items():
            if column := self._question_columns.get(key):
                row[column] = _coerce_answer(answer, self.columns.types[column])


def build_geojson_feature(row: Json) -> Json:
    point = None if row["latitude"] is None else {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]}
    return {"type": "Feature", "id": row["id"], "geometry": point, "properties": row}


def _wrap_column(expression: Any) -> Func:
    """Return a new expression, since Django selects a repeated one only once."""
    return Func(expression, template="%(expressions)s")


def _format_utc_time(field_name: str) -> Func:
    """Django sets its connections' time zone to UTC."""
    template = """to_char(%(expressions)s, 'YYYY-MM-DD"T"HH24:MI:SS"Z"')"""
    return Func(F(field_name), template=template, output_field=TextField())


def _coerce_answer(answer: object, column_type: str) -> object:
    """Return `answer` in the column's type. A stored answer may predate a change of its question's type."""
    if column_type == "number":
        return answer if isinstance(answer, int | float) and abs(answer) < 2**63 else None
    if isinstance(answer, list):
        return "; ".join("" if entry is None else str(entry) for entry in answer)
    return answer if answer is None or isinstance(answer, str) else str(answer)
