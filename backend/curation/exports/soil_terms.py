"""Reduces the free text of a profile's description, which may name a person, to terms of a vocabulary."""

import re
from collections.abc import Iterable, Mapping

from backend.campaigns.models import Campaign

TEXTURES_BY_CODE = {  # USDA
    **{"s": "sand", "ls": "loamy sand", "sl": "sandy loam", "l": "loam", "sil": "silt loam", "si": "silt"},
    **{"scl": "sandy clay loam", "cl": "clay loam", "sicl": "silty clay loam"},
    **{"sc": "sandy clay", "sic": "silty clay", "c": "clay"},
}
TEXTURE_WORDS = "sand sandy silt silty clay clayey loam loamy very fine medium coarse heavy gravelly peat"
STRUCTURE_WORDS = """
    structureless weak moderate strong very fine medium coarse thin thick to and granular crumb crumbly angular
    subangular blocky prismatic columnar platy wedge lenticular cloddy massive single grain"""
SOIL_GROUPS = """
    Acrisol Albeluvisol Alisol Andosol Anthrosol Arenosol Calcisol Cambisol Chernozem Cryosol Durisol Ferralsol Fluvisol
    Gleysol Gypsisol Histosol Kastanozem Leptosol Lixisol Luvisol Nitisol Phaeozem Planosol Plinthosol Podzol Regosol
    Retisol Solonchak Solonetz Stagnosol Technosol Umbrisol Vertisol
    Alfisol Andisol Aridisol Entisol Gelisol Inceptisol Mollisol Oxisol Spodosol Ultisol"""  # WRB, and USDA's orders

_WORD = re.compile(r"[^\W\d_]+")
_DESIGNATION_PART = r"\d?\^?[OHAEBCRLMWVI]{1,2}['\N{PRIME}]{0,2}[a-z]{0,3}\d?b?"
_DESIGNATION = re.compile(rf"{_DESIGNATION_PART}(?:[/-]?{_DESIGNATION_PART})?")


class SoilTerms:
    """Each method returns the publishable form of a text, or an empty string if it has none."""

    def __init__(self, campaign: Campaign) -> None:
        self._soil_classes = _index_names(campaign.get_vocabulary("site"))
        self._horizon_classes = _index_names(campaign.get_vocabulary("profile"))

    def find_soil_class(self, text: str) -> str:
        """Return the campaign's class of sites that `text` is, or else the one soil group that it names."""
        if soil_class := self._soil_classes.get(text.casefold()):
            return soil_class
        groups = {word.capitalize().removesuffix("s") for word in _WORD.findall(text)} & set(SOIL_GROUPS.split())
        return groups.pop() if len(groups) == 1 else ""

    def find_horizon_term(self, key: str, text: str) -> str:
        """Filter the horizon's field `key`. Colours and boundaries were validated when they were stored."""
        match key:
            case "label":
                return text if text.casefold() in self._horizon_classes else ""
            case "designation":
                return text if _DESIGNATION.fullmatch(text) or text.casefold() in self._horizon_classes else ""
            case "texture":
                return TEXTURES_BY_CODE.get(text.casefold()) or _match_words(text, TEXTURE_WORDS.split())
            case "structure":
                return _match_words(text, STRUCTURE_WORDS.split())
        return text


def _index_names(names_by_code: Mapping[str, str]) -> dict[str, str]:
    return {spelling.casefold(): name for code, name in names_by_code.items() for spelling in (code, name)}


def _match_words(text: str, vocabulary: Iterable[str]) -> str:
    """Return the words of `text` if all are in `vocabulary`. Dropping only the others could change the meaning."""
    words = _WORD.findall(text.casefold())
    return " ".join(words) if set(words).issubset(vocabulary) else ""
