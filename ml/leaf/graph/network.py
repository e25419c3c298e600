"""The whole graph. A campaign's parameters are inputs, so that one export serves every model."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.leaf.classification import Parameters, classify
from ml.leaf.cropping import INPUT_SIDE_PX, MAX_STRETCH, MAX_ZOOM, STRIDE_PX
from ml.leaf.graph.extractor import FeatureExtractor
from ml.leaf.graph.images import create_range, get_size, resize
from ml.leaf.graph.locator import LeafLocator, create_thumbnails
from ml.leaf.textures import FEATURE_OUTPUTS, SALIENCY_OUTPUTS, TEXTURE_WIDTH
from ml.networks.export import shorten_names, trace_to_onnx
from ml.networks.quantisation import quantise_weights

EXAMPLE_CLASS_COUNT = 5
EXAMPLE_COMPONENT_COUNT = 7


class LeafGraph(torch.nn.Module):
    """Classifies one upright photo `(height, width, channels)` in RGB or RGBA.

    Its outputs include each stage's input, so that a server can run the stages separately. `canvas` is the input of
    a fine-tuned network, whose logits are `network_logits`.
    """

    def __init__(self, weights_directory: Path | None) -> None:
        super().__init__()
        self.locator = LeafLocator()
        self.extractor = FeatureExtractor(weights_directory)

    def forward(self, pixels: Tensor, canvas_size: Tensor, network_logits: Tensor, *parameters: Tensor) -> list[Tensor]:
        photo = pixels[None, :, :, :3]
        thumbnail = create_thumbnails(resize(photo, compute_input_size(get_size(photo))))
        box = self.locator(thumbnail)
        crop = zoom_and_crop(photo, box[0])
        textures, quality, *saliency_outputs = self.extractor(crop)
        canvas = pad_to_canvas(crop, canvas_size)  # precedes `classify`, so that a network can be inserted between them
        result = classify(torch, textures, quality, network_logits, Parameters(*parameters))
        return [result.probabilities, result.flags, box, thumbnail, crop, canvas, textures, quality, *saliency_outputs]

    def to_onnx(self) -> bytes:
        """Return the graph with 16-bit weights. As integers they are several times more precise than float16."""
        images = ("crop", "canvas")
        output_names = ["probabilities", "flags", "box", "thumbnail", *images, *FEATURE_OUTPUTS, *SALIENCY_OUTPUTS]
        dynamic_axes = {name: {1: f"{name}_height", 2: f"{name}_width"} for name in images} | {
            "pixels": {0: "height", 1: "width", 2: "channels"},
            "network_logits": {1: "classes"},
            "weights": {1: "classes"},
            "bias": {0: "classes"},
            "components": {0: "component_count"},
        }
        content = trace_to_onnx(self, _create_example_inputs(), output_names, dynamic_axes)
        return shorten_names(quantise_weights(content, np.int16))


def compute_input_size(size: Tensor) -> Tensor:
    """The tensor form of `ml.leaf.cropping.compute_input_size`."""
    stretch = (size[0] / size[1]).sqrt().clamp(1 / MAX_STRETCH, MAX_STRETCH)
    return STRIDE_PX * (INPUT_SIDE_PX * torch.stack([stretch, 1 / stretch]) / STRIDE_PX).round()


def zoom_and_crop(images: Tensor, box: Tensor) -> Tensor:
    """Crop in the server's steps, since each resampling changes the texture: see `ml.leaf.cropping.decode_crop`."""
    size = get_size(images)
    area = (box[2] - box[0]) * (box[3] - box[1])
    zoom = (1 / area.sqrt()).clamp(max=MAX_ZOOM)
    scale = (zoom * INPUT_SIDE_PX / (size[0] * size[1]).sqrt()).clamp(max=1)
    is_cropped = area < 1  # otherwise the photo goes straight to the input size, and the second step changes nothing
    zoomed_size = torch.where(is_cropped, (size * scale).round().clamp(min=1), compute_input_size(size))
    pixel_box, crop_size = _compute_crop_geometry(zoomed_size, box)
    return resize(resize(images, zoomed_size), torch.where(is_cropped, crop_size, zoomed_size), pixel_box).byte()


def crop_to_box(images: Tensor, box: Tensor) -> Tensor:
    """Return the content of `box` `(4,)`, which is on the CPU, at the backbone's input size."""
    pixel_box, crop_size = _compute_crop_geometry(get_size(images), box)
    return resize(images, crop_size, pixel_box).byte()


def _compute_crop_geometry(size: Tensor, box: Tensor) -> tuple[Tensor, Tensor]:
    """Return `box` in the pixels of an image of `size`, and the backbone's input size for it."""
    pixel_box = box * torch.cat([size, size])
    return pixel_box, compute_input_size((pixel_box[2:] - pixel_box[:2]).ceil())


def pad_to_canvas(crop: Tensor, canvas_size: Tensor) -> Tensor:
    """The tensor form of `ml.leaf.cropping.pad_to_canvas`, for a batch of one."""
    width, height = get_size(crop).long()
    rows = create_range(torch.minimum(width, height))[:, None]
    columns = create_range(torch.maximum(width, height))
    landscape = crop.flatten(1, 2)[
        :, torch.where(height > width, (columns + 1) * width - 1 - rows, rows * width + columns)
    ]
    size = get_size(landscape)
    fitted_size = (size * (canvas_size / size).min()).round().clamp(min=1)
    left, top = ((canvas_size - fitted_size) / 2).round().long()
    right, bottom = (canvas_size - fitted_size).long() - torch.stack([left, top])
    return functional.pad(resize(landscape, fitted_size), (0, 0, left, right, top, bottom)).byte()


def _create_example_inputs() -> dict[str, Tensor]:
    parameters = Parameters(
        mean=torch.zeros(TEXTURE_WIDTH),
        scale=torch.ones(TEXTURE_WIDTH),
        weights=torch.zeros(TEXTURE_WIDTH, EXAMPLE_CLASS_COUNT),
        bias=torch.zeros(EXAMPLE_CLASS_COUNT),
        components=torch.zeros(EXAMPLE_COMPONENT_COUNT, TEXTURE_WIDTH),
        residual_threshold=torch.ones(1),
        rejection_weights=torch.zeros(TEXTURE_WIDTH, 3),
        rejection_bias=torch.zeros(3),
        min_quality=torch.zeros(2),
        blend_weights=torch.ones(2),
    )
    return {
        "pixels": torch.zeros((240, 320, 3), dtype=torch.uint8),
        "canvas_size": torch.full((2,), 64.0),
        "network_logits": torch.zeros(1, EXAMPLE_CLASS_COUNT),
        **parameters._asdict(),
    }
