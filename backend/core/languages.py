"""The languages that have a catalogue, and translation with the operator's catalogues ahead of the shipped ones.

The shipped catalogues are machine-translated .po files, which each process compiles in memory.
"""

import gettext
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import polib
from django.conf import settings
from django.http import HttpRequest
from django.utils import translation
from django.utils.translation import trans_real

SHIPPED_DIRECTORY = Path(__file__).with_name("catalogues")
SHIPPED_LANGUAGES = ("es", "fr", "hi", "id", "sw")
SOURCE_LANGUAGE = "en"


def get_operator_directory() -> Path:
    return Path(settings.LOCALE_PATHS[0])


def list_languages() -> list[str]:
    """Return the codes of English, of the shipped catalogues and of the operator's."""
    return _list_languages(get_operator_directory())


@cache
def _list_languages(operator_directory: Path) -> list[str]:
    return list(dict.fromkeys([SOURCE_LANGUAGE, *SHIPPED_LANGUAGES, *list_compiled_languages(operator_directory)]))


def list_compiled_languages(directory: Path) -> list[str]:
    """Return the codes of the languages that have a compiled catalogue in `directory`."""
    paths = sorted(directory.glob("*/LC_MESSAGES/django.mo"))
    return [translation.to_language(path.parents[1].name) for path in paths]


def get_active_language() -> str:
    return translation.get_language() or SOURCE_LANGUAGE


def get_base_language(code: str) -> str:
    return code.partition("-")[0]


def negotiate_language(request: HttpRequest) -> str:
    """Return the first language in `Accept-Language` that has a catalogue, or else English.

    Django's own negotiation also accepts the languages for which only Django has a catalogue.
    """
    available_codes = list_languages()
    for accepted_code, _ in trans_real.parse_accept_lang_header(request.headers.get("Accept-Language", "")):
        base_code = get_base_language(accepted_code)
        candidates = [accepted_code]
        with suppress(LookupError):
            candidates.append(translation.get_supported_language_variant(accepted_code))  # zh-tw gives zh-hant
        candidates.append(base_code)
        candidates += [code for code in available_codes if get_base_language(code) == base_code]
        for code in candidates:
            if code in available_codes:
                return code
    return SOURCE_LANGUAGE


def load_operator_catalogue(code: str) -> gettext.NullTranslations:
    """Return the operator's catalogue for the language `code`, which is empty if there is none."""
    return _load_operator_catalogue(get_operator_directory(), code)


@cache
def _load_operator_catalogue(directory: Path, code: str) -> gettext.NullTranslations:
    return gettext.translation("django", directory, [translation.to_locale(code)], fallback=True)


@cache
def load_shipped_catalogue(code: str) -> gettext.NullTranslations:
    """Return the shipped catalogue for the base language of `code`, which is empty if there is none."""
    base_code = get_base_language(code)
    if base_code not in SHIPPED_LANGUAGES:
        return gettext.NullTranslations()
    return gettext.GNUTranslations(io.BytesIO(polib.pofile(SHIPPED_DIRECTORY / f"{base_code}.po").to_binary()))


@contextmanager
def override_language(code: str) -> Iterator[None]:
    """Activate the language `code`, as `translation.override` does, with its shipped catalogue."""
    _merge_shipped_catalogue(trans_real.translation(code))
    with translation.override(code):
        yield


@cache
def _merge_shipped_catalogue(catalogue: trans_real.DjangoTranslation) -> None:
    """Add the shipped catalogue to Django's. The last merge takes precedence, so the operator's is merged again."""
    catalogue.merge(load_shipped_catalogue(catalogue.language()))
    catalogue.merge(load_operator_catalogue(catalogue.language()))


def has_operator_translation(message: str, code: str) -> bool:
    return load_operator_catalogue(code).gettext(message) != message


def is_machine_translated(message: str, code: str) -> bool:
    """Return whether the translation of `message` into the language `code` comes from a shipped catalogue."""
    return not has_operator_translation(message, code) and load_shipped_catalogue(code).gettext(message) != message


def translate_advice(text: str) -> str:
    """Translate `text` into the active language with the operator's catalogue alone, never with a shipped one."""
    return load_operator_catalogue(get_active_language()).gettext(text) if text else ""
