"""A scan's model inputs that come from the database: its instrument's correction, its sample and its soil label."""

from collections.abc import Mapping, Sequence

import numpy as np

from backend.kinds.spectrum.labels import SOIL
from backend.labels.models import Vote
from backend.observations.models import Instrument, Observation, Sample, SoilState
from backend.spectra.instruments import Correction, compute_corrections, get_scan_date
from ml.contract import Features
from ml.spectra.encoder import get_encoder_name


def add_scan_context(scans: Sequence[Observation], features: Mapping[int, Features]) -> dict[int, Features]:
    """Return `features`, by the ID of one campaign's `scans`, with the context features that the model takes."""
    scans = [scan for scan in scans if scan.pk in features]
    if not scans:
        return dict(features)
    campaign_id = scans[0].campaign_id
    encoder_name = get_encoder_name(features[scans[0].pk])  # the standards must be encoded as the scans are
    instrument_codes = {scan.instrument for scan in scans}
    corrections = {code: _load_corrections(campaign_id, code, encoder_name) for code in instrument_codes}
    standard_ids = set()
    linked_scan_ids = set()
    if any(scan.sample_id for scan in scans):
        standard_ids = set(Sample.objects.filter(campaign=campaign_id, is_standard=True).values_list("pk", flat=True))
        linked_scans = Observation.objects.filter(pk__in=[scan.pk for scan in scans]).filter_linked_to_sample()
        linked_scan_ids = set(linked_scans.values_list("pk", flat=True))
    extended_features = {}
    for scan in scans:
        context = _build_context(scan, corrections[scan.instrument], is_standard=scan.sample_id in standard_ids)
        if scan.pk in linked_scan_ids:
            context["sample"] = np.array([scan.sample_id])
        extended_features[scan.pk] = features[scan.pk] | context
    return extended_features


def summarise_context(features: Features) -> list[str]:
    """Return a summary of a scan's context for a dataset's digest. Stored digests depend on its format."""
    return [f"{name} {features[name].sum():.6g}" for name in ("factors", "is_field", "sample") if name in features]


def _load_corrections(campaign_id: int, instrument_code: str, encoder_name: str) -> list[Correction]:
    if not instrument_code:
        return []
    instrument = Instrument.objects.filter(campaign=campaign_id, code__iexact=instrument_code).first()
    return compute_corrections(instrument, encoder_name) if instrument else []


def _build_context(scan: Observation, corrections: Sequence[Correction], *, is_standard: bool) -> Features:
    label = scan.label or {}
    scalars: dict[str, object] = {"is_standard": True} if is_standard else {}
    if scan.soil_state:
        scalars["is_field"] = scan.soil_state == SoilState.FIELD
    if label.get("source") == Vote.Source.EXPERT:
        scalars["curator_says_soil"] = label["label"] == SOIL
    elif not scan.sender_id and (label or scan.soil_state):
        scalars["is_soil"] = label.get("label", SOIL) == SOIL
    context = {name: np.array([value]) for name, value in scalars.items()}
    if corrections and not is_standard:
        earlier_corrections = [correction for correction in corrections if correction.day <= get_scan_date(scan)]
        correction = earlier_corrections[-1] if earlier_corrections else corrections[0]
        context["factors"] = correction.factors
        context["standardised_on"] = np.array([correction.day], "datetime64[D]")
    return context
