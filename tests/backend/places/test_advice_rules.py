"""Rules that withhold or add advice, and the ranges by which they rate lab values."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from backend.curation.seasons import create_next_season
from backend.kinds.leaf import rice
from backend.kinds.spectrum.catalogue import STANDARD_PROPERTIES
from backend.kinds.spectrum.units import accepts_unit
from backend.observations.models import Observation
from backend.places import defaults
from backend.places.models import AdviceRule
from backend.spectra import lab
from tests.support.admin import get_admin_url, log_in_to_admin
from tests.support.places import add_lab_sample, add_leaf

AMPLE_POTASSIUM = {"Exchangeable K (cmol/kg)": 1.2, "pH (H2O)": 4.3}


def get_advice(client, observation):
    return client.get_observation(observation)["advice"]


def add_rule(campaign, text, classes=(), **condition):
    rule = campaign.advice_rules.create(effect="add", text=text, classes=list(classes))
    if condition:
        rule.conditions.create(**condition)
    return rule


@pytest.mark.parametrize(
    ("heading", "value", "is_withheld"),
    [
        ("Exchangeable K (cmol/kg)", 1.2, True),
        ("Potassium (mg/kg)", 400, True),
        ("K (cmol/kg)", 0.9, True),
        ("Mehlich-3 K (mg/kg)", 100, True),
        ("Exchangeable K (mg/kg)", 100, False),
        ("Exchangeable K (cmol/kg)", "<0.5", False),
        ("Total K (mg/kg)", 9000, False),
    ],
)
def test_ample_potassium_withholds_potash(place, curator, heading, value, is_withheld):
    leaf = add_leaf(place)
    add_lab_sample(place, {heading: value, "pH (H2O)": 4.3})

    body = curator.get_observation(leaf)

    assert ("Apply potash" not in body["advice"]) == is_withheld
    assert ("enough potassium" in body["advice_note"]) == is_withheld


def test_only_the_newest_topsoil_result_in_force_counts(place, curator):
    leaf = add_leaf(place)
    add_lab_sample(place, {"Exchangeable K (cmol/kg)": 0.1}, top_cm=0, bottom_cm=20)
    newer_batch = add_lab_sample(place, AMPLE_POTASSIUM, top_cm=0, bottom_cm=20)
    add_lab_sample(place, AMPLE_POTASSIUM, top_cm=60, bottom_cm=90)
    assert get_advice(curator, leaf) == ""

    lab.withdraw_batch(newer_batch)

    assert "Apply potash" in get_advice(curator, leaf)


def test_hidden_lab_values_do_not_show_in_advice(campaign, owner, teammate):
    add_rule(campaign, "Spread lime.", property="ph", comparison="below", limit=5)
    advice_by_sender = {owner: [], teammate: []}
    for index, values in enumerate([AMPLE_POTASSIUM, {"Exchangeable K (cmol/kg)": 0.1, "pH (H2O)": 7}]):
        place = campaign.places.create(code=f"P{index}", created_by=owner.user)
        add_lab_sample(place, values)
        for client, advice in advice_by_sender.items():
            body = client.get_observation(add_leaf(place, sender=client))
            advice.append((body["advice"], body["advice_note"]))

    assert advice_by_sender[teammate] == 2 * [(rice.TERM_TEXTS["potassium"]["advice"], "")]
    assert advice_by_sender[owner] == 2 * [advice_by_sender[owner][0]]
    assert advice_by_sender[owner][0][0] == ""


def test_recorder_gets_advice_from_their_sample(campaign, place, teammate):
    add_rule(campaign, "Spread lime.", property="ph", comparison="below", limit=5)
    add_lab_sample(place, AMPLE_POTASSIUM, recorded_by=teammate.user)

    assert get_advice(teammate, add_leaf(place, sender=teammate)) == "Spread lime."


def test_added_advice_needs_a_lab_value_or_a_label(campaign, place, curator):
    add_rule(campaign, "Call us.", ["zinc"])
    add_rule(campaign, "Add clay.", property="clay", comparison="below", limit=50, unit="%")
    add_leaf(place, clay=10, is_confirmed=False, sample=campaign.samples.create(code="S", place=place))

    assert get_advice(curator, add_leaf(place, "zinc", is_confirmed=False, confidence=0.99)) == ""
    assert get_advice(curator, add_leaf(place, "zinc")) == rice.TERM_TEXTS["zinc"]["advice"] + "\nCall us."


def test_rule_follows_a_merged_class(campaign, place, curator):
    add_rule(campaign, "Call us.", ["iron"])
    campaign.terms.filter(code="iron").update(merged_into=campaign.terms.get(code="zinc"))

    assert "Call us." in get_advice(curator, add_leaf(place, "zinc"))


def test_advice_query_count_does_not_grow(campaign, curator):
    query_counts = []
    for index in range(3):
        place = campaign.places.create(code=f"P{index}")
        add_leaf(place)
        add_lab_sample(place, AMPLE_POTASSIUM)
        with CaptureQueriesContext(connection) as queries:
            curator.get(f"{curator.root}/observations")
        query_counts.append(len(queries))

    assert query_counts[2] <= query_counts[0]


def test_lab_results_put_leaves_into_the_change_feed(place):
    add_leaf(place)
    Observation.objects.update(change_xid=0)
    add_lab_sample(place, AMPLE_POTASSIUM)
    assert not Observation.objects.filter(change_xid=0).exists()

    Observation.objects.update(change_xid=0)
    place.samples.update(place=None)

    assert not Observation.objects.filter(change_xid=0).exists()


def test_lab_results_and_sample_depths_put_profiles_into_the_change_feed(place):
    profiles = place.observations.filter(pk=add_leaf(place).pk)
    profiles.update(kind="profile", change_xid=0)
    add_lab_sample(place, AMPLE_POTASSIUM, top_cm=0, bottom_cm=20)
    assert profiles.get().change_xid != 0

    profiles.update(change_xid=0)
    place.samples.update(bottom_cm=60)

    assert profiles.get().change_xid != 0


def post_rule(curator, classes="", **condition):
    data = {"campaign": curator.member.campaign_id, "classes": classes, "effect": "add", "text": "Spread lime."}
    data |= {"is_active": "on", "conditions-TOTAL_FORMS": 1, "conditions-INITIAL_FORMS": 0}
    data |= {f"conditions-0-{name}": value for name, value in condition.items()}
    return log_in_to_admin(curator).post(get_admin_url(AdviceRule, "add"), data)


def test_curator_adds_a_rule(place, curator):
    leaf = add_leaf(place)
    add_lab_sample(place, AMPLE_POTASSIUM)
    Observation.objects.update(change_xid=0)

    response = post_rule(curator, "potassium", property="pH", comparison="below", limit=4.5)

    assert response.status_code == 302
    assert get_advice(curator, leaf) == "Spread lime."
    assert not Observation.objects.filter(change_xid=0).exists()


def test_rule_that_could_never_match_is_refused(curator):
    assert "needs a leaf class or a soil condition" in post_rule(curator).text
    assert "Unknown class" in post_rule(curator, "potasium").text
    assert "needs a limit" in post_rule(curator, property="ph", comparison="below").text
    assert "Unknown property" in post_rule(curator, property="phh", comparison="below", limit=5).text
    assert "No soil range" in post_rule(curator, property="clay", comparison="low").text


def test_default_ranges_are_of_standard_properties():
    for row in defaults.RANGES:
        assert row.property == "ph_unstated" or accepts_unit(STANDARD_PROPERTIES[row.property], row.unit)


def test_next_season_keeps_edited_rules_and_ranges(campaign):
    add_rule(campaign, "Spread lime.", property="ph", comparison="low")
    campaign.soil_ranges.filter(property="ph").update(low_below=5)

    season = create_next_season(campaign, "next")

    assert season.advice_rules.count() == campaign.advice_rules.count()
    assert str(season.advice_rules.get(effect="add").conditions.get()) == "ph is low"
    assert season.soil_ranges.get(property="ph").low_below == 5


def test_upgrade_adds_rules_and_marks_rice_steps_in_unedited_advice(campaign):
    migration = import_module("backend.places.migrations.0002_default_advice")
    campaign.advice_rules.all().delete()
    campaign.soil_ranges.all().delete()
    campaign.terms.filter(code="zinc").update(advice=migration.RELEASED_ADVICE["zinc"])
    campaign.terms.filter(code="iron").update(advice="Edited.")

    migration.add_defaults(apps, None)
    migration.mark_rice_steps(apps, None)

    assert set(campaign.advice_rules.values_list("effect", flat=True)) == {"withhold"}
    assert "On paddy rice" in campaign.terms.get(code="zinc").advice
    assert campaign.terms.get(code="iron").advice == "Edited."
