"""Synthetic spectra for the demo and for tests. They resemble real soils only in outline."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ml.spectra.preprocessing.augmentation import add_moisture

HANDHELD_NM = np.arange(1350, 2551, 5.0)


@dataclass(frozen=True)
class SyntheticSoil:
    seed: int
    properties: dict[str, float]

    @classmethod
    def from_seed(cls, seed: int) -> Self:
        rng = np.random.default_rng(seed)
        clay, silt, sand = (100 * rng.dirichlet([3, 4, 4])).round(1).tolist()
        soc = round(rng.lognormal(0.3, 0.5), 2)
        ph = round(rng.uniform(4.5, 8.3), 1)
        return cls(seed, {"clay": clay, "silt": silt, "sand": sand, "soc": soc, "ph": ph})

    def scan_dried(self, wavelengths_nm: np.ndarray = HANDHELD_NM, replicate: int = 0) -> np.ndarray:
        """Return the reflectance of the dried soil. `replicate` seeds the sensor noise."""

        def make_band(centre_nm: float, width_nm: float) -> np.ndarray:
            return _make_gaussian_band(wavelengths_nm, centre_nm, width_nm)

        property_errors = np.random.default_rng([self.seed, 1]).normal(1, 0.07, 5)
        clay, _, sand, soc, ph = np.array(list(self.properties.values())) * property_errors
        absorbance = 0.45 - 0.002 * sand + 0.05 * soc * (1500 / wavelengths_nm)
        absorbance += 0.8 * np.exp(-(wavelengths_nm - 350) / 200)
        absorbance += clay / 1000 * (make_band(1415, 25) + 2 * make_band(1920, 45) + make_band(2205, 20))
        absorbance += 0.03 * make_band(1930, 50) + 0.004 * ph * make_band(2340, 20) + 0.002 * soc * make_band(2060, 40)
        noise = np.random.default_rng([self.seed, 2, replicate]).normal(0, 0.0005, len(wavelengths_nm))
        return 10**-absorbance + noise

    def scan_moist(self, wavelengths_nm: np.ndarray = HANDHELD_NM) -> np.ndarray:
        """Return the reflectance of the soil in the field."""
        dried = self.scan_dried(wavelengths_nm, replicate=1)
        return add_moisture(dried[None], wavelengths_nm, np.random.default_rng([self.seed, 3]))[0]


def scan_litter(seed: int, wavelengths_nm: np.ndarray = HANDHELD_NM) -> np.ndarray:
    """Return the reflectance of dry plant matter, with the absorption bands of cellulose."""
    level, depth = np.random.default_rng(seed).uniform([0.2, 0.08], [0.5, 0.2])
    absorption = (
        _make_gaussian_band(wavelengths_nm, 1480, 70)
        + _make_gaussian_band(wavelengths_nm, 1930, 40)
        + 1.5 * _make_gaussian_band(wavelengths_nm, 2100, 60)
    )
    return 10 ** -(level + depth * absorption)


def write_library(path: Path, soil_count: int, field_scan_count: int = 0) -> None:
    """Write a CSV of dried scans with lab values. The first `field_scan_count` soils also get a field scan."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["sample_id", "state", "clay_pct", "silt_pct", "sand_pct", "soc_pct", "ph_h2o", *HANDHELD_NM])
        for seed in range(soil_count):
            soil = SyntheticSoil.from_seed(seed)
            scans_by_state = {"dried": soil.scan_dried()}
            if seed < field_scan_count:
                scans_by_state["field"] = soil.scan_moist()
            for state, scan in scans_by_state.items():
                writer.writerow([f"synthetic-{seed}", state, *soil.properties.values(), *scan.round(5)])


def write_scan(path: Path, reflectance: np.ndarray) -> None:
    """Write a two-column CSV of `reflectance` at HANDHELD_NM."""
    np.savetxt(path, np.column_stack([HANDHELD_NM, reflectance]), "%g", ",", header="nm,reflectance", comments="")


def _make_gaussian_band(wavelengths_nm: np.ndarray, centre_nm: float, width_nm: float) -> np.ndarray:
    return np.exp(-0.5 * ((wavelengths_nm - centre_nm) / width_nm) ** 2)
