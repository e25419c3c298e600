"""Soil profiles: a photo that is segmented into horizons, a field description, or both."""

from collections.abc import Iterable, Sequence

from backend.kinds.base import ExpertReview, Importer, Kind, Learner
from backend.kinds.imports.items import ImportItem
from backend.kinds.imports.source import ImportSource
from backend.kinds.photos import PhotoFormat
from backend.kinds.profile.labels import REGION_NAMES, ProfileLabels
from backend.kinds.profile.outputs import ProfileOutputs
from backend.kinds.vocabulary import Vocabulary
from ml.contract import Encoder, Model
from ml.metadata import ObservationMetadata

PRESETS = {
    # The diagnostic horizons of the Chinese Soil Taxonomy.
    "diagnostic": (
        *("ochric", "anthrostagnic", "mollic or umbric"),
        *("cambic", "argic", "hydragric", "argic and LAC-ferric", "LAC-ferric"),
    ),
    "master": tuple("OAEBCR"),
    # The diagnostic horizons of the fourth edition (2022), and a name for the layers that are none of them.
    "wrb": (
        *("albic", "anthraquic", "argic", "calcic", "cambic", "chernic", "cohesic", "cryic", "duric", "ferralic"),
        *("ferric", "folic", "fragic", "gypsic", "histic", "hortic", "hydragric", "irragric", "limonic", "mollic"),
        *("natric", "nitic", "panpaic", "petrocalcic", "petroduric", "petrogypsic", "petroplinthic", "pisoplinthic"),
        *("plaggic", "plinthic", "pretic", "protovertic", "salic", "sombric", "spodic", "terric", "thionic"),
        *("tsitelic", "umbric", "vertic", "not diagnostic"),
    ),
}


class ProfileFormat(PhotoFormat):
    def is_required(self, metadata: ObservationMetadata) -> bool:
        """A description is complete without a photo."""
        return not (metadata.get("horizons") or metadata.get("soil_class") or metadata.get("is_description"))


class ProfileImporter(Importer):
    def read_items(self, source: ImportSource) -> Iterable[ImportItem]:
        from backend.kinds.profile.importer import read_profile_items  # imports SciPy

        return read_profile_items(source)

    def validate_upload(self, file_name: str) -> None:
        """Accept a bare table of descriptions. `read_profile_items` refuses one that is a manifest of photos."""


class ProfileLearner(Learner):
    recipes = ("quick", "full", "paper")

    def get_encoder_classes(self) -> Sequence[type[Encoder]]:
        from ml.horizons.encoder import ProfileEncoder

        return [ProfileEncoder]

    def get_model_class(self) -> type[Model]:
        from ml.horizons.model import ProfileModel

        return ProfileModel


PROFILE = Kind(
    name="profile",
    map_targets=("horizon",),
    files=ProfileFormat(max_count=1),
    vocabulary=Vocabulary(presets=PRESETS, reserved_codes=REGION_NAMES),
    labels=ProfileLabels(),
    importer=ProfileImporter(),
    outputs=ProfileOutputs(),
    learner=ProfileLearner(),
    review=ExpertReview(),
)
