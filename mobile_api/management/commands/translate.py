import re
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.utils.translation import to_locale

from backend.campaigns.commands import CampaignCommand
from backend.core.languages import get_operator_directory
from mobile_api.translation import messages, po_files


class Command(CampaignCommand):
    help = "Write or update the .po file of what surveyors read in a language, and compile what is translated so far."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("language", help="its code, such as sw, fil or pt-br")

    def handle(self, language: str, **options: Any) -> None:
        if not re.fullmatch(r"[a-z]{2,3}([-_][a-zA-Z]{2,4})?", language):
            raise CommandError(f'language: expected a code such as sw, fil or pt-br, got "{language}".')
        code = language.replace("_", "-")
        path = get_operator_directory() / to_locale(code) / "LC_MESSAGES" / "django.po"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            catalogue = po_files.read_catalogue(path)
        except (OSError, UnicodeError) as error:
            raise CommandError(f"{path} is not a .po file in UTF-8: {error}") from error
        po_files.merge_messages(catalogue, code, [*messages.list_source_messages(), *messages.list_campaign_messages()])
        if errors := po_files.check_placeholders(catalogue):
            raise CommandError("\n".join(errors))
        catalogue.save(path)
        catalogue.save_as_mofile(path.with_suffix(".mo"))
        self.stdout.write(f"{path} is {catalogue.percent_translated()}% translated.")
        self.stdout.write("After editing it, run this again and restart Spadework.")
