"""How a profile's labels and predictions are presented and rendered."""

import io
from collections.abc import Callable, Mapping

from PIL import Image

from backend.kinds.base import Exporter, Outputs, Renderer
from backend.kinds.profile.depths import present_profile
from ml.contract import Json
from ml.horizons import rendering
from ml.horizons.layout import HorizonLayout
from ml.metadata import ProfileScale
from ml.types.labels import ProfileLabel
from ml.types.predictions import ProfilePrediction


class ProfileOutputs(Outputs):
    def present(self, label_or_prediction: ProfileLabel | ProfilePrediction, scale: ProfileScale) -> Json:
        return present_profile(label_or_prediction, scale)

    def get_renderers(self, label_or_prediction: ProfileLabel | ProfilePrediction) -> Mapping[str, Renderer]:
        return {"mask.png": render_mask, "overlay.jpg": render_overlay}

    def get_exporters(self) -> Mapping[str, Exporter]:
        from backend.kinds.profile import exporters  # imports SciPy

        return {
            "masks": exporters.write_masks,
            "labelme": exporters.write_labelme,
            "label-studio": exporters.write_label_studio,
        }


def render_mask(
    value: ProfileLabel | ProfilePrediction, vocabulary: Mapping[str, str], load_image: Callable[[], bytes]
) -> bytes:
    mask = rendering.render_mask(HorizonLayout.from_json(value), (value["width"], value["height"]))
    output = io.BytesIO()
    mask.save(output, "PNG", compress_level=1)
    return output.getvalue()


def render_overlay(
    value: ProfileLabel | ProfilePrediction, vocabulary: Mapping[str, str], load_image: Callable[[], bytes]
) -> bytes:
    layout = HorizonLayout.from_json(value).rename_labels(vocabulary)
    output = io.BytesIO()
    rendering.render_overlay(layout, Image.open(io.BytesIO(load_image()))).save(output, "JPEG", quality=88)
    return output.getvalue()
