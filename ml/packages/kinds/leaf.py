"""Packages of leaf models."""

import json

from PIL import Image

from ml.contract import Encoder
from ml.leaf.encoder import LeafEncoder
from ml.leaf.model import LeafModel
from ml.leaf.portable import GRAPH_FILE, export_portable_files
from ml.leaf.synthetic import generate_leaf_photo
from ml.packages.archive import Files
from ml.packages.kinds.base import BACKBONE_LIMIT, PhotoPackageKind

TRIAL_SIZES_PX = ((320, 240), (240, 320), (960, 120))


class LeafPackageKind(PhotoPackageKind[LeafModel]):
    model_class = LeafModel
    limits = (
        "It knows only the classes above, on the source's crop. Another crop, disease or kind of photo gets one of "
        "them too, and is not always flagged `unfamiliar`.",
        "A prediction is not a diagnosis. Confirm it before spending money on fertiliser.",
        BACKBONE_LIMIT,
    )

    def generate_trial_photos(self) -> list[Image.Image]:
        return [generate_leaf_photo("nitrogen", seed=0, size=size) for size in TRIAL_SIZES_PX]

    def load_encoder(self, model: LeafModel, runtime_files: Files) -> Encoder:
        return LeafEncoder.from_graph(runtime_files[GRAPH_FILE])

    def export_runtime_files(self, model: LeafModel, encoder: LeafEncoder) -> Files:
        return export_portable_files(model, encoder)

    def remove_private_data(self, files: Files) -> Files:
        """Remove the fingerprints of the photos on which the network was fine-tuned."""
        document = json.loads(files["model.json"])
        if "network" in document:
            document["network"]["seen"] = []
        return files | {"model.json": json.dumps(document).encode()}


PACKAGE_KIND = LeafPackageKind()
