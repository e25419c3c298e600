"""Applying class merges to votes, labels and predictions. `merges` maps each merged code to its target's code."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ml.contract import MIN_CONFIDENT_PROBABILITY, Json
from ml.types.predictions import ClassProbability


def apply_merges(value: Any, merges: Mapping[str, str]) -> Any:
    """Return a vote, label or prediction of any kind with each merged code replaced. This is idempotent."""
    if isinstance(value, list) and merges:
        return [apply_merges(item, merges) for item in value]
    if not isinstance(value, dict) or not merges:
        return value
    value = {
        key: merges.get(item, item) if key in ("label", "second") else apply_merges(item, merges)
        for key, item in value.items()
    }
    if value.get("second") and value["second"] == value["label"]:
        value["second"] = None
    if isinstance(value.get("top"), list):
        value |= _merge_top_classes(value)
    if "likely" in value:
        value["likely"] = list(dict.fromkeys(merges.get(code, code) for code in value["likely"]))
    if "not_learned" in value:
        excluded_codes = merges.keys() | _get_predicted_codes(value)
        value["not_learned"] = [code for code in value["not_learned"] if code not in excluded_codes]
    return value


def apply_merges_to_prediction[PredictionT: Mapping[str, Any]](
    prediction: PredictionT, merges: Mapping[str, str]
) -> PredictionT:
    """Like `apply_merges`, for a prediction that was requested with the merged codes in its vocabulary.

    A merge target counts as learned if the model has learned any class that was merged into it.
    """
    learned_targets = {target for code, target in merges.items() if code not in prediction["not_learned"]}
    not_learned = [code for code in prediction["not_learned"] if code not in learned_targets]
    return apply_merges({**prediction, "not_learned": not_learned}, merges)


def _merge_top_classes(prediction: Json) -> Json:
    """Return the keys that change when the probabilities of equal codes in `top` are summed."""
    probabilities: Counter[str] = Counter()
    for entry in prediction["top"]:
        probabilities[entry["label"]] += entry["probability"]
    if len(probabilities) == len(prediction["top"]):
        return {}
    top: list[ClassProbability] = [
        {"label": code, "probability": round(total, 4)} for code, total in probabilities.most_common()
    ]
    changes: Json = {"top": top, "confidence": top[0]["probability"]}
    if changes["confidence"] >= MIN_CONFIDENT_PROBABILITY and "flags" in prediction:
        changes["flags"] = [flag for flag in prediction["flags"] if flag != "not_sure"]
    return changes


def _get_predicted_codes(prediction: Json) -> set[str]:
    top_codes = [entry["label"] for entry in prediction.get("top", []) if entry["probability"] > 0]
    horizon_codes = [horizon["label"] for horizon in prediction.get("horizons", [])]
    return {*top_codes, *horizon_codes, *prediction.get("likely", [])}
