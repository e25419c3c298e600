"""Scans as a wide CSV table: an identifier, then only bands with numeric headings, as OSSL and prospectr expect."""

from collections.abc import Iterator, Mapping
from itertools import batched

import numpy as np
import orjson
from django.db.models import Case, Q, TextField, When
from django.db.models.functions import Cast

from backend.campaigns.models import Member
from backend.kinds.spectrum import SPECTRUM
from backend.kinds.spectrum.property_values import MID_INFRARED_THRESHOLD_NM
from backend.learning.feature_cache import drop_errors, load_features
from backend.maps.exports import encode_csv_rows
from backend.maps.filters import filter_observations
from backend.observations.models import Observation, Status, build_sample_link_filter
from backend.observations.visibility import restrict_to_visible_details
from ml.spectra.grid import BANDS_NM

BATCH_SIZE = 200
DECIMALS = 5
IS_NEAR_INFRARED = BANDS_NM < 2600  # the bands that are 2 nm apart
WAVENUMBERS = np.arange(400, 8001, 4)  # in cm⁻¹
MIN_REFLECTANCE = 1e-4  # an absorbance of 4

_ASCENDING_BAND_WAVENUMBERS = (1e7 / BANDS_NM[::-1]).round(6)


class SpectrumTable:
    """One spectral region's scans: reflectance by wavelength in nm, or absorbance by wavenumber in cm⁻¹."""

    def __init__(self, member: Member, query: Mapping[str, str], *, is_mid_infrared: bool) -> None:
        self.member = member
        self.is_mid_infrared = is_mid_infrared
        self.row_count = 0
        self.other_region_count = 0
        statuses = [Status.QUEUED, Status.ANSWERED, Status.AWAITING_EXPERT]
        self._scans = filter_observations(member, query).filter(kind=SPECTRUM.name, status__in=statuses)

    def stream_csv(self) -> Iterator[bytes]:
        """Read the scans twice, first to find their bands. An empty chunk returns control to the caller."""
        headings = WAVENUMBERS if self.is_mid_infrared else BANDS_NM[IS_NEAR_INFRARED].astype(int)
        has_band = np.zeros(len(headings), bool)
        scan_ids: list[int] = []
        for batch_ids in batched(self._scans.order_by("pk").values_list("pk", flat=True), BATCH_SIZE, strict=False):
            spectra = self._load_spectra(batch_ids)
            self.other_region_count += len(batch_ids) - len(spectra)
            scan_ids += spectra
            for spectrum in spectra.values():
                has_band |= np.isfinite(spectrum)
            yield b""

        yield encode_csv_rows([["sample", *headings[has_band].tolist()]])
        for batch_ids in batched(scan_ids, BATCH_SIZE, strict=False):
            names = self._load_names(batch_ids)
            spectra = self._load_spectra(tuple(names))
            self.row_count += len(spectra)
            yield b"".join(_encode_row(names[pk], spectra[pk][has_band]) for pk in sorted(spectra))

    def _load_spectra(self, scan_ids: tuple[int, ...]) -> dict[int, np.ndarray]:
        """Return those of the scans that are in the table's region, over all of its headings."""
        scans = list(Observation.objects.filter(pk__in=scan_ids).only("pk"))
        spectra = {}
        for pk, features in sorted(drop_errors(load_features(SPECTRUM.name, scans)).items()):
            reflectance = features["reflectance"].astype(float)
            is_mid_infrared = np.isfinite(reflectance[BANDS_NM > MID_INFRARED_THRESHOLD_NM]).any()
            if is_mid_infrared == self.is_mid_infrared:
                spectra[pk] = _convert_to_absorbance(reflectance) if is_mid_infrared else reflectance[IS_NEAR_INFRARED]
        return spectra

    def _load_names(self, scan_ids: tuple[int, ...]) -> dict[int, str]:
        """Return the sample's code where the member may read it and the scan counts as the sample's, or else the id."""
        scans = Observation.objects.filter(pk__in=scan_ids)
        is_own = Q(sender=self.member.user_id, sample__isnull=False)
        coded_scans = restrict_to_visible_details(self.member, scans).filter(is_own | build_sample_link_filter())
        name = Case(
            When(pk__in=coded_scans, then="sample__code"), default=Cast("uuid", TextField()), output_field=TextField()
        )
        return dict(scans.values_list("pk", name))


def _convert_to_absorbance(reflectance: np.ndarray) -> np.ndarray:
    """Return log10(1 / reflectance) at WAVENUMBERS. NaN stays NaN."""
    absorbance = -np.log10(np.maximum(reflectance, MIN_REFLECTANCE))
    return np.interp(WAVENUMBERS, _ASCENDING_BAND_WAVENUMBERS, absorbance[::-1])


def _encode_row(name: str, values: np.ndarray) -> bytes:
    """A JSON array's content is a CSV row, and orjson writes it ten times as fast as the csv module."""
    cells = orjson.dumps(values.round(DECIMALS), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b"null", b"")
    return encode_csv_rows([[name]]).removesuffix(b"\r\n") + b"," + cells + b"\r\n"
