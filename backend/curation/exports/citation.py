"""The licence and the citation of a published dataset."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from django.core.exceptions import ValidationError

# The URL of each licence's text, by SPDX identifier.
LICENCE_URLS = {
    "CC-BY-4.0": "https://creativecommons.org/licenses/by/4.0/",
    "CC-BY-SA-4.0": "https://creativecommons.org/licenses/by-sa/4.0/",
    "CC-BY-NC-4.0": "https://creativecommons.org/licenses/by-nc/4.0/",
    "CC0-1.0": "https://creativecommons.org/publicdomain/zero/1.0/",
    "ODbL-1.0": "https://opendatacommons.org/licenses/odbl/1-0/",
}
DOI_URL = "https://doi.org/"
_DOI_PATTERN = re.compile(r"10\.\d{4,9}/\S+")


def parse_doi(text: str) -> str:
    """Return the DOI in `text`, which may be empty or the DOI's URL, or raise ValidationError."""
    doi = text.strip().removeprefix(DOI_URL)
    if doi and not _DOI_PATTERN.fullmatch(doi):
        raise ValidationError(f'doi: expected a DOI such as 10.5281/zenodo.1234, got "{text}".')
    return doi


@dataclass(frozen=True)
class Citation:
    title: str
    authors: Sequence[str]  # each "Family, Given" or an organisation
    licence: str  # a key of LICENCE_URLS
    released_on: date
    doi: str = ""

    @property
    def licence_url(self) -> str:
        return LICENCE_URLS[self.licence]

    def __str__(self) -> str:
        reference = f"{'; '.join(self.authors)} ({self.released_on.year}). {self.title} [Data set]."
        return f"{reference} {DOI_URL}{self.doi}" if self.doi else reference

    def format_licence_notice(self) -> str:
        return f"{self}\n\nThis dataset is licensed under {self.licence}. The terms are at {self.licence_url}\n"

    def format_cff(self) -> str:
        """Return the citation in the Citation File Format. Each value is JSON, which is valid YAML."""
        fields = {
            "cff-version": "1.2.0",
            "message": "If you use this dataset, please cite it as below.",
            "type": "dataset",
            "title": self.title,
            "authors": list(map(_parse_author, self.authors)),
            "license": self.licence,
            "date-released": self.released_on.isoformat(),
            "doi": self.doi,
        }
        return "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items() if value)


def _parse_author(text: str) -> dict[str, str]:
    family_names, _, given_names = text.partition(",")
    if not given_names.strip():
        return {"name": text}
    return {"family-names": family_names.strip(), "given-names": given_names.strip()}
