"""Lists the missing and the obsolete messages of the shipped catalogues: `python -m mobile_api.translation`."""

import argparse
import os
import sys

import django

from backend.core.languages import SHIPPED_DIRECTORY, SHIPPED_LANGUAGES


def main() -> int:
    """Return 1 if a message is missing or obsolete, or a translation has wrong placeholders."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="*", choices=SHIPPED_LANGUAGES, help="by default, all")
    parser.add_argument("--write", action="store_true", help="add the missing entries, and delete the obsolete ones")
    arguments = parser.parse_args()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "backend.settings")
    django.setup()
    from mobile_api.translation import messages, po_files  # imports models

    shipped_messages = messages.list_shipped_messages()
    problems = []
    for code in arguments.languages or SHIPPED_LANGUAGES:
        path = SHIPPED_DIRECTORY / f"{code}.po"
        catalogue = po_files.read_catalogue(path)
        po_files.merge_messages(catalogue, code, shipped_messages)
        problems += [f"{code} missing: {entry.msgid}" for entry in catalogue.untranslated_entries()]
        problems += [f"{code} obsolete: {entry.msgid}" for entry in catalogue.obsolete_entries()]
        problems += [f"{code} invalid: {error}" for error in po_files.check_placeholders(catalogue)]
        if arguments.write:
            catalogue[:] = sorted((entry for entry in catalogue if not entry.obsolete), key=lambda entry: entry.msgid)
            catalogue.wrapwidth = 0
            catalogue.save(path)
    print("\n".join(problems) or "The catalogues are complete.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
