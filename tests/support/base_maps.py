"""Synthetic PMTiles files."""

import gzip
import io

from pmtiles.tile import Compression, TileType
from pmtiles.writer import Writer


def make_pmtiles(tile=b"tile", layer_names=None):
    """Return a file whose only tile is the world's. It is a vector tile if `layer_names` is given, and else a PNG."""
    is_vector = layer_names is not None
    file = io.BytesIO()
    writer = Writer(file)
    writer.write_tile(0, gzip.compress(tile) if is_vector else tile)
    header = {
        "tile_type": TileType.MVT if is_vector else TileType.PNG,
        "tile_compression": Compression.GZIP if is_vector else Compression.NONE,
    }
    writer.finalize(header, {"vector_layers": [{"id": name} for name in layer_names or []]})
    return file.getvalue()
