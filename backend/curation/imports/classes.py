"""Resolving the class names in an import source."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache

from backend.campaigns.models import Campaign
from backend.campaigns.services import build_term_code
from backend.kinds import KINDS
from backend.kinds.vocabulary import Property


class CampaignClassResolver:
    """The `ClassResolver` for one kind of a campaign. It accepts a class's code or name, or a merged class's code."""

    def __init__(self, campaign: Campaign, kind: str) -> None:
        names_by_code = {**campaign.get_vocabulary(kind), **KINDS[kind].labels.rejection_labels}
        self._codes_by_key = {build_term_code(name): code for code, name in names_by_code.items()}
        self._codes_by_key |= {build_term_code(code): code for code in names_by_code}
        self._codes_by_key |= campaign.get_merges(kind)
        self._build_key = cache(build_term_code)
        self._unknown_spellings: dict[str, Counter[str]] = defaultdict(Counter)  # by the code that they would get
        self.properties: Mapping[str, Property] = campaign.get_properties()

    def has_class(self, name: str) -> bool:
        return self._build_key(name) in self._codes_by_key

    def resolve_code(self, name: str) -> str:
        key = self._build_key(name)
        if key in self._codes_by_key:
            return self._codes_by_key[key]
        self._unknown_spellings[key][name] += 1
        return key

    def list_unknown_names(self) -> list[str]:
        """Return the most frequent spelling of each class that was resolved, and that the campaign lacks."""
        return [max(counts, key=counts.__getitem__) for counts in self._unknown_spellings.values()]
