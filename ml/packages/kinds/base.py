"""The interface between packages and a kind's model."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image

from ml.contract import Encoder, Features, Model
from ml.packages.archive import Files, ModelPackage
from ml.packages.card import PackageTerm
from ml.packages.errors import PackageError
from ml.types.metrics import AnyMetrics

DATA_SUFFIXES = (".json", ".safetensors", ".onnx")
BACKBONE_LIMIT = (
    "Its backbones come from the timm library, which pretrained them. Their own licences apply to those weights: "
    "Apache-2.0 for MobileNetV3."
)


class PackageKind[ModelT: Model = Any](ABC):
    model_class: type[ModelT]
    limits: Sequence[str]  # sentences for the model card

    def load_model(self, package: ModelPackage) -> ModelT:
        """Return the model, or raise PackageError if its files are invalid or contradict the card."""
        try:
            model = self.model_class.load(package.model_files)
            units_by_code = self.get_units_by_code(model)
        except KeyError as error:
            name = str(error.args[0])[:100]
            part = f"model/{name}" if name.endswith(DATA_SUFFIXES) else f"{name!r} in its model's files"
            raise PackageError(f"The package is incomplete: it lacks {part}. Export the model again.") from error
        except Exception as error:  # malformed weights can raise any type
            raise PackageError(f"The package's model cannot be loaded. {type(error).__name__}: {error}") from error
        card = package.card
        card_terms = [(term.code, term.unit) for term in card.vocabulary]
        if card_terms != list(units_by_code.items()):
            raise PackageError(
                "card.json and model/model.json differ in the codes, order or units of their vocabulary. Use the "
                "package as it was exported: an import can rename its classes and properties with a mapping."
            )
        if card.encoder != model.encoder:
            raise PackageError(f"card.json: encoder: expected {model.encoder[:100]!r}, got {card.encoder[:100]!r}.")
        return model

    @abstractmethod
    def get_units_by_code(self, model: ModelT) -> dict[str, str]:
        """Return the classes or properties that `model` predicts. A class has an empty unit."""

    @abstractmethod
    def rename_terms(self, files: Files, terms: Mapping[str, PackageTerm]) -> Files:
        """Return the files of a model that predicts `terms[code]` in place of each `code`."""

    @abstractmethod
    def generate_trial_inputs(self) -> list[bytes]:
        """Return synthetic files, each of one observation."""

    @abstractmethod
    def load_encoder(self, model: ModelT, runtime_files: Files) -> Encoder:
        """Return the encoder of `model`, which needs no cache and no network."""

    def export_runtime_files(self, model: ModelT, encoder: Any) -> Files:
        """Return what `load_encoder` needs, from the installation's `encoder`."""
        return {}

    def remove_private_data(self, files: Files) -> Files:
        """Return the model's files without anything that identifies or copies an observation."""
        return files

    def remove_private_metrics(self, metrics: AnyMetrics) -> AnyMetrics:
        """Return `metrics` without values of single observations."""
        return metrics

    def check_model(self, model: ModelT) -> None:  # noqa: B027
        """Raise an exception for a fault that the trial inputs may not reach."""

    def build_context(self, metadata: Mapping[str, Any]) -> Features:
        """Return the features that an installation would derive from an observation's `metadata`."""
        return {}


class PhotoPackageKind[ModelT: Model](PackageKind[ModelT]):
    """A model of photos, which lists its `classes` in `model.json` and nowhere else."""

    def get_units_by_code(self, model: Any) -> dict[str, str]:
        if not len(set(model.classes)) == len(model.classes) >= 2:
            raise ValueError(f"classes: expected two or more distinct codes, got {len(model.classes)} codes")
        return dict.fromkeys(model.classes, "")

    def rename_terms(self, files: Files, terms: Mapping[str, PackageTerm]) -> Files:
        document = json.loads(files["model.json"])
        document["classes"] = [terms[code].code for code in document["classes"]]
        return files | {"model.json": json.dumps(document).encode()}

    def generate_trial_inputs(self) -> list[bytes]:
        contents = []
        for photo in self.generate_trial_photos():
            file = io.BytesIO()
            photo.save(file, "JPEG")
            contents.append(file.getvalue())
        return contents

    @abstractmethod
    def generate_trial_photos(self) -> list[Image.Image]: ...
