"""The paper's 1-D CNN from field to lab spectra: kernel size 15, SELU, batch size 5. Inference needs no PyTorch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

KERNEL_SIZE = 15
CHANNEL_COUNTS = (1, 8, 8, 1)
BATCH_SIZE = 5
STEP_COUNT = 500
LEARNING_RATE = 0.002
INPUT_LENGTH = 100  # approximately; the paper's sensor has about as many bands
SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772


@dataclass(frozen=True)
class CnnMapper:
    means: np.ndarray  # (2, bands): of the field and of the dried spectra
    stds: list[float]  # in the same order
    kernels: list[np.ndarray]  # each (output channels, input channels, KERNEL_SIZE)
    biases: list[np.ndarray]

    @classmethod
    def fit(cls, field: np.ndarray, dried: np.ndarray) -> Self:
        """Train on paired spectra `(pairs, bands)`."""
        import torch
        from torch import nn

        torch.manual_seed(0)
        means = np.stack([field.mean(axis=0), dried.mean(axis=0)])
        stds = [field.std() + 1e-6, dried.std() + 1e-6]
        inputs = torch.tensor(_normalise_spectra(field, means[0], stds[0]), dtype=torch.float32)
        targets = torch.tensor(_normalise_spectra(dried, means[1], stds[1]), dtype=torch.float32)

        layers: list[nn.Module] = []
        for input_count, output_count in pairwise(CHANNEL_COUNTS):
            layers += [nn.Conv1d(input_count, output_count, KERNEL_SIZE, padding="same"), nn.SELU()]
        network = nn.Sequential(*layers[:-1])
        optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE)
        for batch in torch.randint(len(inputs), (STEP_COUNT, BATCH_SIZE)):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(inputs[batch]), targets[batch]).backward()
            optimiser.step()
        parameters = [parameter.detach().numpy() for parameter in network.parameters()]
        return cls(means, stds, kernels=parameters[::2], biases=parameters[1::2])

    def transform(self, field: np.ndarray, bands: np.ndarray) -> np.ndarray:
        activations = _normalise_spectra(field, self.means[0], self.stds[0])
        padding = [(0, 0), (0, 0), (KERNEL_SIZE // 2, KERNEL_SIZE // 2)]
        for layer_index, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            if layer_index:
                activations = _apply_selu(activations)
            windows = sliding_window_view(np.pad(activations, padding), KERNEL_SIZE, axis=2)
            activations = np.einsum("sipk,oik->sop", windows, kernel, optimize=True) + bias[:, None]
        band_indices = np.arange(field.shape[1])
        sampled_indices = band_indices[:: _get_stride(len(band_indices))]
        outputs = np.array([np.interp(band_indices, sampled_indices, output) for output in activations[:, 0]])
        return self.means[1] + outputs * self.stds[1]


def _normalise_spectra(spectra: np.ndarray, mean: np.ndarray, std: float) -> np.ndarray:
    """Return standardised, subsampled spectra `(scans, 1, about INPUT_LENGTH)`."""
    return (spectra - mean)[:, None, :: _get_stride(len(mean))] / std


def _get_stride(band_count: int) -> int:
    return max(1, band_count // INPUT_LENGTH)


def _apply_selu(values: np.ndarray) -> np.ndarray:
    return SELU_SCALE * np.where(values > 0, values, SELU_ALPHA * np.expm1(values.clip(max=0)))
