"""Serialization of dataclasses under explicit stored names."""

from dataclasses import dataclass

import numpy as np
import pytest

from ml.serialization import StoredClass, deserialize, serialize


@dataclass
class Layer:
    weights: np.ndarray
    scale: float = 1


@dataclass
class Network:
    layers: dict[str, list[Layer]]


STORED_LAYER = StoredClass(Layer, "OldLayer", weights="old_weights", scale="scale")
STORED_NETWORK = StoredClass(Network, "OldNetwork", layers="old_layers")
NETWORK = Network({"hidden": [Layer(np.array([3.0]), np.float32(2))]})


def test_document_uses_stored_names():
    document, arrays = serialize(NETWORK, [STORED_NETWORK, STORED_LAYER])

    expected_layer = {"$class": "OldLayer", "old_weights": {"$array": "0"}, "scale": 2}
    assert document == {"$class": "OldNetwork", "old_layers": {"hidden": [expected_layer]}}
    assert arrays["0"].tolist() == [3]


def test_round_trip_restores_value():
    stored_classes = [STORED_NETWORK, STORED_LAYER]

    assert deserialize(*serialize(NETWORK, stored_classes), stored_classes) == NETWORK


def test_class_without_stored_name_raises():
    with pytest.raises(TypeError, match="expected an entry for Layer"):
        serialize(NETWORK, [STORED_NETWORK])


def test_field_without_stored_name_raises():
    incomplete_entry = StoredClass(Layer, "OldLayer", weights="old_weights")

    with pytest.raises(TypeError, match=r"Layer: expected stored names for the fields \['scale', 'weights'\]"):
        serialize(NETWORK, [STORED_NETWORK, incomplete_entry])
