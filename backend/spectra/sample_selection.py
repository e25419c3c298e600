"""Active learning for lab analysis: selects the samples whose results would improve the model most."""

import numpy as np

from backend.campaigns.models import Campaign
from backend.kinds.spectrum import SPECTRUM
from backend.learning.feature_cache import load_cached_features
from backend.observations.models import Observation, Sample
from backend.spectra.lab import LabState, annotate_lab_state
from ml.contract import Features
from ml.spectra.encoder import ENCODER_CLASSES

RECENT_SCAN_COUNT = 5000
MAX_ACQUISITION_WEIGHT = 1.1  # less the prediction's confidence, so that a confident one keeps a weight of 0.1


def select_samples_for_lab(campaign: Campaign, count: int) -> list[Sample]:
    """Return up to `count` unsent samples by Kennard-Stone, weighted by the uncertainty of their predictions.

    Their spectra differ from each other, and from those of the samples that are already sent or analysed.
    """
    from ml.spectra import selection  # imports SciPy, which the web process seldom needs

    scan_ids = _select_scans(campaign)
    features: dict[int, Features] = {}
    for encoder in ENCODER_CLASSES:  # a scan is cached for the encoder of the model that predicted it
        uncached_ids = [scan_id for scan_id in scan_ids.values() if scan_id not in features]
        features |= load_cached_features(SPECTRUM.name, uncached_ids, encoder.name)
    scanned_samples = annotate_lab_state(campaign.samples.filter(pk__in=scan_ids)).order_by("id")
    samples = [sample for sample in scanned_samples if scan_ids[sample.pk] in features]
    if not samples:
        return []
    spectra = np.stack([features[scan_ids[sample.pk]]["reflectance"] for sample in samples])
    comparable_indices, points = selection.embed_spectra(spectra)
    samples = [samples[index] for index in comparable_indices]
    is_unsent = np.array([sample.lab_state == LabState.KEPT for sample in samples])
    candidates = [sample for sample in samples if sample.lab_state == LabState.KEPT]
    weights = MAX_ACQUISITION_WEIGHT - _load_confidences([scan_ids[sample.pk] for sample in candidates])
    selected_indices = selection.select_kennard_stone(points[is_unsent], count, points[~is_unsent], weights)
    return [candidates[index] for index in selected_indices]


def _select_scans(campaign: Campaign) -> dict[int, int]:
    """Return the ID of one recent scan of each sample, by sample ID.

    Moisture would make field scans look the most unusual, so samples are compared in one soil state where possible.
    """
    scans = campaign.observations.filter_accepted().filter(kind=SPECTRUM.name, sample__is_standard=False)
    scans = scans.exclude(label__has_key="is_library", label__isnull=False)
    rows = scans.order_by("-id").values_list("soil_state", "pk", "sample")
    return {sample_id: scan_id for _, scan_id, sample_id in sorted(rows[:RECENT_SCAN_COUNT])}  # the last one wins


def _load_confidences(scan_ids: list[int]) -> np.ndarray:
    """Return the confidence of each scan's prediction, or 0. Reading it decompresses the prediction's curves."""
    confidences = dict(Observation.objects.filter(pk__in=scan_ids).values_list("pk", "prediction__confidence"))
    return np.array([confidences.get(scan_id) or 0 for scan_id in scan_ids])
