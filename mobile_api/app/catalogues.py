"""The field app's messages in each language, in the form that i18n.js reads."""

from functools import cache
from pathlib import Path
from typing import TypedDict

from django.conf import settings

from backend.campaigns.questions.languages import Language
from backend.core import languages
from backend.core.hashing import compute_digest
from mobile_api.app import assets

# Plural rules repeat with a period of 100 from 100 on, so the app needs no parser for gettext's formulas.
PLURAL_TABLE_SIZE = 200


class PluralForms(TypedDict):
    forms: list[str]
    indices: str  # for each count below PLURAL_TABLE_SIZE, the digit that indexes `forms`


class Catalogue(TypedDict):
    code: str
    direction: str  # "ltr" or "rtl"
    is_machine_translated: bool  # at least one message is
    messages: dict[str, str]
    plurals: dict[str, PluralForms]  # by singular message


class LanguageEntry(TypedDict):
    code: str
    name: str  # in the language itself, or `code` if Django has no name for it
    version: str  # of its catalogue


def get_catalogue(code: str) -> Catalogue:
    """Return the translations into the language `code`, or the empty English catalogue if it has none."""
    catalogue = _build_catalogue(languages.get_operator_directory(), code)
    if catalogue["messages"] or code == languages.SOURCE_LANGUAGE:
        return catalogue
    return get_catalogue(languages.SOURCE_LANGUAGE)


def list_language_entries() -> list[LanguageEntry]:
    """Return the languages that the app offers."""
    return [
        {"code": code, "name": Language.parse(code).name, "version": compute_digest(get_catalogue(code))[:12]}
        for code in languages.list_languages()
        if get_catalogue(code)["code"] == code
    ]


@cache
def _build_catalogue(operator_directory: Path, code: str) -> Catalogue:
    """Django's own catalogues are not read. `operator_directory` is part of the cache key."""
    messages = {}
    plurals = {}
    for source in (languages.load_shipped_catalogue(code), languages.load_operator_catalogue(code)):
        for text, plural in assets.list_messages():
            if not plural and source.gettext(text) != text:
                messages[text] = source.gettext(text)
            elif plural and source.ngettext(text, plural, 2) not in (text, plural):
                plurals[text] = _index_forms([source.ngettext(text, plural, n) for n in range(PLURAL_TABLE_SIZE)])
    return {
        "code": code,
        "direction": "rtl" if languages.get_base_language(code) in settings.LANGUAGES_BIDI else "ltr",
        "is_machine_translated": any(languages.is_machine_translated(text, code) for text in messages),
        "messages": messages,
        "plurals": plurals,
    }


def _index_forms(forms_by_count: list[str]) -> PluralForms:
    forms = list(dict.fromkeys(forms_by_count))
    return {"forms": forms, "indices": "".join(str(forms.index(form)) for form in forms_by_count)}
