"""The interface between the shared loop and a kind. docs/adding-a-kind.md shows how to implement it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol

from django.core.exceptions import ValidationError

from backend.kinds.hooks import Hooks
from backend.kinds.imports.items import ImportItem, ImportOptions
from backend.kinds.imports.matching import ImportMatches, ImportRecord, match_files
from backend.kinds.imports.source import ImportSource
from backend.kinds.labels import ClassLabels, LabelSchema
from backend.kinds.vocabulary import Vocabulary
from ml.contract import Encoder, Features, Json, Model, StoredFile
from ml.metadata import ObservationMetadata, ProfileScale
from ml.types.phone import PhoneCopy

MAX_FILE_BYTES = 50 * 2**20


@dataclass(frozen=True)
class FileInfo:
    """A file's type and embedded metadata, which uses a submission's field names and ISO 8601 times."""

    media_type: str
    extension: str
    metadata: ObservationMetadata


@dataclass(frozen=True)
class FileFormat:
    """The files of one observation. By default there are none."""

    max_count: int = 0
    media_range: str = "*/*"  # of the first file; lists show a thumbnail of an "image/*"

    def is_required(self, metadata: ObservationMetadata) -> bool:
        """Return whether an observation with `metadata` is incomplete without a file."""
        return self.max_count > 0

    def inspect(self, file: IO[bytes], defaults: ObservationMetadata) -> FileInfo:
        """Validate an upload cheaply, or raise UnreadableFileError. `defaults` is from `Hooks.get_file_defaults`."""
        return FileInfo("application/octet-stream", "bin", {})

    def read_values(self, file: StoredFile) -> Mapping[str, object] | None:
        """Return the numeric content of a file that is not an image, for the API."""
        return None


class Importer:
    """Reads a directory, archive or table. By default nothing can be imported."""

    def select_kind(self, source: ImportSource) -> str:
        """Return the name of another kind whose importer reads `source`, or an empty string for this one."""
        return ""

    def read_items(self, source: ImportSource) -> Iterable[ImportItem]:
        return []

    def match_items(
        self, items: Iterable[ImportRecord], stored: Iterable[ImportRecord], options: ImportOptions
    ) -> ImportMatches:
        """Match the items of a corrected source to the observations that earlier imports stored."""
        return match_files(items, stored)

    def validate_upload(self, file_name: str) -> None:
        """Require a zip from a browser, because a manifest outside one could name any file on the server."""
        if not file_name.lower().endswith(".zip"):
            raise ValidationError({"file": f'Photos are imported from a zip. Expected a .zip file, got "{file_name}".'})


class Learner(ABC):
    """A kind's encoder and model. Import them inside the methods, so that the web process never loads them."""

    recipes: Sequence[str] = ("quick",)
    nightly_recipe = ""
    learned_rejection_labels: Sequence[str] = ()  # those that the model trains on, and predicts as flags

    @abstractmethod
    def get_encoder_classes(self) -> Sequence[type[Encoder]]:
        """Return the current encoder, then any earlier ones whose features stored models still take."""

    @abstractmethod
    def get_model_class(self) -> type[Model]: ...

    def get_encoder_class(self, name: str = "") -> type[Encoder]:
        """Return the encoder called `name`, or the current one."""
        encoders = self.get_encoder_classes()
        for encoder in encoders:
            if name in ("", encoder.name):
                return encoder
        raise ValueError(f"name: expected one of {', '.join(encoder.name for encoder in encoders)}, got {name!r}")

    def get_duplicate_features(self, encoder: Encoder, features: Features) -> Features:
        """Return what `encoder.find_near_duplicates` needs of one observation's `features`."""
        return encoder.compute_compact_features(features)

    def can_use_cached_features(self, *, has_sender: bool) -> bool:
        """Return whether a prediction can do without the encoder's transient features, which are never cached."""
        return True


class ExpertReview[LabelT = Any]:
    """Experts vote on the kind's observations: a label needs the campaign's quorum, and votes are scored on gold."""

    def get_duplicate_label(self, original_label: LabelT | None) -> LabelT | None:
        """Return the label that a near duplicate inherits. By default none: a mask would not fit a rotated copy."""
        return None

    def compute_baseline_accuracy(self, labels: Sequence[LabelT]) -> float | None:
        """Return the accuracy of a constant prediction on `labels`, if the kind has such a baseline."""
        return None


class Advisor(Protocol):
    """Selects the term whose advice is shown. A model's advice is validated by blind review."""

    def get_class(self, label_or_prediction: Any) -> str: ...


@dataclass(frozen=True)
class ExportItem[ValueT = Any]:
    name: str
    value: ValueT  # the label, or else the prediction
    is_label: bool
    scale: ProfileScale
    load_image: Callable[[], bytes]  # returns the first file as an upright JPEG


# (label or prediction, class names by code, loader of the upright JPEG) -> the file's content
type Renderer = Callable[[Any, Mapping[str, str], Callable[[], bytes]], bytes]
# (items, class names by code, output path) -> a summary for the user
type Exporter = Callable[[Iterable[ExportItem], Mapping[str, str], Path], str]
# (the kind's model, its encoder) -> what the field app runs, or None if the model is too large for a phone
type PhoneExporter = Callable[[Any, Any], PhoneCopy | None]


class Outputs:
    """How labels and predictions leave the server. A subclass narrows `Any` to its kind's types."""

    def present(self, label_or_prediction: Any, scale: ProfileScale) -> Json:
        """Return the value as clients see it. `scale` is the observation's."""
        return label_or_prediction

    def get_renderers(self, label_or_prediction: Any) -> Mapping[str, Renderer]:
        """Return the renderers that apply to the value, by file name."""
        return {}

    def get_exporters(self) -> Mapping[str, Exporter]:
        """Return the formats that the kind adds to `export_data`, by name."""
        return {}


@dataclass(kw_only=True)
class Kind:
    """A kind of observation. Every component has a neutral default, and the optional ones default to None."""

    name: str
    subject: str = "soil"  # what is observed; sampling plans avoid the positions where that is "soil"
    map_targets: Sequence[str] = ()  # the soil map targets that mean this kind's classes
    default_questions: Mapping[str, str] = field(default_factory=dict)  # texts by key, for a new campaign
    files: FileFormat = field(default_factory=FileFormat)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    labels: LabelSchema = field(default_factory=ClassLabels)
    importer: Importer = field(default_factory=Importer)
    outputs: Outputs = field(default_factory=Outputs)
    hooks: Hooks = field(default_factory=Hooks)
    learner: Learner | None = None
    review: ExpertReview | None = None
    advisor: Advisor | None = None
    phone_exporter: PhoneExporter | None = None
