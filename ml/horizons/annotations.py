"""Conversion between Labelme or Label Studio annotations and regions. A reader raises ValueError for invalid input."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL import Image

from ml.contract import Json
from ml.horizons.layout import BACKGROUND_NAME, GRID_SIZE, IGNORED_NAME, HorizonLayout
from ml.horizons.regions import Region, extract_polygons, rasterise_polygon, resize_mask
from ml.io.images import MAX_PIXELS, MAX_SIDE_PX, Size, paste_mask

MAX_REGIONS = 200
MAX_BRUSH_PIXELS = 25_000_000

_NAMES_BY_LABELME_LABEL = {"_background_": BACKGROUND_NAME, "__ignore__": IGNORED_NAME}
_LABELME_LABELS_BY_NAME = {name: label for label, name in _NAMES_BY_LABELME_LABEL.items()}


def check_image_size(annotated_size: Size, photo_size: Size) -> None:
    """Accept a scaled copy of the photo. Another aspect ratio indicates another photo, or a rotated one."""
    width, height = annotated_size
    photo_width, photo_height = photo_size
    is_valid_size = 0 < width * height <= MAX_PIXELS and max(annotated_size) <= MAX_SIDE_PX
    if is_valid_size:
        tolerance = 0.01 * width * photo_height + max(photo_size)  # 1%, and one pixel of rounding
        if abs(width * photo_height - height * photo_width) <= tolerance:
            return
    raise ValueError(
        f"It was drawn on {width} x {height} pixels, but the upright photo has {photo_width} x {photo_height}."
    )


def read_labelme(document: Json, photo_size: Size) -> list[Region]:
    """Return the regions of a Labelme file. Points and lines have no area, and are skipped."""
    regions = []
    with _convert_parse_errors("Labelme"):
        size = (document.get("imageWidth") or photo_size[0], document.get("imageHeight") or photo_size[1])
        check_image_size(size, photo_size)
        _check_region_count(document["shapes"])
        for shape in document["shapes"]:
            mask = _rasterise_labelme_shape(shape, size)
            if mask is not None:
                regions.append(Region(_NAMES_BY_LABELME_LABEL.get(shape["label"], shape["label"].strip()), mask))
    return regions


def write_labelme(layout: HorizonLayout, photo_name: str, photo_size: Size) -> Json:
    """Return a Labelme document with a polygon for each horizon and each occlusion."""
    shapes = [
        {
            "label": _LABELME_LABELS_BY_NAME.get(name, name),
            "points": (np.array(points) * photo_size).round(2).tolist(),
            "group_id": None,
            "shape_type": "polygon",
            "flags": {},
        }
        for name, points in extract_polygons(layout, coarse=False)
    ]
    return {
        "version": "5.0.0",
        "flags": {},
        "shapes": shapes,
        "imagePath": photo_name,
        "imageData": None,
        "imageWidth": photo_size[0],
        "imageHeight": photo_size[1],
    }


def read_label_studio(result: Sequence[Json], photo_size: Size, snap_distance: np.ndarray | float = 0) -> list[Region]:
    """Return the polygons, rectangles and brush strokes of a Label Studio result.

    A region's class may be in a second entry with the same ID. A horizon's points move to the image's edge if they are
    within `snap_distance` percent (x, y) of it.
    """
    with _convert_parse_errors("Label Studio"):
        _check_region_count(result)
        entries_by_id: dict[object, Json] = {}
        for entry in result:
            entries_by_id.setdefault(entry.get("id") or id(entry), {}).update(entry | entry["value"])
        regions = []
        for entry in entries_by_id.values():
            labels = next((value for key, value in entry.items() if key.endswith("labels") and value), None)
            if not labels:
                continue
            name = labels[0]
            mask = _rasterise_label_studio_entry(entry, photo_size, 0 if name == BACKGROUND_NAME else snap_distance)
            if mask is not None:
                regions.append(Region(name.strip(), mask, is_stroke="rle" in entry))
        return regions


def write_label_studio(layout: HorizonLayout, photo_size: Size, *, coarse: bool) -> list[Json]:
    """Return a Label Studio result with the polygons of `extract_polygons`."""
    return [
        {
            "id": f"region-{index}",
            "type": "polygonlabels",
            "from_name": "horizons",
            "to_name": "photo",
            "original_width": photo_size[0],
            "original_height": photo_size[1],
            "image_rotation": 0,
            "value": {"points": (np.array(points) * 100).round(3).tolist(), "closed": True, "polygonlabels": [name]},
        }
        for index, (name, points) in enumerate(extract_polygons(layout, coarse=coarse))
    ]


def _rasterise_labelme_shape(shape: Json, size: Size) -> np.ndarray | None:
    points = np.array(shape["points"], float)
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle":
            return rasterise_polygon(points / size)
        case "rectangle":
            return rasterise_polygon((points.min(axis=0) + _make_rectangle(np.ptp(points, axis=0))) / size)
        case "circle":
            angles = np.linspace(0, 2 * np.pi, 64)
            circle = np.column_stack([np.cos(angles), np.sin(angles)]) * np.linalg.norm(points[1] - points[0])
            return rasterise_polygon((points[0] + circle) / size)
        case "mask":
            canvas = Image.new("L", size)
            paste_mask(io.BytesIO(base64.b64decode(shape["mask"])), canvas, *points[0].astype(int))
            return np.asarray(canvas.resize((GRID_SIZE, GRID_SIZE), Image.Resampling.BOX)) > 127
    return None


def _rasterise_label_studio_entry(
    entry: Json, photo_size: Size, snap_distance: np.ndarray | float
) -> np.ndarray | None:
    if not entry.keys() & {"rle", "points", "height"}:
        return None
    width = entry.get("original_width") or photo_size[0]
    height = entry.get("original_height") or photo_size[1]
    check_image_size((width, height), photo_size)
    if "points" in entry:
        points = np.array(entry["points"], float)
        snapped = np.select([points < snap_distance, points > 100 - snap_distance], [0, 1], default=points / 100)
        return rasterise_polygon(snapped)
    if "height" in entry:  # a rectangle, rotated clockwise about its first corner
        angle = np.radians(entry.get("rotation") or 0)
        corners = _make_rectangle(np.array([entry["width"] * width, entry["height"] * height]))
        rotated = corners @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        return rasterise_polygon((rotated / (width, height) + np.array([entry["x"], entry["y"]])) / 100)
    return _decode_brush_mask(entry["rle"], width, height)


def _decode_brush_mask(rle: list[int], width: int, height: int) -> np.ndarray:
    from label_studio_sdk.converter.brush import decode_rle  # the import takes 100 MB of memory

    # The stream starts with its decoded length, which the decoder would allocate unchecked.
    if int.from_bytes(bytes(rle[:4])) != 4 * width * height or width * height > MAX_BRUSH_PIXELS:
        raise ValueError(
            f"A brush mask does not have its image's size of {width} x {height} pixels, "
            f"or is over {MAX_BRUSH_PIXELS // 10**6} megapixels."
        )
    return resize_mask(decode_rle(rle).reshape(height, width, 4)[..., 3] > 127)


def _make_rectangle(extent: np.ndarray) -> np.ndarray:
    """Return the four corners of a rectangle at the origin."""
    return extent * np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def _check_region_count(regions: Sequence[Json]) -> None:
    if len(regions) > MAX_REGIONS:
        raise ValueError(f"There are more than {MAX_REGIONS} regions.")


@contextmanager
def _convert_parse_errors(format_name: str) -> Iterator[None]:
    """Raise ValueError in place of the errors that a malformed document causes."""
    try:
        yield
    except (AttributeError, LookupError, OSError, OverflowError, TypeError) as error:
        raise ValueError(f"This is not a {format_name} annotation ({type(error).__name__}: {error}).") from error
