from importlib import import_module

import pytest
from django.apps import apps
from hypothesis import given, strategies

from backend.kinds.class_merges import apply_merges, apply_merges_to_prediction
from backend.observations.state import update_derived_fields

MERGES = {"iron": "zinc", "boron": "calcium"}
CODES = ["iron", "zinc", "boron", "calcium", "healthy"]


def make_prediction(learned_codes):
    probabilities = [0.4, 0.3, 0.2]
    return {
        "top": [
            {"label": code, "probability": probability}
            for code, probability in zip(learned_codes, probabilities, strict=False)
        ],
        "confidence": 0.4,
        "flags": ["not_sure"],
        "likely": learned_codes[:2],
        "not_learned": [code for code in CODES if code not in learned_codes],
    }


@given(strategies.lists(strategies.sampled_from(CODES), min_size=2, unique=True))
def test_model_output_names_no_merged_class(learned_codes):
    prediction = apply_merges_to_prediction(make_prediction(learned_codes), MERGES)

    learned_targets = {MERGES.get(code, code) for code in learned_codes}
    assert not any(code in str(prediction) for code in MERGES)
    assert set(prediction["not_learned"]) == {"zinc", "calcium", "healthy"} - learned_targets
    assert len(prediction["likely"]) == len(set(prediction["likely"]))
    assert apply_merges(prediction, MERGES) == prediction


def test_summed_probability_clears_not_sure():
    prediction = apply_merges(make_prediction(["iron", "zinc", "healthy"]), MERGES)

    assert prediction["confidence"] == pytest.approx(0.7)
    assert prediction["flags"] == []


def test_migration_repairs_stored_prediction(campaign, owner):
    campaign.terms.filter(code="iron").update(merged_into=campaign.terms.get(code="zinc"))
    observation = owner.send()
    observation.prediction = make_prediction(["zinc"]) | {"likely": ["iron"], "not_learned": ["zinc", "calcium"]}
    update_derived_fields(observation)

    import_module("backend.learning.migrations.0004_repair_predictions").rename_merged_classes(apps, None)

    observation.refresh_from_db()
    assert observation.prediction["likely"] == ["zinc"]
    assert observation.prediction["not_learned"] == ["calcium"]
