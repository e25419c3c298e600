"""Writing observations as a table, a GIS file, or a format that their kind defines."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from django.db.models import QuerySet

from backend.campaigns.models import Campaign, Member
from backend.kinds import KINDS
from backend.kinds.base import ExportItem
from backend.maps.downloads import create_download
from backend.observations import files
from backend.observations.models import Observation, Status

FETCH_BATCH_SIZE = 200


def get_kinds_by_format() -> dict[str, str]:
    """Return the name of the kind that defines each additional format."""
    return {format_name: kind.name for kind in KINDS.values() for format_name in kind.outputs.get_exporters()}


def write_table(member: Member, query: Mapping[str, str], format_name: str, output_path: Path) -> str:
    """Write what `member` may see in one of `TABLE_FORMATS`. Return a summary for the user."""
    download = create_download(member, format_name, query)
    with output_path.open("wb") as file:
        file.writelines(download.chunks)
    return download.summarise()


def write_kind_format(
    campaign: Campaign, observations: QuerySet[Observation], format_name: str, output_path: Path
) -> str:
    """Write those of `observations` that have a label or prediction of the format's kind. Return a summary."""
    kind = get_kinds_by_format()[format_name]
    selected = observations.filter(kind=kind, status=Status.ANSWERED, is_description_only=False).order_by("id")
    rows = selected.prefetch_related("files").iterator(FETCH_BATCH_SIZE)
    export = KINDS[kind].outputs.get_exporters()[format_name]
    return export(map(_build_export_item, rows), campaign.get_vocabulary(kind), output_path)


def _build_export_item(observation: Observation) -> ExportItem:
    return ExportItem(
        name=str(observation.uuid),
        value=observation.label or observation.prediction or {},
        is_label=observation.label is not None,
        scale=observation.scale,
        load_image=partial(files.get_upright_image, observation.files.all()[0]),
    )
