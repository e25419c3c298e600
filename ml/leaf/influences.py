"""How much each position of a leaf's feature maps contributes to a linear function of its texture statistics."""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from ml.contract import TRANSIENT_PREFIX, Features
from ml.leaf.textures import BLOCK_WIDTHS, CHANNEL_COUNTS, COVARIANCE_DEPTHS, SALIENCY_OUTPUTS

POSITION_COUNT = 600  # the approximate number of spatial positions to which a feature map is subsampled

_THREAD_POOLS = ThreadpoolController()  # on matrices this small, further BLAS threads only spin
_get_upper_indices = cache(np.triu_indices)


@_THREAD_POOLS.wrap(limits=1)
def compute_influences(features: Features, weights: np.ndarray) -> list[np.ndarray]:
    """Return `(rows, columns)` for each depth: the derivative of `weights @ textures` by each position's weight.

    The list is empty if `features` has no transient keys.
    """
    if TRANSIENT_PREFIX + SALIENCY_OUTPUTS[0] not in features:
        return []
    block_weights = np.split(weights, np.cumsum(BLOCK_WIDTHS))
    covariance_weights = dict(zip(COVARIANCE_DEPTHS, block_weights[len(CHANNEL_COUNTS) :], strict=False))
    influences = []
    for depth, channel_count in enumerate(CHANNEL_COUNTS):
        feature_map = features[f"{TRANSIENT_PREFIX}centred_{depth}"]
        stride = round((feature_map[0].size / POSITION_COUNT) ** 0.5) or 1
        subsampled = feature_map[:, stride // 2 :: stride, stride // 2 :: stride]
        centred = subsampled.reshape(channel_count, -1)
        mean_weights, std_weights = block_weights[depth].reshape(2, -1)
        variance_weights = std_weights / (2 * features[f"{TRANSIENT_PREFIX}std_{depth}"] + 1e-6)
        influence = mean_weights @ centred + variance_weights @ centred**2
        if depth in covariance_weights:
            weight_matrix = np.zeros((channel_count, channel_count), np.float32)
            weight_matrix[_get_upper_indices(channel_count)] = covariance_weights[depth]
            # The matrix logarithm's derivative, with the geometric mean of two eigenvalues for their logarithmic mean.
            whitening = features[f"{TRANSIENT_PREFIX}whitening_{depth}"]
            influence += np.einsum("cp,cp->p", whitening @ weight_matrix @ whitening @ centred, centred)
        influences.append(influence.reshape(subsampled.shape[1:]))
    return influences
