"""Parses the soil property, unit, method and depth in the column headings of labs and libraries."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from unicodedata import normalize

from backend.kinds.spectrum.analytes import find_ph_property, identify_property, remove_stop_words
from backend.kinds.spectrum.catalogue import ANALYTES_BY_CODE, STANDARD_PROPERTIES, UNSTATED_MEDIUM
from backend.kinds.spectrum.ossl_lucas import get_ossl_fraction, split_ossl_heading
from backend.kinds.spectrum.size_ranges import SizeRange, extract_size_range
from backend.kinds.spectrum.units import accepts_unit
from backend.kinds.vocabulary import Property
from ml.io.cells.units import extract_unit
from ml.io.text import normalise_heading
from ml.spectra.limits import TEXTURE_PROPERTIES

MAX_HEADING_LENGTH = 200
MAX_METHOD_LENGTH = 200

_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")
_DEPTH = re.compile(r"(?i)(?<![\d.])(\d{1,3}(?:\.\d)?) ?(?:[-\N{EN DASH}_]|to) ?(\d{1,3}(?:\.\d)?)[ _]?cm(?![a-z])")
_ION_CHARGE = re.compile(r"(?<=[A-Za-z])[23]\+")
_NOT_MEASURED = re.compile(
    r"(^|_)(predicted|pred|prediction|estimated|sd|se|std|stdev|cv|rsd|error|uncertainty|lod|loq|lor|mdl|flag)(_|$)"
)
# What a unit says about the analyte, as in "mg N/kg" and "wt%".
_BASIS_IN_UNIT = re.compile(r"(?i)(?<=g)[ _]?(n|p2o5|k2o)(?= ?/| kg)|(?<![a-z])(wt|w/w|g/kg)(?![a-z])")
_FIXED_UNIT_CODES = (*TEXTURE_PROPERTIES, "cec")  # another kind of unit is a mistake, and not another property


@dataclass(frozen=True)
class Heading:
    property: Property
    unit: str  # as reported, so it may be empty
    method: str
    depth_cm: tuple[float, float] | None = None


@dataclass(frozen=True)
class _Parts:
    name: str  # the text outside brackets
    remark: str  # the text inside brackets, and the method from another cell
    basis: str  # words that the unit or the method's code implies
    unit: str
    size_range: SizeRange | None
    depth_cm: tuple[float, float] | None


def parse_heading(text: str, properties: Mapping[str, Property], method: str = "", unit: str = "") -> Heading | None:
    """Parse a heading that names one of the campaign's `properties`, a standard property, or anything with a unit.

    `method` and `unit` come from other cells. Return None for any other heading.
    """
    text = text[:MAX_HEADING_LENGTH]
    parts = _split_heading(text, method[:MAX_METHOD_LENGTH], unit)
    code = re.sub("^p_h(?=_|$)", "ph", remove_stop_words(parts.name))
    if not any(map(str.isalpha, code)) or _NOT_MEASURED.search(normalise_heading(text)):
        return None
    if re.match(r"ph($|_|w$|ca|h2|kcl)", code) and code not in properties.keys() - {"ph"}:
        if ph_property := find_ph_property(f"{parts.name} {parts.remark}"):
            return Heading(ph_property, "", parts.remark, parts.depth_cm)
        if code == "ph":
            return Heading(STANDARD_PROPERTIES["ph"], "", UNSTATED_MEDIUM, parts.depth_cm)
    soil_property, procedure = _find_property(parts, code, properties)
    if soil_property is None or (
        is_unspecific(soil_property) and not parts.unit and soil_property.code not in properties
    ):
        return None
    size_text = parts.size_range.text if parts.size_range else ""
    method = ", ".join(filter(None, (procedure, size_text, parts.remark)))
    return Heading(soil_property, parts.unit, method[:MAX_METHOD_LENGTH], parts.depth_cm)


def find_depth(text: str) -> tuple[float, float] | None:
    """Return the top and the bottom in a text such as "OC (20-30 cm)"."""
    match = _DEPTH.search(text)
    return (float(match[1]), float(match[2])) if match else None


def find_standard_code(soil_property: Property) -> str:
    """Return the standard code for a campaign's property, which may predate it, such as `olsen_p` for `p_olsen`."""
    if soil_property.code in STANDARD_PROPERTIES:
        return soil_property.code
    return _identify_code(soil_property.code, soil_property.unit)


def is_unspecific(soil_property: Property) -> bool:
    """Return whether the property is unknown, or a nutrient without a fraction. Its method then defines it."""
    analyte = ANALYTES_BY_CODE.get(soil_property.code)
    return bool(analyte.symbol) if analyte else soil_property.code not in STANDARD_PROPERTIES


@lru_cache(maxsize=1024)
def _identify_code(code: str, unit: str) -> str:
    identity = identify_property(extract_unit(code)[1], "", unit)
    return identity.property.code if identity and not identity.procedure else code


@lru_cache(maxsize=1024)
def _split_heading(text: str, method: str, unit: str) -> _Parts:
    if ossl_parts := split_ossl_heading(text):
        text, method, unit = ossl_parts
    text = _ION_CHARGE.sub("", normalize("NFKC", text))
    method = normalize("NFKC", method)
    basis_words = [match[1] or "by mass" for match in _BASIS_IN_UNIT.finditer(f"{text} {unit}")]
    depth_cm = find_depth(text)
    size_range, text = extract_size_range(_DEPTH.sub(" ", text))
    if not size_range:
        size_range, method = extract_size_range(method)
    heading_unit, text = extract_unit(text)
    remarks = [part.strip(" ,;") for part in (*_BRACKETS.findall(text), method)]
    return _Parts(
        name=_BRACKETS.sub(" ", text),
        remark=", ".join(dict.fromkeys(filter(None, remarks))),
        basis=" ".join([*basis_words, get_ossl_fraction(method)]),
        unit=(heading_unit or extract_unit(unit)[0] or unit.strip("()[] -"))[:20],
        size_range=size_range,
        depth_cm=depth_cm,
    )


def _find_property(parts: _Parts, code: str, properties: Mapping[str, Property]) -> tuple[Property | None, str]:
    """Return the campaign's property, else a standard one, else a new one; and the procedure that its name has."""
    size_text = parts.size_range.text if parts.size_range else ""
    exact_match = _find_by_name(f"{parts.name} {size_text} {parts.remark}", properties)
    if exact_match and accepts_unit(exact_match, parts.unit):
        return exact_match, ""
    name = " ".join(parts.name.replace("_", " ").strip(" ,;:").split())
    identity = identify_property(parts.name, f"{parts.basis} {parts.remark}", parts.unit)
    if identity:
        soil_property = _apply_size_range(identity.property, parts.size_range)
        if is_unspecific(soil_property) and parts.unit:
            soil_property = Property(soil_property.code, soil_property.name, parts.unit)
    elif named_property := _find_by_name(parts.name, properties):
        soil_property = _apply_size_range(named_property, parts.size_range)
    elif parts.unit:
        soil_property = _apply_size_range(Property(code[:50], name[:80], parts.unit), parts.size_range)
    else:
        return None, ""
    soil_property = _select_campaign_property(soil_property, parts.unit, properties)
    if not accepts_unit(soil_property, parts.unit) and soil_property.code not in _FIXED_UNIT_CODES:
        variant = derive_property(soil_property, parts.unit, parts.unit)
        soil_property = properties.get(variant.code, variant)
    return soil_property, identity.procedure if identity else ""


def _find_by_name(name: str, properties: Mapping[str, Property]) -> Property | None:
    key = normalise_heading(name)
    name_matches = (term for term in properties.values() if normalise_heading(term.name) == key)
    return properties.get(key) or next(name_matches, None)


def _apply_size_range(soil_property: Property, size_range: SizeRange | None) -> Property:
    """Return a separate property for an unusual `size_range`, such as silt of 2 to 20 µm. A size class implies any."""
    analyte_code, _, size_class = soil_property.code.partition("_")
    has_size_class = analyte_code in TEXTURE_PROPERTIES and size_class
    if not size_range or has_size_class or size_range.is_implied_by(soil_property.code):
        return soil_property
    return derive_property(soil_property, size_range.format(), soil_property.unit)


def _select_campaign_property(soil_property: Property, unit: str, properties: Mapping[str, Property]) -> Property:
    """Return the one of `properties` that is `soil_property`, perhaps under another code or unit, or else itself."""
    if soil_property.code in properties:
        return properties[soil_property.code]
    equivalents = (term for term in properties.values() if find_standard_code(term) == soil_property.code)
    return next((term for term in equivalents if accepts_unit(term, unit)), soil_property)


def derive_property(soil_property: Property, distinction: str, unit: str) -> Property:
    """Return the property, in `unit`, that differs from `soil_property` by a method, a size range or a unit."""
    suffix = normalise_heading(distinction) or "pct"
    return Property(f"{soil_property.code}_{suffix}"[:64], f"{soil_property.name} ({distinction})"[:100], unit)
