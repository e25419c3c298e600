"""The code that runs stored networks on CUDA, on the CPU device."""

import numpy as np
import pytest
import timm
import torch
from django.conf import settings

from ml.horizons.networks import RowContextFpn
from ml.networks import backbones
from ml.networks.interpreter import OnnxInterpreter
from ml.networks.runtime import Runtime, load_onnx


class CosineNetwork(backbones.PixelNetwork):
    size_px = (8, 8)

    def forward(self, pixels):
        return [self.normalise_pixels(pixels).cos()]


def create_horizon_network(monkeypatch):
    network = RowContextFpn(2, 1, settings.BACKBONE_WEIGHTS)
    network.size_px = (64, 64)
    return network


def create_transformer(monkeypatch):
    transformer = timm.create_model("vit_small_patch14_dinov2", img_size=28, embed_dim=48, depth=2)
    monkeypatch.setattr(backbones, "create_backbone", lambda *arguments, **options: transformer)
    return backbones.MomentBackbone("", (56, 56), None)


def make_pixels(network):
    return np.random.default_rng(1).integers(256, size=(3, *network.size_px, 3), dtype=np.uint8)


@pytest.mark.parametrize("create_network", [create_horizon_network, create_transformer])
def test_interpreter_agrees_with_pytorch(create_network, monkeypatch):
    network = create_network(monkeypatch).eval().requires_grad_(False)
    pixels = make_pixels(network)

    outputs = OnnxInterpreter(network.to_onnx(np.int16), "cpu").run(pixels)

    for actual, expected in zip(outputs, network(torch.tensor(pixels)), strict=True):
        assert np.allclose(actual, expected, atol=5e-3)


def test_unsupported_graph_runs_through_onnx_runtime(caplog):
    network = CosineNetwork()
    pixels = make_pixels(network)

    (actual,) = load_onnx(network.to_onnx(), runtime=Runtime.TORCH_CPU)(pixels)

    assert np.allclose(actual, network(torch.tensor(pixels))[0], atol=1e-5)
    assert "runs on the CPU" in caplog.text
