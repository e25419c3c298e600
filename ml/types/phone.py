"""The copy of a model that the field app runs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class PhoneCopy(NamedTuple):
    stages: Mapping[str, bytes]  # ONNX models by name; ml/leaf/phone_stages.py describes them
    classes: Sequence[str]  # of the output `probabilities`
    flags: Sequence[str]  # of the output `flags`
    top_class_count: int
