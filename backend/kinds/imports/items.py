"""What an importer returns, and the vocabulary that it is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypedDict

from backend.kinds.vocabulary import Property
from ml.contract import Json
from ml.io.errors import InputError
from ml.metadata import ObservationMetadata


class ImportSourceError(InputError):
    """A directory, archive or table cannot be imported as it is."""


class ImportOptions(TypedDict, total=False):
    """The options of `import_data`, which an import job also stores."""

    columns: dict[str, str]  # by heading: a role, another heading, "attribute", "ignore", or "" for the default
    encoding: str  # of text; detected if empty
    name: str  # of the import or lab batch; the file's by default
    replaces: str  # the name or ID of an import or lab batch

    # Spectra
    prefix: str  # for sample codes
    label: str  # soil or not_soil, for every scan
    split: str  # the method that selects a test split
    instrument: str
    soil_state: str
    axis_unit: str
    quantity: str

    # Sites
    crs: str
    target: str  # the heading of the soil names


class ClassResolver(Protocol):
    """Maps the class names in an import source to the codes of a campaign's vocabulary."""

    properties: Mapping[str, Property]  # the campaign's soil properties, by code

    def has_class(self, name: str) -> bool:
        """Return whether `name` is the code or the name of one of the campaign's classes."""

    def resolve_code(self, name: str) -> str:
        """Return the code for `name`. An unknown name is recorded, and handled once the whole source is listed."""


class SampleLocation(NamedTuple):
    """Where and when a sample was taken, as far as the table of its lab values says."""

    place: str = ""
    top_cm: float | None = None
    bottom_cm: float | None = None
    position: tuple[float, float] | None = None  # longitude and latitude
    horizon: str = ""
    date: str = ""


@dataclass(frozen=True, slots=True)
class Measurement:
    """One lab value of one sample."""

    line: int
    sample: str
    heading: str
    property: Property
    value: float  # in the property's unit
    stated_value: float  # as the lab reported it; the API uses these two names
    stated_unit: str
    qualifier: str
    method: str
    location: SampleLocation | None = None
    stated_text: str = ""  # the cell, if it has a footnote mark or an uncertainty


@dataclass(frozen=True)
class StoredLabValues:
    """The lab results that an import source holds besides its observations."""

    counts: dict[str, int] = field(default_factory=dict)  # by property
    batch_id: int | None = None


@dataclass(frozen=True)
class ImportItem:
    """One observation in a directory, archive or table."""

    source: str  # its path or table line, for messages
    file_name: str  # with the file's content, it identifies the observation
    read: Callable[[], bytes] = bytes  # the default means that the item has no file
    labels: Sequence[Any] = ()  # of the kind's label type; each is a vote
    group: str = ""
    split: str = ""
    metadata: ObservationMetadata = field(default_factory=ObservationMetadata)
    warning: str = ""
    attributes: Json = field(default_factory=dict)  # other columns, and answers to the campaign's questions
    measurements: Sequence[Measurement] = ()
    extra_files: Sequence[tuple[str, Callable[[], bytes]]] = ()
    blank_attributes: Sequence[str] = ()  # removed from the observation, if an earlier import set them
    withdraws_label: bool = False  # having no label removes that of an earlier import
    key: str = ""  # an ID that the source gives it, which identifies the observation instead of its file
    submitter: str = ""  # the name of the person who recorded it
    is_final: bool = False  # invalid answers are stored unparsed, instead of causing the item to be skipped
    is_partial: bool = False  # other imports may add to its observation, so a replacement keeps what it omits

    @property
    def has_file(self) -> bool:
        return self.read is not bytes
