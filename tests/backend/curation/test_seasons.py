"""Creating a campaign with `--from`."""

import io

from django.core.management import call_command

from backend.campaigns.models import Campaign
from tests.support import photos
from tests.support.api import MemberClient


def create_copy_of_rice():
    call_command("create_campaign", "rice-2", "--from", "rice", stdout=io.StringIO())
    return Campaign.objects.get(slug="rice-2")


def test_next_season_predicts_with_the_copied_model(model):
    next_season = create_copy_of_rice()

    observation = MemberClient(next_season, "surveyor", "contributor").send(photos.make_leaf_jpeg("iron", 70))

    assert observation.campaign == next_season
    assert observation.prediction["model"] == "leaf-1"
    assert observation.current_class == "iron"


def test_next_season_has_places_without_farmers(campaign):
    campaign.places.create(code="P", position="POINT(1 2)", farmer="Synthetic Farmer")

    place = create_copy_of_rice().places.get()

    assert place.position.x == 1
    assert place.farmer == ""


def test_next_season_has_terms_and_instruments(campaign):
    campaign.instruments.create(code="N1")
    campaign.terms.filter(code="zinc").update(advice="Custom advice")
    campaign.terms.filter(code="iron").update(merged_into=campaign.terms.get(code="zinc"))

    next_season = create_copy_of_rice()

    zinc = next_season.terms.get(code="zinc")
    assert next_season.get_vocabulary("profile") == campaign.get_vocabulary("profile")
    assert zinc.advice == "Custom advice"
    assert next_season.terms.get(code="iron").merged_into == zinc
    assert next_season.instruments.count() == 1
