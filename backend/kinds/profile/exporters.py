"""Exports horizons for annotation tools. The formats hold only labelled photos, and can be imported again."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from PIL import Image

from backend.kinds.base import ExportItem
from backend.kinds.imports.tables import write_table
from backend.kinds.profile import horizon_tables
from backend.kinds.profile.depths import present_profile
from backend.kinds.profile.horizon_tables import EMBEDDED_TABLE_KEY
from ml.contract import Json
from ml.horizons import annotations, rendering
from ml.horizons.layout import HorizonLayout
from ml.io.images import Size


def write_masks(items: Iterable[ExportItem], vocabulary: Mapping[str, str], output_path: Path) -> str:
    rows: list[Json] = []
    for item, size in _write_labelled_photos(items, output_path / "images"):
        (output_path / "masks").mkdir(exist_ok=True)
        rendering.render_mask(HorizonLayout.from_json(item.value), size).save(output_path / f"masks/{item.name}.png")
        for order, row in enumerate(_build_table_rows(item, size), start=1):
            rows.append(row | {"file": f"images/{item.name}.jpg", "order": order})
    write_table(output_path / "boundaries.csv", horizon_tables.COLUMNS, rows)
    return _summarise_export(output_path / "images")


def write_labelme(items: Iterable[ExportItem], vocabulary: Mapping[str, str], output_path: Path) -> str:
    for item, size in _write_labelled_photos(items, output_path):
        layout = HorizonLayout.from_json(item.value).rename_labels(vocabulary)
        document = annotations.write_labelme(layout, f"{item.name}.jpg", size)
        document[EMBEDDED_TABLE_KEY] = _build_table_rows(item, size)
        (output_path / f"{item.name}.json").write_text(json.dumps(document))
    return _summarise_export(output_path)


def write_label_studio(items: Iterable[ExportItem], vocabulary: Mapping[str, str], output_path: Path) -> str:
    tasks = []
    for item, size in _write_labelled_photos(items, output_path):
        layout = HorizonLayout.from_json(item.value).rename_labels(vocabulary)
        result = annotations.write_label_studio(layout, size, coarse=False)
        data = {"photo": f"{item.name}.jpg", EMBEDDED_TABLE_KEY: _build_table_rows(item, size)}
        tasks.append({"data": data, "annotations": [{"result": result}]})
    (output_path / "tasks.json").write_text(json.dumps(tasks))
    return _summarise_export(output_path)


def _build_table_rows(item: ExportItem, size: Size) -> list[Json]:
    pairs = zip(item.value["horizons"], present_profile(item.value, item.scale)["horizons"], strict=True)
    return [horizon_tables.build_row(stored | presented, size[1]) for stored, presented in pairs]


def _write_labelled_photos(items: Iterable[ExportItem], directory: Path) -> Iterator[tuple[ExportItem, Size]]:
    """Write the photo of each item that has a labelled mask, and yield the item with the photo's size."""
    directory.mkdir(parents=True)
    for item in items:
        if item.is_label and "horizons" in item.value:
            image = item.load_image()
            (directory / f"{item.name}.jpg").write_bytes(image)
            yield item, Image.open(io.BytesIO(image)).size


def _summarise_export(directory: Path) -> str:
    return f"Wrote {len(list(directory.glob('*.jpg')))} labelled pits."
