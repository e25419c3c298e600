"""The class fractions of a layer's zones as a table, with a row for each zone."""

from collections.abc import Iterator, Mapping, Sequence

import orjson
from django.contrib.gis.db.models import GeometryField
from django.contrib.gis.db.models.functions import AsGeoJSON
from django.db.models import Func

from backend.campaigns.models import Member
from backend.maps.area_grouping import AreaGrouping
from backend.maps.class_counts import count_classes, get_classes_by_kind
from backend.maps.class_summaries import ClassSummary, summarise_classes
from backend.maps.models import ZoneLayer
from backend.maps.selection import select_records

# A tolerance in proportion to each zone keeps a country's districts small enough for a browser.
_SIMPLIFY_TEMPLATE = "ST_SimplifyPreserveTopology(%(expressions)s, sqrt(ST_Area(%(expressions)s)) / 500)"
COORDINATE_DECIMALS = 6

type Row = dict[str, str | float | None]


def build_zone_rows(member: Member, layer: ZoneLayer, query: Mapping[str, str]) -> list[Row]:
    """Return a row for every zone, with columns for each kind that some zone has. `query` filters the observations."""
    selection = select_records(member, query)
    grouping = AreaGrouping(layer=layer)
    counts = count_classes(member, query, selection, grouping)
    summaries_by_area = summarise_classes(member, query, selection.observations, grouping, counts)
    kinds = sorted({summary["kind"] for summaries in summaries_by_area.values() for summary in summaries})
    classes_by_kind = get_classes_by_kind(member.campaign)
    rows = []
    for pk, name in layer.zones.order_by("id").values_list("pk", "name"):
        row: Row = {"zone": pk, "name": name}
        for kind in kinds:
            summaries = [summary for summary in summaries_by_area.get(pk, []) if summary["kind"] == kind]
            row.update(_iter_cells(kind, classes_by_kind[kind], summaries))
        rows.append(row)
    return rows


def serialize_zone_features(layer: ZoneLayer, rows: Sequence[Row]) -> bytes:
    """Return GeoJSON with `rows` as the properties of the zones' simplified outlines."""
    outline = Func("shape", template=_SIMPLIFY_TEMPLATE, output_field=GeometryField())
    outlines = dict(layer.zones.values_list("pk", AsGeoJSON(outline, precision=COORDINATE_DECIMALS)))
    features = [
        {"type": "Feature", "id": row["zone"], "geometry": orjson.Fragment(outlines[row["zone"]]), "properties": row}
        for row in rows
    ]
    return orjson.dumps({"type": "FeatureCollection", "features": features})


def _iter_cells(
    kind: str, classes: Sequence[str], summaries: Sequence[ClassSummary]
) -> Iterator[tuple[str, str | float | None]]:
    """Yield one kind's column names and values. `summaries` has all of `classes`, or is empty for an empty zone."""
    first = next(iter(summaries), None)
    yield f"{kind}_places", first["places"] if first else 0
    yield f"{kind}_blind_labels", first["blind_labels"] if first else 0
    yield f"{kind}_basis", first["basis"] if first else None
    summaries_by_code = {summary["label"]: summary for summary in summaries}
    for code in classes:
        summary = summaries_by_code.get(code)
        yield f"{kind}_{code}", summary["share"] if summary else None
        yield f"{kind}_{code}_low", summary["low"] if summary else None
        yield f"{kind}_{code}_high", summary["high"] if summary else None
