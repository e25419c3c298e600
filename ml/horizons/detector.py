"""Detection of photos that show no soil profile: a logistic regression on the backbone's global embedding.

`ml.horizons.train_detector` fits the weights, on synthetic images only.
"""

from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from scipy.special import expit

WEIGHTS_PATH = Path(__file__).with_name("detector.safetensors")
PROBABILITY_THRESHOLD = 0.9  # flagging a real profile is the worse error


def is_non_profile(embedding: np.ndarray) -> bool:
    parameters = _load_parameters()
    return bool(expit(embedding @ parameters["weights"] + parameters["bias"][0]) > PROBABILITY_THRESHOLD)


@cache
def _load_parameters() -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(WEIGHTS_PATH)
