"""Imports profile photos, with horizons from a table of boundaries, indexed masks, Labelme or Label Studio files."""

import base64
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath
from urllib.parse import unquote

import numpy as np

from backend.kinds.imports import manifests, sources
from backend.kinds.imports.form_exports import find_form_export
from backend.kinds.imports.items import ClassResolver, ImportItem, ImportSourceError
from backend.kinds.imports.manifests import ManifestRow
from backend.kinds.imports.source import ImportSource
from backend.kinds.profile import horizon_tables
from backend.kinds.profile.description_files import list_description_files
from backend.kinds.profile.description_tables import read_description_items
from backend.kinds.profile.descriptions import list_class_candidates
from backend.kinds.profile.horizon_tables import BOUNDARIES_STEM, EMBEDDED_TABLE_KEY, HorizonRecord, Row
from backend.kinds.profile.labels import REGION_NAMES, build_label
from ml.contract import Json, UnreadableFileError
from ml.horizons import annotations
from ml.horizons.layout import BACKGROUND, GRID_SIZE, IGNORED, IGNORED_NAME, MAX_HORIZONS, UNNAMED, HorizonLayout
from ml.horizons.regions import Region, build_layout
from ml.io import images
from ml.io.text import decode_text

LEGEND_NAME = "class_names.txt"
MAX_LEGEND_BYTES = 2**20
MAX_JSON_BYTES = 200 * 2**20

# Given the upright photo's size, it returns the regions of one annotation.
type RegionReader = Callable[[images.Size], list[Region]]


def read_profile_items(source: ImportSource) -> Iterable[ImportItem]:
    if description_files := list_description_files(source):
        return read_description_items(source, description_files)
    if source.is_upload and source.path.suffix.lower() != ".zip":
        raise ImportSourceError(f'Photos are imported from a zip. Expected a .zip file, got "{source.path.name}".')
    return _read_photo_items(source)


def _read_photo_items(source: ImportSource) -> Iterator[ImportItem]:
    directory, single_file = sources.open_source(source.path, source.classes)
    files = dict(sources.walk_files(directory))
    reader = _AnnotationReader(files, source.classes)
    selected_files = {PurePosixPath(single_file.name): single_file} if single_file else files
    documents = {name: file for name, file in selected_files.items() if name.suffix.lower() == ".json"}
    for document_path, file in documents.items():
        reader.read_document(document_path, file)

    read_paths = [*documents, *reader.annotation_paths]
    table = (
        (None if documents else single_file)
        if single_file
        else _find_table(directory) or find_form_export(source, files)
    )
    if table:
        rows_by_path: dict[PurePosixPath, list[ManifestRow]] = defaultdict(list)
        horizon_rows: dict[PurePosixPath, list[Row]] = defaultdict(list)
        for manifest_row in manifests.read_manifest(source, table, directory, horizon_tables.ROLES):
            rows_by_path[manifest_row.path].append(manifest_row)
            horizon_rows[manifest_row.path].append(horizon_tables.read_row(manifest_row))
        for path, manifest_rows in rows_by_path.items():
            yield reader.add_labels(path, horizon_tables.build_photo_item(manifest_rows), horizon_rows[path])
        read_paths += [PurePosixPath(table.name), *rows_by_path]
    else:
        for photo_path in reader.photo_paths:
            if not single_file or photo_path in reader.region_readers:
                yield reader.add_labels(photo_path, sources.build_item(photo_path, files[photo_path]))
        read_paths += reader.photo_paths
    for document_path, item in reader.embedded_photos.items():
        yield reader.add_labels(document_path, item)
    manifests.skip_unread_files(source, selected_files, read_paths)


def _find_table(directory: Traversable) -> Traversable | None:
    return manifests.find_table(directory, BOUNDARIES_STEM) or manifests.find_table(directory, manifests.MANIFEST_STEM)


def _find_masks(image_paths: Sequence[PurePosixPath]) -> set[PurePosixPath]:
    """Return the PNGs that end in _mask, are in a masks directory, or are beside another format of the same stem."""
    other_stems = {path.with_suffix("") for path in image_paths if path.suffix.lower() != ".png"}
    return {
        path
        for path in image_paths
        if path.suffix.lower() == ".png"
        and (
            path.stem.endswith("_mask") or "masks" in map(str.lower, path.parts) or path.with_suffix("") in other_stems
        )
    }


class _AnnotationReader:
    """Pairs photos with their annotations and masks by name, and by directory where names repeat."""

    def __init__(self, files: Mapping[PurePosixPath, Traversable], classes: ClassResolver) -> None:
        self.classes = classes
        # By the photo's path. For a photo that is embedded in a Labelme document, that is the document's path.
        self.region_readers: dict[PurePosixPath, list[RegionReader]] = defaultdict(list)
        self.embedded_rows: dict[PurePosixPath, list[Row]] = {}
        self.embedded_photos: dict[PurePosixPath, ImportItem] = {}

        self.legend = None
        if legend_file := next((file for path, file in files.items() if path.name.lower() == LEGEND_NAME), None):
            self.legend = decode_text(sources.read_bytes(legend_file, MAX_LEGEND_BYTES)).splitlines()

        image_paths = list(filter(sources.is_image, files))
        mask_paths = _find_masks(image_paths)
        self.annotation_paths = [*mask_paths, *(path for path in files if path.name.lower() == LEGEND_NAME)]
        self.photo_paths = [path for path in image_paths if path not in mask_paths]
        self.photos_by_stem = defaultdict(list)
        for path in self.photo_paths:
            self.photos_by_stem[path.stem].append(path)
        self.masks = {
            self._find_nearest_photo(path.stem.removesuffix("_mask"), path): files[path] for path in mask_paths
        }

    def read_document(self, path: PurePosixPath, file: Traversable) -> None:
        """Register the annotations in a Labelme file or a Label Studio export."""
        try:
            document = json.loads(sources.read_bytes(file, MAX_JSON_BYTES))
            if isinstance(document, dict) and "shapes" in document:
                self._read_labelme_document(path, document)
            else:
                for task in document if isinstance(document, list) else [document]:
                    self._read_label_studio_task(path, task)
        except ImportSourceError:
            raise
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise ImportSourceError(
                f"{path} is neither a Labelme file nor a Label Studio export of at most 200 MB."
            ) from error

    def add_labels(self, path: PurePosixPath, item: ImportItem, rows: Sequence[Row] = ()) -> ImportItem:
        """Return `item` with the labels of the photo `path`, or with a warning if its horizons do not fit the photo."""
        horizons = horizon_tables.read_horizons(rows)
        mask = self.masks.get(path)
        try:
            size = images.read_upright_size(io.BytesIO(item.read()))
        except UnreadableFileError:
            return item  # submitting it reports the error
        region_readers = self.region_readers.get(path, [])
        if mask and not region_readers:
            region_readers = [partial(self._read_mask_regions, mask)]
        try:
            if horizons:
                return self._add_table_label(item, horizons, size, mask)
            labels = [build_label(self._build_layout(read_regions(size)), size) for read_regions in region_readers]
        except ValueError as error:
            return replace(item, warning=f"{error} It has no label, so an expert will be asked.")
        return _apply_embedded_rows(replace(item, labels=labels), self.embedded_rows.get(path, []), size)

    def _read_labelme_document(self, path: PurePosixPath, document: Json) -> None:
        photo_path = self._resolve_photo([document["imagePath"]], path, document.get("imageData"))
        self.region_readers[photo_path].append(partial(annotations.read_labelme, document))
        self.embedded_rows[photo_path] = _read_embedded_rows(document, path)

    def _read_label_studio_task(self, path: PurePosixPath, task: Json) -> None:
        values = [task.get("file_upload"), *task["data"].values()]
        photo_path = self._resolve_photo([value for value in values if isinstance(value, str)], path)
        self.embedded_rows[photo_path] = _read_embedded_rows(task["data"], path)
        self.region_readers[photo_path] += [
            partial(annotations.read_label_studio, annotation["result"])
            for annotation in task["annotations"]
            if not annotation.get("was_cancelled")
        ]

    def _resolve_photo(
        self, links: Sequence[str], document_path: PurePosixPath, base64_photo: str | None = None
    ) -> PurePosixPath:
        """Return the path of the photo that one of `links` names, or else register the document's embedded photo."""
        names = [re.split(r"[/\\]", unquote(link))[-1] for link in links]
        # Label Studio puts eight hex digits before the name of an upload.
        unprefixed_names = [re.sub("^[0-9a-f]{8}-", "", name) for name in names]
        for name in [*names, *unprefixed_names]:
            photo_path = self._find_nearest_photo(PurePosixPath(name).stem, document_path)
            if photo_path and photo_path.name == name:
                return photo_path
        if not base64_photo:
            raise ImportSourceError(f'{document_path}: there is no photo "{next(iter(names), "")}" in its directory.')
        read_photo = partial(bytes, base64.b64decode(base64_photo))
        self.embedded_photos[document_path] = ImportItem(str(document_path), document_path.name, read_photo)
        return document_path

    def _find_nearest_photo(self, stem: str, annotation_path: PurePosixPath) -> PurePosixPath | None:
        def count_common_directories(photo_path: PurePosixPath) -> int:
            common_ancestors = set(photo_path.parents) & set(annotation_path.parents)
            common_names = set(photo_path.parent.parts) & set(annotation_path.parent.parts)
            return len(common_ancestors) + len(common_names)

        paths = sorted(self.photos_by_stem[stem], key=count_common_directories, reverse=True)
        if len(paths) > 1 and count_common_directories(paths[0]) == count_common_directories(paths[1]):
            raise ImportSourceError(
                f"{annotation_path} could belong to {paths[0]} or to {paths[1]}. Rename one of them."
            )
        return paths[0] if paths else None

    def _build_layout(self, regions: Sequence[Region]) -> HorizonLayout:
        coded_regions = [
            region if region.name in REGION_NAMES else replace(region, name=self._resolve_class(region.name))
            for region in regions
        ]
        layout = build_layout(coded_regions)
        if layout is None:
            raise ValueError(f"It shows no horizons, or more than {MAX_HORIZONS}.")
        return layout

    def _resolve_class(self, name: str) -> str:
        short_name = re.sub(r"[ _](horizon|epipedon)$", "", name, flags=re.IGNORECASE)
        return self.classes.resolve_code(short_name if self.classes.has_class(short_name) else name)

    def _read_mask_regions(self, file: Traversable, size: images.Size) -> list[Region]:
        """A mask's values index the lines of class_names.txt if there is one, and are otherwise the horizons' order."""
        values, mask_size = images.sample_mask(io.BytesIO(sources.read_bytes(file)), (GRID_SIZE, GRID_SIZE))
        annotations.check_image_size(mask_size, size)
        if values.ndim != 2:
            raise ValueError(f"{file.name} holds colours. Save it as an indexed or a grey PNG.")
        indices = sorted(set(np.unique(values).tolist()) - {BACKGROUND, IGNORED})
        if len(indices) > MAX_HORIZONS or (self.legend and indices and indices[-1] >= len(self.legend)):
            raise ValueError(f"{file.name} has more values than {LEGEND_NAME} has lines, or more than {MAX_HORIZONS}.")
        regions = [Region(self.legend[index].strip() if self.legend else UNNAMED, values == index) for index in indices]
        return [*regions, Region(IGNORED_NAME, values == IGNORED)]

    def _add_table_label(
        self, item: ImportItem, horizons: Sequence[HorizonRecord], size: images.Size, mask: Traversable | None
    ) -> ImportItem:
        height_px = size[1]
        boundary_rows = np.array(
            [horizon.numbers["top_row"] for horizon in horizons] + [horizons[-1].numbers["bottom_row"]]
        )
        if boundary_rows[0] < 0 or boundary_rows[-1] > 1.01 * height_px + 1 or len(horizons) > MAX_HORIZONS:
            raise ValueError(
                f"Its rows go beyond the upright photo's {height_px}, or it has over {MAX_HORIZONS} horizons."
            )
        class_codes = [self._infer_class(horizon.cells) for horizon in horizons]
        boundaries = np.tile(boundary_rows * GRID_SIZE / height_px, (GRID_SIZE, 1)).T
        layout = HorizonLayout.from_boundaries(class_codes, boundaries)
        if mask:
            mask_layout = self._build_layout(self._read_mask_regions(mask, size))
            if len(mask_layout.labels) == len(class_codes):
                layout = replace(mask_layout, labels=class_codes)  # its boundaries are not just straight lines
        label = horizon_tables.add_reported_fields(build_label(layout, size), horizons)
        return replace(item, labels=[label], metadata=item.metadata | horizon_tables.get_scale(horizons, height_px))

    def _infer_class(self, cells: Mapping[str, str]) -> str | None:
        """A `class` must be in the vocabulary. A `designation` is free text, such as Bt2, that may imply a class."""
        if "class" in cells:
            return self._resolve_class(cells["class"])
        candidates = list_class_candidates(cells.get("designation", ""))
        return next((self.classes.resolve_code(name) for name in candidates if self.classes.has_class(name)), None)


def _read_embedded_rows(container: Json, path: PurePosixPath) -> list[Row]:
    """Return the rows of boundaries.csv that an export stored in an annotation file."""
    return [
        (f"{path}, horizon {number}", {column: str(cell) for column, cell in cells.items() if cell is not None})
        for number, cells in enumerate(container.get(EMBEDDED_TABLE_KEY, []), start=1)
    ]


def _apply_embedded_rows(item: ImportItem, rows: Sequence[Row], size: images.Size) -> ImportItem:
    """Add the scale and reported fields of `rows` to `item`, whose shapes may have been edited since the export."""
    try:
        horizons = horizon_tables.read_horizons(rows)
    except ImportSourceError as error:
        return replace(item, warning=f"{error} Its depths and colours are not imported.")
    item = replace(item, metadata=item.metadata | horizon_tables.get_scale(horizons, size[1]))
    if not any(horizon.reported_fields for horizon in horizons):
        return item
    if any(len(label["horizons"]) != len(horizons) for label in item.labels):
        warning = f"It was exported with {len(horizons)} horizons, so their depths and colours no longer apply."
        return replace(item, warning=warning)
    return replace(item, labels=[horizon_tables.add_reported_fields(label, horizons) for label in item.labels])
