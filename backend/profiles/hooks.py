"""Connects profiles' descriptions to the shared loop."""

from collections.abc import Collection, Sequence

from django.contrib.gis.geos import Point

from backend.campaigns.models import Campaign
from backend.kinds.hooks import Hooks
from backend.kinds.imports.items import ImportItem, Measurement, StoredLabValues
from backend.kinds.profile.descriptions import get_horizons
from backend.observations.metadata import get_position, normalise_code
from backend.observations.models import Observation
from backend.profiles.field_labels import label_new_descriptions, update_description_vote
from backend.profiles.site_links import link_sites, locate_places
from backend.spectra.libraries import record_imported_values
from ml.metadata import ObservationMetadata


class ProfileHooks(Hooks):
    def after_metadata_resolved(
        self, observation: Observation, metadata: ObservationMetadata, *, is_amended: bool
    ) -> None:
        observation.soil_class = " ".join((metadata.get("soil_class") or "").split())
        observation.described_horizons = get_horizons(metadata)

    def after_amendment(self, observation: Observation) -> None:
        update_description_vote(observation)

    def after_status_change(self, observations: Sequence[Observation]) -> None:
        label_new_descriptions(observations)

    def before_import(
        self, campaign: Campaign, source_name: str, items: Collection[ImportItem], replaced_batch_id: int | None
    ) -> StoredLabValues:
        """Store the described profiles' places, and their layers' lab values as samples."""
        positions: dict[str, Point | None] = {}
        measurements: list[Measurement] = []
        for item in items:
            if item.metadata.get("is_description"):
                positions.setdefault(normalise_code(item.metadata.get("place")), get_position(item.metadata))
                measurements += item.measurements
        locate_places(campaign, positions)
        return record_imported_values(campaign, source_name, measurements, replaced_batch_id, is_library=False)


class SiteHooks(Hooks):
    def after_import_batch(self, observations: Sequence[Observation]) -> None:
        if observations:
            link_sites(observations[0].campaign, observations)
