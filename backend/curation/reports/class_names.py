"""The names under which the console shows class codes."""

from django.utils.text import capfirst

from backend.campaigns.models import Campaign
from backend.kinds import KINDS


class ClassNames(dict[str, str]):
    """The names of a kind's terms and rejection labels by code. Any other code is spelled out."""

    def __init__(self, campaign: Campaign, kind: str) -> None:
        super().__init__(campaign.terms.filter(kind=kind).values_list("code", "name"))
        self.update(KINDS[kind].labels.rejection_labels)

    def __missing__(self, code: str) -> str:
        return capfirst(code.strip("_").replace("_", " "))
