"""OGC API Features, Parts 1 and 5, with one collection for each campaign."""

from typing import Any, TypedDict
from urllib.parse import urlencode
from uuid import UUID

import orjson
from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from backend.campaigns.models import Campaign, Member
from backend.campaigns.permissions import get_member_campaigns
from backend.maps.extents import get_visible_extent
from backend.maps.features import FeatureTable, build_geojson_feature
from backend.maps.filters import ObservationFilter
from backend.maps.selection import Selection, select_records
from ml.contract import Json
from mobile_api.authentication import MAP_AUTHENTICATION_CLASSES
from mobile_api.ogc_schemas import build_feature_schema, build_logical_schema
from mobile_api.origins import get_origin
from mobile_api.views.base import CampaignViewSet, TranslatedViewSet

JSON_MEDIA_TYPE = "application/json"
GEOJSON_MEDIA_TYPE = "application/geo+json"
SCHEMA_MEDIA_TYPE = "application/schema+json"
OPENAPI_MEDIA_TYPE = "application/vnd.oai.openapi+json;version=3.0"
CONFORMANCE_CLASSES = [
    f"http://www.opengis.net/spec/ogcapi-features-{part}/1.0/conf/{name}"
    for part, names in {
        1: ("core", "geojson", "oas30"),
        5: ("schemas", "core-roles-features", "returnables-and-receivables"),
    }.items()
    for name in names
]
SCHEMA_RELATION = "http://www.opengis.net/def/rel/ogc/1.0/schema"
DEFAULT_LIMIT = 1000
MAX_LIMIT = 10_000
FORMAT_PARAMETER = "f"  # GDAL sends f=json, which is the only format
WFS_PROBE_PARAMETERS = {"SERVICE", "REQUEST", "VERSION", "ACCEPTVERSIONS"}  # QGIS first tries the URL as a WFS


class Link(TypedDict):
    rel: str
    type: str
    href: str


class ItemsQuerySerializer(serializers.Serializer):
    limit = serializers.IntegerField(min_value=1, default=DEFAULT_LIMIT)
    after = serializers.IntegerField(min_value=0, max_value=2**62, default=0)


@extend_schema(exclude=True)  # it serves its own OpenAPI document
class OgcServiceViewSet(TranslatedViewSet):
    authentication_classes = MAP_AUTHENTICATION_CLASSES

    def get_allowed_parameters(self) -> set[str]:
        names = super().get_allowed_parameters() | {FORMAT_PARAMETER}
        return names | WFS_PROBE_PARAMETERS if self.action == "get_landing_page" else names

    def get_landing_page(self, request: Request) -> HttpResponse:
        links = [
            _build_link(request, "self", ""),
            _build_link(request, "conformance", "conformance"),
            _build_link(request, "data", "collections"),
            _build_link(request, "service-desc", "api", OPENAPI_MEDIA_TYPE),
        ]
        return _build_json_response({"title": "Spadework", "links": links})

    def get_conformance(self, request: Request) -> HttpResponse:
        return _build_json_response({"conformsTo": CONFORMANCE_CLASSES})

    def list_collections(self, request: Request) -> HttpResponse:
        campaigns = [request.auth.campaign] if isinstance(request.auth, Member) else get_member_campaigns(request.user)
        collections = [_describe_collection(request, campaign) for campaign in campaigns]
        links = [_build_link(request, "self", "collections")]
        return _build_json_response({"collections": collections, "links": links})

    def get_api_definition(self, request: Request) -> HttpResponse:
        """Return the service's OpenAPI document, from which QGIS reads the page size."""
        limit = _describe_query_parameter("limit", type="integer", minimum=1, maximum=MAX_LIMIT, default=DEFAULT_LIMIT)
        filters = [_describe_query_parameter(name) for name in ("after", *ObservationFilter.base_filters)]
        parameters_by_path = {
            "/": [],
            "/api": [],
            "/conformance": [],
            "/collections": [],
            "/collections/{collectionId}": [],
            "/collections/{collectionId}/schema": [],
            "/collections/{collectionId}/items/{featureId}": [],
            "/collections/{collectionId}/items": [limit, *filters],
        }
        document = {
            "openapi": "3.0.3",
            "info": {"title": "Spadework", "version": "1"},
            "servers": [{"url": f"{get_origin(request)}/ogc"}],
            "paths": {path: _describe_path(path, parameters) for path, parameters in parameters_by_path.items()},
            "components": {"parameters": {"limit": limit}},
        }
        return _build_json_response(document, OPENAPI_MEDIA_TYPE)


@extend_schema(exclude=True)
class OgcCollectionViewSet(CampaignViewSet):
    authentication_classes = MAP_AUTHENTICATION_CLASSES
    filterset_class = ObservationFilter
    filtered_actions = ("list_items",)

    def get_allowed_parameters(self) -> set[str]:
        return super().get_allowed_parameters() | {FORMAT_PARAMETER}

    def get_collection(self, request: Request, slug: str) -> HttpResponse:
        collection = _describe_collection(request, self.member.campaign)
        if bbox := get_visible_extent(self.member):
            collection["extent"] = {"spatial": {"bbox": [bbox]}}
        return _build_json_response(collection)

    def get_logical_schema(self, request: Request, slug: str) -> HttpResponse:
        url = get_origin(request) + request.path  # Part 5 forbids a query in `$id`
        schema = build_logical_schema(self.member.campaign, FeatureTable(self.member).columns, url)
        return _build_json_response(schema, SCHEMA_MEDIA_TYPE)

    def get_feature_schema(self, request: Request, slug: str) -> HttpResponse:
        return _build_json_response(build_feature_schema(FeatureTable(self.member).columns), SCHEMA_MEDIA_TYPE)

    @extend_schema(parameters=[ItemsQuerySerializer], exclude=True)
    def list_items(self, request: Request, slug: str) -> HttpResponse:
        query = request.query_params.dict()
        paging = self.validate_query(ItemsQuerySerializer)
        limit = min(paging["limit"], MAX_LIMIT)
        selection = select_records(self.member, query)
        # One extra row shows whether there is a next page.
        page = FeatureTable(self.member).get_page(selection, limit + 1, paging["after"])
        links = [Link(rel="self", type=GEOJSON_MEDIA_TYPE, href=get_origin(request) + request.get_full_path())]
        if len(page) > limit:
            last_id, _ = page[limit - 1]
            next_query = query | {"after": last_id}
            links.append(_build_link(request, "next", f"collections/{slug}/items", GEOJSON_MEDIA_TYPE, next_query))
        features = [build_geojson_feature(row) for _, row in page[:limit]]
        body = {"type": "FeatureCollection", "features": features, "numberReturned": len(features), "links": links}
        return _build_json_response(body, GEOJSON_MEDIA_TYPE)

    def get_item(self, request: Request, slug: str, id: UUID) -> HttpResponse:
        visible = select_records(self.member, {})
        selection = Selection(visible.observations.filter(uuid=id), visible.samples.filter(uuid=id))
        page = FeatureTable(self.member).get_page(selection, 1)
        if not page:
            raise Http404
        _, row = page[0]
        links = [
            _build_link(request, "self", f"collections/{slug}/items/{id}", GEOJSON_MEDIA_TYPE),
            _build_link(request, "collection", f"collections/{slug}"),
        ]
        return _build_json_response({**build_geojson_feature(row), "links": links}, GEOJSON_MEDIA_TYPE)


def _build_json_response(body: Json, media_type: str = JSON_MEDIA_TYPE) -> HttpResponse:
    return HttpResponse(orjson.dumps(body), media_type)


def _build_link(
    request: Request, rel: str, path: str, media_type: str = JSON_MEDIA_TYPE, query: dict[str, Any] | None = None
) -> Link:
    """Return a link to `path` below /ogc/. It repeats the `token` parameter of `request`, if there is one."""
    parameters = dict(query or {})
    if token := request.query_params.get("token"):
        parameters["token"] = token
    href = f"{get_origin(request)}/ogc/{path}"
    if parameters:
        href += f"?{urlencode(parameters)}"
    return Link(rel=rel, type=media_type, href=href)


def _describe_collection(request: Request, campaign: Campaign) -> Json:
    path = f"collections/{campaign.slug}"
    links = [
        _build_link(request, "self", path),
        _build_link(request, "items", f"{path}/items", GEOJSON_MEDIA_TYPE),
        _build_link(request, "describedby", f"{path}/feature-schema", SCHEMA_MEDIA_TYPE),
        _build_link(request, SCHEMA_RELATION, f"{path}/schema", SCHEMA_MEDIA_TYPE),
    ]
    return {"id": campaign.slug, "title": campaign.name, "itemType": "feature", "links": links}


def _describe_path(path: str, query_parameters: list[Json]) -> Json:
    """Return the OpenAPI path item for a GET of `path`, with its path parameters, `token` and `query_parameters`."""
    names = [segment.strip("{}") for segment in path.split("/") if segment.startswith("{")]
    path_parameters = [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names]
    parameters = [*path_parameters, _describe_query_parameter("token"), *query_parameters]
    return {"get": {"parameters": parameters, "responses": {"200": {"description": "OK"}}}}


def _describe_query_parameter(name: str, **schema: Any) -> Json:
    return {"name": name, "in": "query", "style": "form", "explode": False, "schema": {"type": "string"} | schema}
