import pytest
import safetensors.numpy

from ml.contract import Example
from ml.leaf.model import LeafModel


@pytest.fixture(scope="session")
def leaf_model(leaf_directory, leaf_features):
    """A model of the photos in `leaf_directory`, which is in no campaign."""
    examples = [
        Example(safetensors.numpy.load(leaf_features[path.name]), {"label": path.parent.name}, group)
        for group, path in enumerate(sorted(leaf_directory.glob("*/*.jpg")))
    ]
    model, _ = LeafModel.fit(examples)
    return model
