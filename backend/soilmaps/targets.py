"""Resolves the name of a map's target."""

from collections.abc import Mapping

from backend.campaigns.models import Campaign
from backend.campaigns.services import build_term_code
from backend.kinds.spectrum.headings import parse_heading
from backend.kinds.vocabulary import Property
from ml.soilmaps.depths.carbon_stock import CARBON_STOCK


def is_stock_target(target: str) -> bool:
    return build_term_code(target) == CARBON_STOCK


def is_derived_stock(campaign: Campaign, target: str) -> bool:
    """Return whether `target` is carbon stock, and neither a lab nor a table of sites has reported it."""
    if not is_stock_target(target) or CARBON_STOCK in campaign.get_properties():
        return False
    return not campaign.observations.filter_imported().filter(attributes__has_key=target).exists()


def find_property(target: str, properties: Mapping[str, Property]) -> Property | None:
    """Return the one of `properties` that `target` names: by its code, or by a heading such as "clay_pct"."""
    if soil_property := properties.get(build_term_code(target)):
        return soil_property
    heading = parse_heading(target, properties)
    return properties.get(heading.property.code) if heading else None
