"""Sites: points whose soil a person has classified. They are imported, and have no files or model."""

from collections.abc import Iterable

from backend.kinds.base import Importer, Kind
from backend.kinds.imports.items import ImportItem, ImportOptions
from backend.kinds.imports.matching import ImportMatches, ImportRecord
from backend.kinds.imports.source import ImportSource
from backend.kinds.labels import ClassLabels
from backend.kinds.profile import PROFILE
from backend.kinds.vocabulary import Vocabulary
from ml.types.labels import LeafLabel
from ml.types.predictions import LeafPrediction


class SiteVocabulary(Vocabulary):
    def parse_term(self, name: str) -> dict[str, str]:
        """Keep the table's spelling of a soil's name."""
        return {"name": name}


class SiteLabels(ClassLabels):
    def get_status(self, label: LeafLabel | None, prediction: LeafPrediction | None) -> str:
        """An unlabelled site awaits nothing."""
        return "answered"


class SiteImporter(Importer):
    def select_kind(self, source: ImportSource) -> str:
        """A table with several layers for each site holds profiles."""
        from backend.kinds.profile.description_files import lists_layers  # imports GDAL

        return PROFILE.name if lists_layers(source) else ""

    def read_items(self, source: ImportSource) -> Iterable[ImportItem]:
        from backend.kinds.site.importer import read_site_items  # imports GDAL

        return read_site_items(source)

    def match_items(
        self, items: Iterable[ImportRecord], stored: Iterable[ImportRecord], options: ImportOptions
    ) -> ImportMatches:
        from backend.kinds.site.matching import match_sites

        return match_sites(items, stored, options)

    def validate_upload(self, file_name: str) -> None:
        """Accept a bare table, which names no other files."""


SITE = Kind(
    name="site",
    map_targets=("soil", "soil_class", "soil_group", "soil_type", "site"),
    vocabulary=SiteVocabulary(),
    labels=SiteLabels(),
    importer=SiteImporter(),
)
