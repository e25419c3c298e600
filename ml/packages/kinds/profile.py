"""Packages of profile models."""

from PIL import Image

from ml.contract import Encoder
from ml.horizons.encoder import ProfileEncoder
from ml.horizons.model import ProfileModel
from ml.horizons.synthetic import make_simple_horizons, render_profile
from ml.packages.archive import Files
from ml.packages.kinds.base import BACKBONE_LIMIT, PhotoPackageKind

GRAPH_FILE = "graph.onnx"


class ProfilePackageKind(PhotoPackageKind[ProfileModel]):
    model_class = ProfileModel
    limits = (
        "It knows only the horizons above, in the source's soils. Other soils, cameras or light can make it worse than "
        "the trivial baseline.",
        "It expects an upright photo of a cleaned pit wall, and cannot find a horizon thinner than 1/256 of the photo.",
        BACKBONE_LIMIT,
    )

    def generate_trial_photos(self) -> list[Image.Image]:
        photo, _ = render_profile(make_simple_horizons(seed=0), seed=0)
        return [photo]

    def load_encoder(self, model: ProfileModel, runtime_files: Files) -> Encoder:
        return ProfileEncoder.from_graph(runtime_files[GRAPH_FILE])

    def export_runtime_files(self, model: ProfileModel, encoder: ProfileEncoder) -> Files:
        return {GRAPH_FILE: encoder.load_graph()}


PACKAGE_KIND = ProfilePackageKind()
