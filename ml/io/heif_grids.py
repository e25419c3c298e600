"""The tiles and thumbnails of a phone's HEIC, each of which decodes on its own. The boxes are those of ISO 23008-12.

pi-heif decodes only top-level images, so it is given a copy of the file in which these items are top-level.
"""

import io
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

import pi_heif
from PIL import Image

MAX_ITEM_PIXELS = 2**21
_HIDDEN_FLAG = 1
_QUARTER_TURNS = [None, Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270]

Rectangle = tuple[int, int, int, int]  # left, top, right and bottom, in pixels


class UnsupportedLayoutError(ValueError):
    """The primary image is not a plain grid, and so must be decoded whole."""


@dataclass(frozen=True)
class Tile:
    rectangle: Rectangle  # in the upright image
    stored_size: tuple[int, int]  # without the padding beyond the image's edges
    quarter_turn_count: int  # anticlockwise
    item: pi_heif.HeifImage

    def decode(self) -> Image.Image:
        image = self.item.to_pillow().crop((0, 0, *self.stored_size))
        rotation = _QUARTER_TURNS[self.quarter_turn_count]
        return image if rotation is None else image.transpose(rotation)


class Grid(NamedTuple):
    size: tuple[int, int]  # upright
    tiles: list[Tile]
    thumbnails: list[pi_heif.HeifImage]  # only those in the primary image's colour space


class _Box(NamedTuple):
    type: bytes
    content: memoryview
    header: memoryview


def check_item_names(file: IO[bytes]) -> None:
    """Raise UnicodeDecodeError for a HEIC with an item type that is not UTF-8, on which pi-heif 1.4 crashes."""
    file.seek(4)
    if file.read(4) != b"ftyp":
        return
    file.seek(0)
    for meta in _find_boxes(memoryview(file.read()), b"meta"):
        for item_list in _find_boxes(meta[4:], b"iinf"):
            has_long_count = any(item_list[:1])
            for item in _find_boxes(item_list[8 if has_long_count else 6 :], b"infe"):
                has_long_id = item[:1] == b"\3"
                str(item[10 if has_long_id else 8 :], "utf-8")


def read_grid(file: IO[bytes]) -> Grid | None:
    """Return the primary image's tiles and thumbnails, none decoded yet, or None if it is not a plain grid."""
    file.seek(0)
    try:
        return _parse_grid(bytearray(file.read()))
    except ValueError, LookupError, struct.error, EOFError, RuntimeError, SyntaxError:
        return None  # if the file is damaged, the whole decode reports how


def _parse_grid(content: bytearray) -> Grid:
    meta = _index_boxes(_index_boxes(memoryview(content))[b"meta"][4:])
    if meta[b"pitm"][0] or meta[b"iref"][0] or meta[b"iinf"][0]:
        raise UnsupportedLayoutError("expected 16-bit item IDs")
    (primary_id,) = struct.unpack_from(">H", meta[b"pitm"], 4)
    properties = _read_properties(meta[b"iprp"], primary_id)
    item_types = {_read_item_id(box): bytes(box.content[8:12]) for box in _iter_boxes(meta[b"iinf"][6:])}
    if item_types[primary_id] != b"grid" or b"clap" in properties or b"imir" in properties:
        raise UnsupportedLayoutError("expected a grid that is neither cropped nor mirrored")

    tile_ids: list[int] = []
    thumbnail_ids = []
    for box in _iter_boxes(meta[b"iref"][4:]):
        source_id, _, *target_ids = struct.unpack(f">{len(box.content) // 2}H", box.content)
        if box.type == b"dimg" and source_id == primary_id:
            tile_ids = target_ids
        elif box.type == b"thmb" and target_ids == [primary_id]:
            thumbnail_ids.append(source_id)
            box.header[4:8] = b"free"
    visible_ids = {primary_id, *tile_ids, *thumbnail_ids}
    for box in _iter_boxes(meta[b"iinf"][6:]):
        box.content[3] = 0 if _read_item_id(box) in visible_ids else _HIDDEN_FLAG
    items = dict(zip(sorted(visible_ids), pi_heif.open_heif(io.BytesIO(content)), strict=True))

    primary = items.pop(primary_id)
    if primary.mode != "RGB" or any(math.prod(item.size) > MAX_ITEM_PIXELS for item in items.values()):
        raise UnsupportedLayoutError(f"expected RGB items of at most {MAX_ITEM_PIXELS:,} pixels")
    colour_matrix = primary.info.get("nclx_profile")
    if not primary.info["primary"] or any(items[key].info.get("nclx_profile") != colour_matrix for key in tile_ids):
        raise UnsupportedLayoutError("expected items in the order of their IDs, and one colour matrix")
    quarter_turn_count = properties[b"irot"][0] % 4 if b"irot" in properties else 0
    tiles = _arrange_tiles([items[tile_id] for tile_id in tile_ids], primary.size, quarter_turn_count)
    thumbnails = [items[thumbnail_id] for thumbnail_id in thumbnail_ids]
    profiles = (None, primary.info.get("icc_profile"))
    return Grid(primary.size, tiles, [item for item in thumbnails if item.info.get("icc_profile") in profiles])


def _arrange_tiles(
    items: list[pi_heif.HeifImage], upright_size: tuple[int, int], quarter_turn_count: int
) -> list[Tile]:
    width, height = upright_size[::-1] if quarter_turn_count % 2 else upright_size
    (tile_size,) = {item.size for item in items}
    tile_width, tile_height = tile_size
    origins = [(left, top) for top in range(0, height, tile_height) for left in range(0, width, tile_width)]
    tiles = []
    for (left, top), item in zip(origins, items, strict=True):
        right = min(width, left + tile_width)
        bottom = min(height, top + tile_height)
        rectangles_by_turn_count = [
            (left, top, right, bottom),
            (top, width - right, bottom, width - left),
            (width - right, height - bottom, width - left, height - top),
            (height - bottom, left, height - top, right),
        ]
        stored_size = (right - left, bottom - top)
        tiles.append(Tile(rectangles_by_turn_count[quarter_turn_count], stored_size, quarter_turn_count, item))
    return tiles


def _read_properties(properties_box: memoryview, item_id: int) -> dict[bytes, memoryview]:
    """Return the content of the item's property boxes, by type."""
    boxes = _index_boxes(properties_box)
    properties = list(_iter_boxes(boxes[b"ipco"]))
    associations = io.BytesIO(boxes[b"ipma"])
    version_and_flags, entry_count = struct.unpack(">II", associations.read(8))
    if version_and_flags:
        raise UnsupportedLayoutError("expected 16-bit item IDs and 7-bit property indices")
    for _ in range(entry_count):
        entry_id, count = struct.unpack(">HB", associations.read(3))
        numbers = [byte & 0x7F for byte in associations.read(count)]  # from 1; the top bit means "essential"
        if entry_id == item_id:
            return {properties[number - 1].type: properties[number - 1].content for number in numbers if number}
    return {}


def _read_item_id(info_box: _Box) -> int:
    version, item_id = struct.unpack_from(">B3xH", info_box.content)
    if version != 2:
        raise UnsupportedLayoutError(f"expected item information of version 2, got {version}")
    return item_id


def _index_boxes(content: memoryview) -> dict[bytes, memoryview]:
    return {box.type: box.content for box in _iter_boxes(content)}


def _find_boxes(content: memoryview, box_type: bytes) -> Iterator[memoryview]:
    return (box.content for box in _iter_boxes(content) if box.type == box_type)


def _iter_boxes(content: memoryview) -> Iterator[_Box]:
    """Yield the boxes in `content`, up to any trailing bytes that are none."""
    while len(content) >= 8:
        header_size = 8
        size = int.from_bytes(content[:4]) or len(content)
        if size == 1:
            header_size = 16
            size = int.from_bytes(content[8:16])
        if size < header_size:
            return
        yield _Box(bytes(content[4:8]), content[header_size:size], content[:header_size])
        content = content[size:]
