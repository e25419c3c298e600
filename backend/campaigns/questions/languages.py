"""The languages of a form, which XLSForm names as in "Français (fr)"."""

import re
from typing import NamedTuple, Self

from django.conf.locale import LANG_INFO

_NAME_AND_CODE = re.compile(r"(.*?)\s*\(([A-Za-z]{2,3}(?:[-_]\w+)*)\)")


class Language(NamedTuple):
    name: str
    code: str  # lower case, or empty for an unknown name

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse "French (fr)", or only the code or the name of a language."""
        text = text.strip()
        if match := _NAME_AND_CODE.fullmatch(text):
            return cls(match[1] or match[2], match[2].lower().replace("_", "-"))
        for code, info in LANG_INFO.items():
            names = [info.get("name", ""), info.get("name_local", "")]
            if "name_local" in info and text.casefold() in (code, *map(str.casefold, names)):
                return cls(info["name_local"].title(), code)
        is_code = re.fullmatch(r"[a-z]{2,3}(-\w+)*", text)
        return cls(text, text.lower() if is_code else "")

    @property
    def key(self) -> str:
        """Equal for two spellings of one language."""
        return self.code or self.name

    def __str__(self) -> str:
        return f"{self.name} ({self.code})" if self.code else self.name


ENGLISH = Language("English", "en")
