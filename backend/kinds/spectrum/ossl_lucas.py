"""Translates the headings of two public libraries, which imply their methods or units, into those of a lab's sheet."""

import re
from collections.abc import Sequence

from ml.io.text import normalise_heading

_OSSL_HEADING = re.compile(r"([a-z0-9.]+)_((?:usda|iso|aquaregia|mel3)[a-z0-9.]*)_(index|[a-z0-9]+\.[a-z0-9]+)")
_OSSL_UNITS = {"index": "", "w.pct": "%", "cmolc.kg": "cmol/kg", "ds.m": "dS/m", "g.cm3": "g/cm3"}
# OSSL names a USDA method by the number of its analyte in the KSSL database.
_OSSL_FRACTIONS = {
    "Olsen": "a274",
    "Bray": "a270",
    "Mehlich-3 colorimetric": "a652",
    "Mehlich-3": "a1056 a1059 a1063 a1064 a1065 a1066 a1067 a1068 a1070 a1073",
    "exchangeable": "a69 a70 a722 a724 a725 a726",
    "by mass": "c236",
}
_FRACTIONS_BY_METHOD = {"iso.11464": "by mass"} | {
    f"usda.{number}": fraction for fraction, numbers in _OSSL_FRACTIONS.items() for number in numbers.split()
}

_LUCAS_SIGNATURE = {"oc", "caco3", "p", "n", "k"}
_LUCAS_HEADINGS = {
    "coarse": "Coarse fragments (by mass) %",
    "clay": "Clay %",
    "silt": "Silt %",
    "sand": "Sand %",
    "oc": "OC g/kg",
    "oc_20_30_cm": "OC (20-30 cm) g/kg",
    "caco3": "CaCO3 g/kg",
    "caco3_20_30_cm": "CaCO3 (20-30 cm) g/kg",
    "n": "N g/kg",
    "p": "Olsen P mg/kg",
    "k": "Exchangeable K mg/kg",
    "cec": "CEC cmol/kg",
    "ec": "EC mS/m",
    "ox_al": "Oxalate Al mg/kg",
    "ox_fe": "Oxalate Fe mg/kg",
}


def split_ossl_heading(heading: str) -> tuple[str, str, str] | None:
    """Return the analyte, method and unit in a heading such as `p.ext_usda.a274_mg.kg`, or None for another form."""
    match = _OSSL_HEADING.fullmatch(heading.lower())
    if not match:
        return None
    analyte, method, unit = match.groups()
    return analyte, method, _OSSL_UNITS.get(unit, unit.replace(".", "/"))


def get_ossl_fraction(method: str) -> str:
    """Return the fraction that an OSSL method code implies, or an empty string."""
    return _FRACTIONS_BY_METHOD.get(method.lower(), "")


def complete_lucas_headings(headings: Sequence[str]) -> list[str]:
    """Add the units and methods of the LUCAS topsoil survey to `headings`, if they are evidently of that survey."""
    names = list(map(normalise_heading, headings))
    if not _LUCAS_SIGNATURE.issubset(names) or {"point_id", "pointid"}.isdisjoint(names):
        return list(headings)
    return [
        heading if "%" in heading else _LUCAS_HEADINGS.get(name, heading)
        for name, heading in zip(names, headings, strict=True)
    ]
