"""Identifies the standard property that the words of a heading name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from backend.kinds.spectrum.catalogue import (
    ANALYTES,
    ANALYTES_BY_CODE,
    EXCHANGEABLE,
    MG_PER_CMOL,
    STANDARD_PROPERTIES,
    TOTAL,
    Analyte,
    Fraction,
    get_property,
)
from backend.kinds.vocabulary import Property
from ml.io.text import normalise_heading

CHARGE_UNITS = ("cmol/kg", "mmol/kg")

_ANALYTES_BY_SPELLING = {spelling: analyte for analyte in ANALYTES for spelling in analyte.spellings.split()}
_VAGUE_FRACTIONS = ("available", "extractable")  # a method makes them precise
_OXIDES = {"p": "p2o5", "k": "k2o"}
_STOP_WORDS = "content|conc|concentration|fraction|assumed|soil|w|in|as|by|of|method|equivalent|dry|vol|volume|v_v"
_REPLICATE = r"(rep|replicate|repeat|dup|duplicate|run)_?\d*"
# Procedures that estimate one quantity, so that their results stay one property.
_PROCEDURES = (
    r"walkley(_and)?_black|wb|heanes|tyurin|(dry_)?combustion|dumas|leco|loi|loss_on_ignition|kjeldahl|pipette|"
    r"hydrometer|bouyoucos|laser(_diffraction)?|core|clod|icp(_?(oes|aes|ms))?|aas|xrf|1_\d+(_5)?|ph_?\d(_\d)?|"
    rf"{EXCHANGEABLE.pattern}|{_REPLICATE}"
)
_PH_MEDIUM_PATTERNS = {
    "ph_cacl2": "ca.?cl|calcium.chloride|(?<![a-z])ph.?ca(?![a-z])",
    "ph_kcl": "k.?cl",
    "ph": "h.?2.?[o0](?!2)|water|(?<![a-z])phw",
}


@dataclass(frozen=True)
class Identity:
    property: Property
    procedure: str = ""  # the words of the name that denote one


def identify_property(name: str, remark: str, unit: str) -> Identity | None:
    """Return the property that `name` denotes, or None if any of its words is unknown.

    `remark` is the text in brackets and the method. It may name a fraction, and its other words are ignored.
    """
    name = normalise_heading(name)
    remark = normalise_heading(remark)
    for analyte in _list_candidates(name):
        fractions, words = _extract_fractions(name, analyte)
        procedures = [match[0] for match in _compile_words(_PROCEDURES).finditer(words)]
        if not _is_spelling(_remove_words(f"{_PROCEDURES}|{_STOP_WORDS}|{TOTAL.pattern}", words), analyte):
            continue
        if all(fraction.code in _VAGUE_FRACTIONS for fraction in fractions):
            fractions += _extract_fractions(remark, analyte)[0]
        fraction = min(fractions, key=analyte.fractions.index, default=None)
        soil_property = _select_property(analyte, fraction, remark, unit)
        return Identity(soil_property, " ".join(map(_format_procedure, procedures)))
    return None


def find_ph_property(text: str) -> Property | None:
    """Return the pH property whose medium `text` names."""
    codes = (code for code, pattern in _PH_MEDIUM_PATTERNS.items() if re.search(f"(?i){pattern}", text))
    return next((STANDARD_PROPERTIES[code] for code in codes), None)


@lru_cache(maxsize=4096)
def get_method_key(method: str) -> str:
    """Return a key that is equal for all spellings of `method`, and for its numbered replicates."""
    return _remove_words(f"{_REPLICATE}|and|method", normalise_heading(method))


def remove_stop_words(name: str) -> str:
    """Return `name` in snake case, without the words that do not distinguish properties."""
    return _remove_words("content|fraction|assumed|soil|w|in", normalise_heading(name))


def _format_procedure(words: str) -> str:
    is_ratio = words.startswith("1_")
    return words.replace("_", ":", 1).replace("_", ".") if is_ratio else words.replace("_", " ")


def _list_candidates(name: str) -> Iterable[Analyte]:
    """Return the analytes that `name` mentions."""
    padded_name = f"_{name}_"
    return dict.fromkeys(analyte for word, analyte in _ANALYTES_BY_SPELLING.items() if f"_{word}_" in padded_name)


def _extract_fractions(words: str, analyte: Analyte) -> tuple[list[Fraction], str]:
    """Return the fractions of `analyte` that `words` name, and the other words."""
    fractions = []
    for fraction in analyte.fractions:
        if _compile_words(fraction.pattern).search(words):
            fractions.append(fraction)
            words = _remove_words(fraction.pattern, words)
    return fractions, words


def _is_spelling(words: str, analyte: Analyte) -> bool:
    """Return whether `words` are one spelling of `analyte` or several, as in "Phosphorus P"."""
    spellings = "|".join(sorted(analyte.spellings.split(), key=len, reverse=True))
    return bool(words) and not _remove_words(spellings, words)


def _select_property(analyte: Analyte, fraction: Fraction | None, remark: str, unit: str) -> Property:
    """Return the property, allowing for a basis in `remark`, such as "as P2O5", and for a unit of charge."""
    code = analyte.property.code
    remark_words = remark.split("_")
    if code in ("nitrate", "ammonium") and {"n", "nitrogen"}.intersection(remark_words):
        return STANDARD_PROPERTIES[f"{code}_n"]
    if _OXIDES.get(code) in remark_words:
        return get_property(ANALYTES_BY_CODE[_OXIDES[code]], fraction)
    if code in MG_PER_CMOL and unit in CHARGE_UNITS and (fraction is None or fraction.code in _VAGUE_FRACTIONS):
        return get_property(analyte, EXCHANGEABLE)
    return get_property(analyte, fraction)


@cache
def _compile_words(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` so that it matches only whole words of a text in snake case."""
    return re.compile(f"(?<![^_])(?:{pattern})(?![^_])")


def _remove_words(pattern: str, words: str) -> str:
    return normalise_heading(_compile_words(pattern).sub("", words))
