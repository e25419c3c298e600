"""Connects spectra's database-side behaviour to the shared loop."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Upper

from backend.campaigns.models import Campaign
from backend.kinds.hooks import Hooks
from backend.kinds.imports.items import ImportItem, StoredLabValues
from backend.kinds.spectrum import SPECTRUM
from backend.labels.models import LabBatch, Label, Vote
from backend.learning.models import ModelVersion, SplitAssignment
from backend.observations.models import Observation, Sample, Status, build_sample_link_filter
from backend.observations.sample_recorders import confirm_if_sender_is_trusted
from backend.observations.state import request_backlog_predictions, request_prediction
from backend.spectra import instruments, lab, libraries, sample_positions, scan_context
from ml.contract import Features
from ml.metadata import ObservationMetadata

RANGE_CHECK_OBSERVATION_COUNT = 100


class SpectrumHooks(Hooks):
    def get_file_defaults(self, campaign: Campaign, metadata: ObservationMetadata) -> ObservationMetadata:
        return instruments.get_default_units(campaign, metadata)

    def after_metadata_resolved(
        self, observation: Observation, metadata: ObservationMetadata, *, is_amended: bool
    ) -> None:
        confirm_if_sender_is_trusted(observation)
        sample_positions.sync_with_sample(
            observation, metadata.get("top_cm"), metadata.get("bottom_cm"), is_amended=is_amended
        )

    def after_batch_resolved(self, resolved: Sequence[tuple[Observation, ObservationMetadata]]) -> None:
        sample_positions.sync_batch_with_samples(resolved)

    def after_amendment(self, observation: Observation) -> None:
        request_prediction(observation)
        lab.label_scans([observation])  # at once, so that no scan carries one sample's results under another's code

    def after_exclusion_change(self, observation: Observation) -> None:
        sample_positions.update_sample_positions([observation])
        if observation.instrument and observation.sample and observation.sample.is_standard:
            request_backlog_predictions(observation.campaign.observations.exclude(instrument=""))

    def after_status_change(self, observations: Sequence[Observation]) -> None:
        sample_positions.update_sample_positions(observations)

    def after_sample_change(self, sample: Sample) -> None:
        sample_positions.propagate_to_scans(sample)
        lab.label_scans(list(sample.observations.filter(kind=SPECTRUM.name).order_by("pk")))

    def build_property_filter(self) -> Q:
        return Q(kind=SPECTRUM.name)

    def before_import(
        self, campaign: Campaign, source_name: str, items: Collection[ImportItem], replaced_batch_id: int | None
    ) -> StoredLabValues:
        lab_values = libraries.record_lab_values(campaign, source_name, items, replaced_batch_id)
        libraries.register_instruments(campaign, items)
        return lab_values

    def build_measurement_votes(self, observations: Sequence[Observation]) -> Mapping[int, Vote]:
        return libraries.build_lab_votes(observations)

    def after_import_batch(self, observations: Sequence[Observation]) -> None:
        lab.label_scans(observations)
        if observations:
            samples = Sample.objects.filter(pk__in={scan.sample_id for scan in observations if scan.sample_id})
            keys = set(samples.values_list(Upper("code"), flat=True))
            libraries.add_missing_analyses(observations[0].campaign_id, keys)

    def after_import(self, campaign: Campaign) -> None:
        """The lab values of a scan that was skipped wait for their sample, like any others."""
        libraries.add_missing_analyses(campaign.pk)

    def before_prediction(self, observations: Sequence[Observation]) -> None:
        lab.label_scans([scan for scan in observations if scan.sample_id or scan.label])

    def add_context(self, observations: Sequence[Observation], features: dict[int, Features]) -> dict[int, Features]:
        return scan_context.add_scan_context(observations, features)

    def after_prediction(self, observations: Sequence[Observation], features: Mapping[int, Features]) -> None:
        """A new scan of a standard changes the correction factors of its instrument's other scans."""
        for scan in observations:
            if "is_standard" in features.get(scan.pk, ()) and not scan.is_processed:
                for instrument in scan.campaign.instruments.filter(code__iexact=scan.instrument):
                    request_backlog_predictions(instruments.get_corrected_scans(instrument))

    def build_training_filter(self, default: Q) -> Q:
        """Add the field and dried scans of a sample, which train the transfer between the two without any label."""
        is_pairable = build_sample_link_filter() & ~Q(soil_state="")
        is_usable = (Q(label__isnull=False) | is_pairable) & ~Q(status=Status.REJECTED)
        return Q(label__has_key="label") | is_usable

    def find_related_pairs(
        self, assignments: Sequence[SplitAssignment], groups: Sequence[Sequence[int]], features: Mapping[int, Features]
    ) -> Iterable[tuple[int, int]]:
        from backend.spectra.scan_groups import find_related_scans  # imports SciPy

        return find_related_scans(assignments, groups, features)

    def get_input_ranges(self, campaign: Campaign) -> list[tuple[float, float]]:
        return instruments.get_wavelength_ranges(campaign)

    def extend_digest(
        self, listing: object, input_ranges: Sequence[tuple[float, float]], features: Sequence[Features]
    ) -> object:
        return [listing, sorted(input_ranges), list(map(scan_context.summarise_context, features))]

    def build_imported_label_filter(self, default: Q) -> Q:
        return default | Q(value__has_key="is_library")

    def has_unlabelled_examples(self, observations: QuerySet[Observation]) -> bool:
        """Field and dried scans can train the transfer between the two."""
        return observations.exclude(soil_state="").exists()

    def has_training_trigger(self, campaign: Campaign, labels: QuerySet[Label], since: datetime) -> bool:
        """Look for a lab sheet, a soil override, or an instrument whose range the model may not cover."""
        changed_batches = campaign.lab_batches.filter(changed_at__gt=since)
        latest_ids = campaign.observations.order_by("-id")[:RANGE_CHECK_OBSERVATION_COUNT].values("pk")
        new_observations = campaign.observations.filter(pk__in=latest_ids, received_at__gt=since)
        return (
            changed_batches.exclude(is_library=True, state=LabBatch.State.IN_FORCE).exists()
            or labels.filter(source=Vote.Source.EXPERT, changed_at__gt=since).exists()
            or campaign.instruments.filter(changed_at__gt=since, from_nm__isnull=False).exists()
            or new_observations.filter(prediction__flags__contains="outside_range").exists()
        )

    def after_promotion(self, version: ModelVersion) -> None:
        """No expert reviews an unlabelled scan, so every new model predicts it again."""
        unlabelled_scans = version.campaign.observations.filter(kind=version.kind, label__isnull=True)
        transaction.on_commit(lambda: request_backlog_predictions(unlabelled_scans))
