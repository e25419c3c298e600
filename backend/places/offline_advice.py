"""The advice that each predicted class would get, computed ahead so that a phone needs no copy of the rules."""

from collections.abc import Sequence
from typing import TypedDict

from backend.campaigns.models import Member
from backend.learning.models import ModelVersion
from backend.observations.models import Observation
from backend.observations.visibility import get_visible_places
from backend.places.advice import Adviser

MAX_PLACE_COUNT = 500  # of those with lab results, for which advice is computed


class AdviceTexts(TypedDict):
    advice: str
    advice_note: str


class AdviceTable(TypedDict):
    confident: dict[str, AdviceTexts]  # by class, for a prediction with no flag and a confidence above the threshold
    otherwise: AdviceTexts


class OfflineAdvice(TypedDict):
    threshold: float
    default: AdviceTable
    places: dict[str, AdviceTable]  # by code, where lab results change the advice
    has_all_places: bool  # if false, `default` applies only to an observation with no place


def compute_offline_advice(member: Member, version: ModelVersion, classes: Sequence[str]) -> OfflineAdvice:
    """Return what `member` would be told for a prediction of each of `classes` by `version`, in the active language."""
    tested_places = get_visible_places(member).filter(samples__analysis__is_included=True).distinct()
    rows = list(tested_places.order_by("-id").values_list("id", "code")[: MAX_PLACE_COUNT + 1])
    codes_by_id = dict(rows[:MAX_PLACE_COUNT])
    adviser = Adviser(member, codes_by_id)
    prediction = {"model": str(version), "confidence": 1.0, "flags": []}
    examples = {
        code: Observation(campaign=member.campaign, kind=version.kind, current_class=code, prediction=prediction)
        for code in classes
    }

    def get_texts(place_id: int | None, observations: Sequence[Observation]) -> AdviceTexts:
        advice = adviser.advise(place_id, observations)
        return {"advice": "\n".join(advice.steps), "advice_note": "\n".join(advice.notes)}

    def build_table(place_id: int | None) -> AdviceTable:
        confident = {code: get_texts(place_id, [example]) for code, example in examples.items()}
        return {"confident": confident, "otherwise": get_texts(place_id, [])}

    default = build_table(None)
    tables = {code: build_table(place_id) for place_id, code in codes_by_id.items()}
    return {
        "threshold": member.campaign.advice_threshold,
        "default": default,
        "places": {code: table for code, table in tables.items() if table != default},
        "has_all_places": len(rows) <= MAX_PLACE_COUNT,
    }
