"""Updates and validates .po files."""

import gettext
import re
from collections.abc import Iterable
from pathlib import Path

import polib
from django.conf import locale
from django.utils.translation import to_locale

from mobile_api.app.assets import Message

DEFAULT_PLURAL_FORMS = "nplurals=2; plural=(n != 1);"


def merge_messages(catalogue: polib.POFile, code: str, messages: Iterable[Message]) -> None:
    """Add the `messages` that `catalogue` lacks, and mark its other entries as obsolete. `code` is its language."""
    catalogue.metadata |= {"Content-Type": "text/plain; charset=UTF-8", "Language": code}
    plural_forms = catalogue.metadata.setdefault("Plural-Forms", _get_plural_forms(code))
    form_count = int(re.findall(r"nplurals\s*=\s*(\d+)", plural_forms)[0])
    template = polib.POFile()
    for message in sorted(set(messages), key=lambda message: (message.text, message.plural)):
        forms = dict.fromkeys(range(form_count), "") if message.plural else {}
        template.append(polib.POEntry(msgid=message.text, msgid_plural=message.plural, msgstr_plural=forms))
    catalogue.merge(template)


def _get_plural_forms(code: str) -> str:
    """Return the `Plural-Forms` header of Django's catalogue for the language `code`."""
    django_catalogue = gettext.translation("django", locale.__path__[0], [to_locale(code)], fallback=True)
    return django_catalogue.info().get("plural-forms", DEFAULT_PLURAL_FORMS)


def check_placeholders(catalogue: polib.POFile) -> list[str]:
    """Return an error message for each translation whose placeholders differ from those of its message."""
    errors = []
    for entry in catalogue.translated_entries():
        expected = _find_placeholders(entry.msgid_plural or entry.msgid)
        optional = {"%(count)s"} if entry.msgid_plural else set()  # a singular or dual form may spell out the number
        for text in entry.msgstr_plural.values() or [entry.msgstr]:
            actual = _find_placeholders(text)
            if actual - optional != expected - optional:
                errors.append(
                    f'The translation of "{entry.msgid}" must keep its placeholders: '
                    f"expected {sorted(expected)}, got {sorted(actual)}."
                )
    return errors


def _find_placeholders(text: str) -> set[str]:
    return set(re.findall(r"%\(\w+\)s", text))


def read_catalogue(path: Path) -> polib.POFile:
    """Return the catalogue at `path`, or an empty one if there is no such file."""
    return polib.pofile(path) if path.exists() else polib.POFile()
