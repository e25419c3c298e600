"""Looks up or creates samples, and propagates their changes."""

import re

from backend.campaigns.models import Campaign
from backend.kinds import KINDS
from backend.observations.models import Place, Sample

# The codes of the Lucky Bay and Wylie Bay sands, which are internal soil standards.
_STANDARD_CODE = re.compile(r"(?i)(lucky|wylie|wiley)[\W_]?bay")


def is_standard_code(code: str) -> bool:
    return bool(_STANDARD_CODE.fullmatch(code))


def get_or_create_sample(campaign: Campaign, code: str, place: Place | None = None) -> Sample:
    defaults = {"code": code, "place": place, "is_standard": is_standard_code(code)}
    return Sample.objects.get_or_create(campaign=campaign, code__iexact=code, defaults=defaults)[0]


def propagate_sample_change(sample: Sample) -> None:
    """Let each kind update its observations of the saved `sample`."""
    for kind in KINDS.values():
        kind.hooks.after_sample_change(sample)
