"""Instruments: their default units, wavelength ranges and correction factors."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Q, QuerySet

from backend.campaigns.models import Campaign
from backend.campaigns.permissions import ALLOWED_ROLES, Action
from backend.kinds.spectrum import SPECTRUM
from backend.learning.feature_cache import load_features
from backend.observations.metadata import normalise_code
from backend.observations.models import Instrument, Observation
from backend.observations.state import request_backlog_predictions
from ml.contract import UnreadableFileError
from ml.metadata import ObservationMetadata
from ml.spectra.preprocessing import standards

MAX_RANGE_COUNT = 3
RECENT_SCAN_COUNT = 2000


@dataclass(frozen=True)
class Correction:
    """The factors, one for each band, that map an instrument's scans of `day` to the reference instruments'."""

    day: date
    standards: list[str]  # sample codes
    factors: np.ndarray


@transaction.atomic
def record_instrument(campaign: Campaign, code: str, details: Mapping[str, object]) -> Instrument:
    """Create or update an instrument with the fields in `details`, and queue its scans for inference again."""
    code = normalise_code(code)
    instrument = campaign.instruments.filter(code__iexact=code).first() or Instrument(campaign=campaign, code=code)
    for name, value in details.items():
        setattr(instrument, name, value)
    instrument.full_clean()
    instrument.save()
    request_backlog_predictions(get_corrected_scans(instrument))
    return instrument


def get_default_units(campaign: Campaign, metadata: ObservationMetadata) -> ObservationMetadata:
    """Return the units for a file that specifies none: those in `metadata`, or else those of its instrument."""
    code = normalise_code(metadata.get("instrument"))
    instruments = campaign.instruments.all() if code else []  # an import prefetches them
    instrument = next((row for row in instruments if row.code.upper() == code.upper()), None) or Instrument()
    return {
        "axis_unit": metadata.get("axis_unit") or instrument.axis_unit,
        "quantity": metadata.get("quantity") or instrument.quantity,
    }


def get_wavelength_ranges(campaign: Campaign) -> list[tuple[float, float]]:
    """Return the ranges in nm of registered instruments, then those of recent scans, each by descending frequency."""
    registered_ranges = campaign.instruments.exclude(from_nm=None).order_by("id").values_list("from_nm", "to_nm")
    scans = campaign.observations.filter_included().filter_submitted().filter(kind=SPECTRUM.name)
    recent_scans = scans.exclude_rejected().order_by("-id")[:RECENT_SCAN_COUNT]
    scanned_ranges = recent_scans.values_list("prediction__stages__scan__range_nm", flat=True)
    ranges = [*_sort_by_frequency(registered_ranges), *_sort_by_frequency(scanned_ranges)]
    return list(dict.fromkeys(ranges))[:MAX_RANGE_COUNT]


def _sort_by_frequency(ranges: Iterable[Any]) -> list[tuple[float, float]]:
    counts = Counter(tuple(bounds) for bounds in ranges if bounds)
    return [bounds for bounds, _ in counts.most_common()]


def compute_corrections(instrument: Instrument, encoder_name: str = "") -> list[Correction]:
    """Return a correction for each day on which `instrument` scanned a standard that has a benchmark, oldest first."""
    benchmark_spectra = defaultdict(list)
    for reference in instrument.campaign.instruments.filter(is_reference=True):
        for scan, spectrum in _load_standard_scans(reference, encoder_name):
            benchmark_spectra[scan.sample].append(spectrum)
    codes_by_day = defaultdict(set)
    factors_by_day = defaultdict(list)
    for scan, spectrum in _load_standard_scans(instrument, encoder_name):
        if scan.sample not in benchmark_spectra:
            continue
        benchmark = spectrum if instrument.is_reference else standards.average_spectra(benchmark_spectra[scan.sample])
        factors = standards.compute_correction_factors(benchmark, spectrum)
        if factors is not None:
            codes_by_day[get_scan_date(scan)].add(str(scan.sample))
            factors_by_day[get_scan_date(scan)].append(factors)
    return [
        Correction(day, sorted(codes_by_day[day]), standards.average_spectra(factors_by_day[day]))
        for day in sorted(factors_by_day)
    ]


def get_corrected_scans(instrument: Instrument) -> QuerySet[Observation]:
    """Return the scans whose correction depends on `instrument`: all instruments' scans, if it is a reference."""
    scans = instrument.campaign.observations.exclude(instrument="").exclude(sample__is_standard=True)
    return scans if instrument.is_reference else scans.filter(instrument__iexact=instrument.code)


def get_scan_date(scan: Observation) -> date:
    return (scan.local_time or scan.received_at).date()


def _load_standard_scans(instrument: Instrument, encoder_name: str) -> list[tuple[Observation, np.ndarray]]:
    """Return the instrument's readable scans of standards, each with its reflectance.

    These change other senders' predictions, so only imports and the scans of curators and of the holder count.
    """
    curators = instrument.campaign.members.filter(role__in=ALLOWED_ROLES[Action.CURATE]).values("user")
    scans = list(
        Observation.objects.filter_usable()
        .filter(
            Q(sender=None) | Q(sender__in=curators) | Q(sender__is_superuser=True) | Q(sender=instrument.holder_id),
            sample__in=instrument.campaign.samples.filter(is_standard=True),
            instrument__iexact=instrument.code,
            kind=SPECTRUM.name,
            missing_files=[],
        )
        .select_related("sample")
        .defer("prediction")
    )
    features_by_id = load_features(SPECTRUM.name, scans, encoder_name)
    readable_scans = []
    for scan in scans:
        features = features_by_id[scan.pk]
        if not isinstance(features, UnreadableFileError):
            readable_scans.append((scan, features["reflectance"]))
    return readable_scans
