"""The logarithm of a covariance matrix from matrix products alone, since ONNX has no eigendecomposition."""

import math
from itertools import pairwise

import numpy as np
import torch
from numpy.polynomial import Chebyshev, Polynomial
from torch import Tensor

EIGENVALUE_FLOOR = 0.02  # a fraction of the mean eigenvalue, added before the logarithm
SQUARE_ROOT_TOLERANCE = 1e-6
POLYNOMIAL_DEGREE = 13


class MatrixLogarithm(torch.nn.Module):
    """Returns the logarithm's upper triangle and the inverse square root of covariances `(batch, size, size)`.

    Two Newton-Schulz square roots give the fourth root R and its inverse. Then log R = asinh((R - R^-1) / 2), which a
    polynomial approximates. EIGENVALUE_FLOOR bounds the spectrum, so the iteration counts are constant.
    """

    identity: Tensor
    upper_indices: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("identity", torch.eye(size))
        self.register_buffer("upper_indices", torch.ones(size, size).triu().flatten().nonzero()[:, 0])
        self.size = size
        self.min_eigenvalue = 0.9 * EIGENVALUE_FLOOR / size  # after division by the trace

    def forward(self, covariance: Tensor) -> tuple[Tensor, Tensor]:
        trace = (covariance * self.identity).sum(dim=(1, 2), keepdim=True)
        floor = EIGENVALUE_FLOOR * trace / self.size + 1e-6
        trace = trace + self.size * floor
        root, inverse_root = self._compute_roots((covariance + floor * self.identity) / trace, self.min_eigenvalue)
        fourth_root, inverse_fourth_root = self._compute_roots(root, self.min_eigenvalue**0.5)

        centring = self.min_eigenvalue**-0.125  # makes the spectrum of log R symmetric around 0
        sinh = centring / 2 * fourth_root - inverse_fourth_root / (2 * centring)
        centred_logarithm = self._compute_asinh(sinh, (centring - 1 / centring) / 2)
        logarithm = 4 * centred_logarithm + (trace.log() - 4 * math.log(centring)) * self.identity
        return logarithm.flatten(1)[:, self.upper_indices], inverse_root / trace.sqrt()

    def _compute_roots(self, matrix: Tensor, min_eigenvalue: float) -> tuple[Tensor, Tensor]:
        """Return the square root and its inverse, for eigenvalues from `min_eigenvalue` to 1.

        Each step has the optimal scaling of Chen and Chow (2014), which halves the number of steps. The scalar
        factors accumulate in `gain`.
        """
        root, inverse_root = matrix, self.identity
        lower_bound = math.sqrt(min_eigenvalue)
        gain = 1.0
        while lower_bound < 1 - SQUARE_ROOT_TOLERANCE:
            scale = math.sqrt(3 / (1 + lower_bound + lower_bound**2))
            step = self.identity - (scale * gain) ** 2 / 3 * (inverse_root @ root)
            root, inverse_root = root @ step, step @ inverse_root
            gain *= 1.5 * scale
            lower_bound *= scale * (3 - (scale * lower_bound) ** 2) / 2
        return gain * root, gain * inverse_root

    def _compute_asinh(self, matrix: Tensor, max_eigenvalue: float) -> Tensor:
        """Evaluate the odd Chebyshev approximation by Horner's method."""
        approximation = Chebyshev.interpolate(np.arcsinh, POLYNOMIAL_DEGREE, domain=[-max_eigenvalue, max_eigenvalue])
        coefficients = approximation.convert(kind=Polynomial).coef[1::2].tolist()
        square = matrix @ matrix
        result = self.identity
        for higher, lower in pairwise(reversed(coefficients)):
            result = self.identity + higher / lower * (square @ result)
        return coefficients[0] * (matrix @ result)
