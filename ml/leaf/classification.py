"""The last stage of the leaf graph: from features to probabilities and flags.

Each function takes the array library as `xp`. PyTorch traces it into the graph, and NumPy runs the same code on cached
features.
"""

from types import ModuleType
from typing import Any, NamedTuple

from ml.contract import MIN_CONFIDENT_PROBABILITY
from ml.flags import LEAF_REJECTION_LABELS

FLAGS = ("not_sure", "unfamiliar", *LEAF_REJECTION_LABELS, "dark", "blurred")
DEFAULT_MIN_QUALITY = (50, 0.165)  # brightness and sharpness
MIN_UNFAMILIAR_PLANT_FRACTION = 0.25  # an out-of-distribution photo with less is not a leaf

type Array = Any  # an array of `xp`


class Parameters(NamedTuple):
    """What a campaign's model has learned, in float32. The field names are the graph's input names."""

    mean: Array  # (features,)
    scale: Array  # (features,)
    weights: Array  # (features, classes)
    bias: Array  # (classes,)
    components: Array  # (components, features)
    residual_threshold: Array  # (1,)
    rejection_weights: Array  # (features, 3): accepted, then each of LEAF_REJECTION_LABELS
    rejection_bias: Array  # (3,)
    min_quality: Array  # (2,): brightness and sharpness
    blend_weights: Array  # (2,): of the head's and the fine-tuned network's logits


class Classification(NamedTuple):
    probabilities: Array  # (examples, classes); their sum is the probability of no rejection
    conditional_probabilities: Array  # (examples, classes), given no rejection
    rejection_probabilities: Array  # (examples, 3)
    flags: Array  # (examples, len(FLAGS)), boolean


def classify(
    xp: ModuleType, features: Array, quality: Array, network_logits: Array, parameters: Parameters
) -> Classification:
    """Classify `features` `(examples, features)`. `network_logits` are 0 for a model with no fine-tuned network."""
    standardised = (features - parameters.mean) * parameters.scale
    head_logits = standardised @ parameters.weights + parameters.bias
    logits = parameters.blend_weights[0] * head_logits + parameters.blend_weights[1] * network_logits
    conditional = _compute_softmax(xp, logits)
    rejection = _compute_softmax(xp, standardised @ parameters.rejection_weights + parameters.rejection_bias)
    probabilities = conditional * rejection[:, :1]

    top_probability = xp.maximum(xp.amax(probabilities, 1), xp.amax(rejection[:, 1:], 1))
    is_unfamiliar = compute_residuals(standardised, parameters.components) > parameters.residual_threshold
    min_plant_fraction = is_unfamiliar * MIN_UNFAMILIAR_PLANT_FRACTION
    flags = check_quality(quality, parameters.min_quality, min_plant_fraction)
    flags["not_sure"] = top_probability < MIN_CONFIDENT_PROBABILITY
    flags["unfamiliar"] = is_unfamiliar
    flags["disease_or_pest"] = rejection[:, 1] >= top_probability
    flags["not_a_leaf"] = flags["not_a_leaf"] | (rejection[:, 2] >= top_probability)
    return Classification(probabilities, conditional, rejection, xp.stack([flags[name] for name in FLAGS], 1))


def check_quality(quality: Array, min_quality: Array, min_plant_fraction: Array) -> dict[str, Array]:
    """Return a boolean `(examples,)` for each flag that `quality` `(examples, 3)` decides."""
    brightness, sharpness, plant_fraction = quality[:, 0], quality[:, 1], quality[:, 2]
    is_dark = brightness < min_quality[0]  # its colours and its fine detail are then unreliable
    return {
        "not_a_leaf": (plant_fraction < min_plant_fraction) & ~is_dark,
        "dark": is_dark,
        "blurred": (sharpness < min_quality[1]) & ~is_dark,
    }


def compute_residuals(standardised: Array, components: Array) -> Array:
    """Return each example's distance from the subspace of `components`."""
    differences = standardised - (components @ standardised.T).T @ components
    return (differences * differences).sum(1) ** 0.5


def _compute_softmax(xp: ModuleType, logits: Array) -> Array:
    exponentials = xp.exp(logits - xp.amax(logits, 1)[:, None])
    return exponentials / exponentials.sum(1)[:, None]
