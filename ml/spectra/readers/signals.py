"""Telling a file's white reference, target, dark current and statistics from its replicate scans, by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ml.spectra.readers.units import Units

_REFERENCE_WORDS = {"ref", "reference", "white", "whiteref", "wr", "spectralon", "panel", "background", "blank"}
_TARGET_WORDS = {"target", "tgt", "sample", "soil"}
_DARK_WORDS = {"dark", "black", "current"}
_MEAN_WORDS = {"mean", "average", "avg", "median"}
_DEVIATION_WORDS = {
    *("sd", "std", "stdev", "stddev", "dev", "deviation", "variance", "sigma"),
    *("stderr", "sem", "error", "uncertainty"),
}
_SUMMARY_WORDS = {"se", "cv", "var", "ci", "err", "min", "max", "minimum", "maximum", "lower", "upper", "n", "count"}
_RAW_UNIT_WORDS = {"dn", "norm", "raw", "counts", "rad", "radiance", "irr", "irrad", "intensity", "signal", "energy"}
_FILLER_WORDS = _RAW_UNIT_WORDS | {"spectrum", "scan", "value"}


class _Signal(Enum):
    SCAN = auto()
    RATIO = auto()  # a scan whose name says that it is reflectance or absorbance
    TARGET = auto()
    REFERENCE = auto()
    DARK = auto()
    MEAN = auto()
    STATISTIC = auto()


@dataclass(frozen=True)
class ExtractedScans:
    indices: list[int]  # of the signals that are scans
    values: np.ndarray  # (scans, points)
    is_divided: bool  # by a white reference, which makes the values fractions


def extract_scans(names: Sequence[str], values: np.ndarray) -> ExtractedScans:
    """Return the scans among named signals, whose `values` have the shape `(signals, points)`.

    Targets are divided by the white reference, unless the file also holds their ratio.
    """
    signals = _classify_signals(names)

    def select(*kinds: _Signal) -> list[int]:
        return [index for index, signal in enumerate(signals) if signal in kinds]

    references = select(_Signal.REFERENCE)
    indices = select(_Signal.SCAN, _Signal.RATIO, _Signal.TARGET)
    indices = indices or select(_Signal.MEAN)
    if not indices:
        return ExtractedScans(list(range(len(names))), values, is_divided=False)
    if references and select(_Signal.RATIO):
        indices = select(_Signal.RATIO)
    elif references:
        dark = values[select(_Signal.DARK)].mean(axis=0) if select(_Signal.DARK) else 0
        white = values[references] if len(references) == len(indices) else values[references].mean(axis=0)
        return ExtractedScans(indices, divide_by_reference(values[indices] - dark, white - dark), is_divided=True)
    return ExtractedScans(indices, values[indices], is_divided=False)


def has_white_reference(names: Sequence[str]) -> bool:
    return _Signal.REFERENCE in _classify_signals(names)


def mask_named_signals(names: Sequence[str]) -> list[bool]:
    """Return which of `names` say that they are a target, a white reference or a dark current."""
    return [signal in (_Signal.TARGET, _Signal.REFERENCE, _Signal.DARK) for signal in _classify_signals(names)]


def divide_by_reference(counts: np.ndarray, reference_counts: np.ndarray) -> np.ndarray:
    return counts / np.where(reference_counts > 0, reference_counts, np.nan)


def _classify_signals(names: Sequence[str]) -> list[_Signal]:
    word_lists = [re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) for name in names]
    has_mean = any(not _MEAN_WORDS.isdisjoint(words) for words in word_lists)
    has_target = any(not _TARGET_WORDS.isdisjoint(words) for words in word_lists)
    return [
        _classify_signal(name, words, has_mean=has_mean, has_target=has_target)
        for name, words in zip(names, word_lists, strict=True)
    ]


def _classify_signal(name: str, words: list[str], *, has_mean: bool, has_target: bool) -> _Signal:
    statistic_words = _DEVIATION_WORDS | _SUMMARY_WORDS if has_mean else _DEVIATION_WORDS
    is_numbered = bool(re.search(r"\d$", name))  # "SD-01" is a sample's code
    if not statistic_words.isdisjoint(words) and not is_numbered:
        return _Signal.STATISTIC
    names_raw_unit = not _RAW_UNIT_WORDS.isdisjoint(words)
    meaningful_words = set(words) - _FILLER_WORDS
    if {"white", "reference", "spectralon"} & meaningful_words:
        meaningful_words -= {"reflectance"}
    if meaningful_words == {"ref"} and not has_target and not names_raw_unit:  # short for reflectance
        return _Signal.SCAN
    if "dark" in meaningful_words and meaningful_words <= _DARK_WORDS | _REFERENCE_WORDS:
        return _Signal.DARK
    for signal, vocabulary in (
        (_Signal.REFERENCE, _REFERENCE_WORDS),
        (_Signal.TARGET, _TARGET_WORDS),
        (_Signal.MEAN, _MEAN_WORDS),
    ):
        if meaningful_words and meaningful_words <= vocabulary:
            return signal
    if names_raw_unit and not _REFERENCE_WORDS.isdisjoint(words[:2]):  # with a unit, as in "Ref. radiance (W/m2)"
        return _Signal.REFERENCE
    is_ratio = "ratio" in words or Units.from_text(name).quantity not in ("", "other")
    return _Signal.RATIO if is_ratio else _Signal.SCAN
