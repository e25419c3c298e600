"""Changes to a campaign's soil ranges and advice rules."""

from collections.abc import Collection
from typing import Any

from django.apps import apps
from django.db.models import F, Q

from backend.campaigns.models import Campaign
from backend.places.defaults import create_defaults
from backend.places.models import SoilCondition, SoilRange


def add_defaults_to_new_campaign(instance: Campaign, *, created: bool, raw: bool, **_: Any) -> None:
    """It is a signal receiver because `create_campaign` cannot import this app."""
    if created and not raw:
        create_defaults(apps, instance.pk)


def copy_ranges_and_rules(source: Campaign, target: Campaign) -> None:
    """Replace the ranges and rules of `target` with those of `source`."""
    target.soil_ranges.all().delete()
    target.advice_rules.all().delete()
    ranges = list(source.soil_ranges.all())
    for soil_range in ranges:
        soil_range.pk = None
        soil_range.campaign = target
    SoilRange.objects.bulk_create(ranges)

    conditions = []
    for rule in source.advice_rules.prefetch_related("conditions"):
        new_rule = target.advice_rules.create(
            classes=rule.classes, effect=rule.effect, text=rule.text, is_active=rule.is_active
        )
        for condition in rule.conditions.all():
            condition.pk = None
            condition.rule = new_rule
            conditions.append(condition)
    SoilCondition.objects.bulk_create(conditions)


def announce_advice_change(campaign: Campaign, class_codes: Collection[str] = ()) -> None:
    """Put the observations at places with lab values, and those of `class_codes`, into the change feed.

    sql/change_feed.sql does so when the lab values themselves change.
    """
    tested_places = campaign.samples.filter(analysis__isnull=False).values("place")
    observations = campaign.observations.filter(Q(place__in=tested_places) | Q(current_class__in=class_codes))
    observations.update(status=F("status"))  # fires the change feed's trigger
