"""The layout of the texture statistics that the leaf graph computes from a backbone's feature maps.

Symptoms are colour and texture, which the backbone's last layer has mostly discarded.
"""

CHANNEL_COUNTS = (24, 40, 80, 80, 112, 160, 960)  # of the feature map at each depth
COVARIANCE_DEPTHS = (0, 1, 3)

# The statistics consist of blocks: first each depth's channel means and standard deviations, and then the upper
# triangle of the matrix logarithm of the channel covariance at each of COVARIANCE_DEPTHS.
_MOMENT_WIDTHS = [2 * count for count in CHANNEL_COUNTS]
_COVARIANCE_WIDTHS = [CHANNEL_COUNTS[depth] * (CHANNEL_COUNTS[depth] + 1) // 2 for depth in COVARIANCE_DEPTHS]
BLOCK_WIDTHS = (*_MOMENT_WIDTHS, *_COVARIANCE_WIDTHS)
TEXTURE_WIDTH = sum(BLOCK_WIDTHS)
# Each block's fraction of the total variance after standardisation: half for the moments, half for the covariances.
BLOCK_VARIANCES = tuple(0.5 / len(widths) for widths in (_MOMENT_WIDTHS, _COVARIANCE_WIDTHS) for _ in widths)

# The names of the feature extractor's outputs, each with a leading batch axis.
FEATURE_OUTPUTS = ("textures", "quality")
SALIENCY_OUTPUTS = (
    *(f"centred_{depth}" for depth in range(len(CHANNEL_COUNTS))),  # (channels, rows, columns), minus the means
    *(f"std_{depth}" for depth in range(len(CHANNEL_COUNTS))),  # (channels,)
    *(f"whitening_{depth}" for depth in COVARIANCE_DEPTHS),  # the covariance's inverse square root
)
