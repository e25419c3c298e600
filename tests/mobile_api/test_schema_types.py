"""The OpenAPI schema against the TypedDicts of predictions, labels, metadata and summaries."""

import pytest
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.plumbing import resolve_type_hint

from backend.kinds import KINDS
from backend.labels.derivation import SOURCE_PRECEDENCE
from backend.maps.summaries import AreaSummary
from ml.metadata import ObservationMetadata
from ml.types.labels import AnyLabel
from ml.types.predictions import AnyPrediction

UNPUBLISHED_KEYS = {"grid", "curves"}  # clients get the URLs of their renderings instead
FILE_ONLY_METADATA_KEYS = {"source", "is_witness", "clock_is_doubtful", "is_description", "sampled_layers"}
# The types leave these keys optional, but the backend sets them in everything that it stores.
ALWAYS_STORED_PATHS = {
    "Prediction.model",
    "Label.note",
    "Label.source",
    "Label.properties.*.qualifier",
    "Label.properties.*.method",
    "Label.properties.*.batch",
}


@pytest.fixture(scope="module")
def document():
    return SchemaGenerator().get_schema(public=True)


@pytest.fixture(scope="module")
def components(document):
    return document["components"]["schemas"]


def resolve_reference(schema, components):
    """Return `schema` with its component inlined. For a nullable or blank enumeration, that is the first choice."""
    alternatives = schema.get("allOf") or schema.get("oneOf")
    if alternatives:
        return resolve_reference(alternatives[0], components) | {"nullable": schema.get("nullable", False)}
    if "$ref" in schema:
        return components[schema["$ref"].rpartition("/")[2]]
    return schema


def flatten_schema(schema, path, components):
    """Return the type of every value by path, such as `{"Label.horizons.*.label": "string or null"}`."""
    schema = resolve_reference(schema, components)
    value_type = schema.get("type", "any")
    types_by_path = {path: f"{value_type} or null" if schema.get("nullable") else value_type}
    for key, child in get_children(schema).items():
        types_by_path |= flatten_schema(child, f"{path}.{key}", components)
    return types_by_path


def get_children(schema):
    """Return the schemas of an object's published keys, or under "*" that of a list's or a mapping's items."""
    if item_schema := schema.get("items") or schema.get("additionalProperties"):
        return {"*": item_schema}
    return {key: child for key, child in schema.get("properties", {}).items() if key not in UNPUBLISHED_KEYS}


def find_required_paths(schema, path, components):
    schema = resolve_reference(schema, components)
    required_paths = {f"{path}.{key}" for key in schema.get("required", [])}
    for key, child in get_children(schema).items():
        required_paths |= find_required_paths(child, f"{path}.{key}", components)
    return required_paths


def build_merged_schema(type_hint):
    """Return one object schema for a TypedDict or a union of them. A key is required if all members require it."""
    schema = resolve_type_hint(type_hint)
    members = schema.get("oneOf", [schema])
    properties = {key: child for member in members for key, child in member["properties"].items()}
    required = set.intersection(*(set(member.get("required", [])) for member in members))
    return {"type": "object", "properties": properties, "required": required}


RESPONSE_TYPES = pytest.mark.parametrize(
    ("name", "type_hint"), [("Prediction", AnyPrediction), ("Label", AnyLabel), ("Summary", AreaSummary)]
)


@RESPONSE_TYPES
def test_response_keys_and_types_match(components, name, type_hint):
    documented = flatten_schema(components[name], name, components)

    stored = {path: value_type for path, value_type in documented.items() if not path.endswith("_url")}
    assert stored == flatten_schema(build_merged_schema(type_hint), name, components)


@RESPONSE_TYPES
def test_required_response_keys_match(components, name, type_hint):
    documented = find_required_paths(components[name], name, components)

    assert documented - ALWAYS_STORED_PATHS == find_required_paths(build_merged_schema(type_hint), name, components)


def test_every_rendering_has_documented_url(components):
    prediction = {"heat": [], "curves": {}}  # the keys that optional renderings depend on
    file_names = {file_name for kind in KINDS.values() for file_name in kind.outputs.get_renderers(prediction)}

    documented = {key for key in components["Prediction"]["properties"] if key.endswith("_url")}

    assert documented == {f"{file_name.partition('.')[0]}_url" for file_name in file_names}


def test_kind_filter_lists_every_kind(document):
    parameters = document["paths"]["/api/v1/campaigns/{slug}/observations"]["get"]["parameters"]
    schemas = {parameter["name"]: parameter["schema"] for parameter in parameters}

    assert schemas["kind"]["enum"] == sorted([*KINDS, "sample"])


def test_every_label_source_is_documented(components):
    description = components["Label"]["properties"]["source"]["description"]

    assert set(description.removeprefix("One of: ").removesuffix(".").split(", ")) == set(SOURCE_PRECEDENCE)


@pytest.mark.parametrize(
    ("name", "other_keys", "omitted_keys"),
    [
        ("SubmissionRequest", {"id", "kind", "is_practice", "attributes", "file", "announced"}, set()),
        ("JsonSubmissionRequest", {"id", "kind", "is_practice", "attributes", "scan"}, set()),
        ("AmendRequest", {"id", "reason", "attributes"}, {"axis_unit", "quantity"}),
    ],
)
def test_request_metadata_matches(components, name, other_keys, omitted_keys):
    typed_schemas = resolve_type_hint(ObservationMetadata)["properties"]
    documented_schemas = components[name]["properties"]
    metadata_keys = typed_schemas.keys() - FILE_ONLY_METADATA_KEYS - omitted_keys

    assert documented_schemas.keys() - other_keys == metadata_keys
    for key in metadata_keys - {"tape_marks"}:  # an array in JSON, but text in a form
        expected = flatten_schema(typed_schemas[key], key, components)
        assert flatten_schema(documented_schemas[key], key, components) == expected
