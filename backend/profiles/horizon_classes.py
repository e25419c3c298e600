"""Matches a described horizon to one of a campaign's horizon classes."""

from backend.campaigns.models import Campaign
from backend.campaigns.services import build_term_code
from backend.kinds.profile import PROFILE
from backend.kinds.profile.descriptions import list_class_candidates
from ml.types.descriptions import DescribedHorizon


class HorizonClasses:
    def __init__(self, campaign: Campaign) -> None:
        self.names = campaign.get_vocabulary(PROFILE.name)
        self._codes = {build_term_code(name): code for code, name in self.names.items()}
        self._codes |= {code: code for code in self.names} | campaign.get_merges(PROFILE.name)

    def find_code(self, horizon: DescribedHorizon) -> str | None:
        """Return the code of the class that `horizon` names, or else of one that its designation implies."""
        class_name = horizon.get("label")
        names = [class_name] if class_name else list_class_candidates(horizon.get("designation", ""))
        codes = (self._codes.get(name) or self._codes.get(build_term_code(name)) for name in names)
        return next(filter(None, codes), None)
