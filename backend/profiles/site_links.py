"""Joins imported profiles to the imported sites with their IDs, whichever are imported first.

A site has its ID as an attribute. It gives its position to the place with that code, and joins that place.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from django.contrib.gis.geos import Point

from backend.campaigns.models import Campaign
from backend.core.bulk import update_rows
from backend.kinds.profile.drafts import POSITION_TOLERANCE_DEGREES
from backend.kinds.profile.roles import PROFILE_ID
from backend.kinds.site import SITE
from backend.observations.codes import get_or_create_by_code, load_by_code
from backend.observations.metadata import get_position, normalise_code
from backend.observations.models import Amendment, Observation, Place
from backend.observations.place_positions import propagate_place_position


def locate_places(campaign: Campaign, positions: Mapping[str, Point | None]) -> None:
    """Store a place for each code in `positions`. One with no position takes that given, or else its site's."""
    if not positions:
        return
    new_places = {code: Place(campaign=campaign, code=code, position=position) for code, position in positions.items()}
    moved_places = []
    for code, place in get_or_create_by_code(Place, campaign, new_places).items():
        if positions[code] and not place.position and not place.created_by_id:
            place.position = positions[code]
            moved_places.append(place)
    _store_positions(moved_places)

    keys = {code.upper() for code in positions}
    sites = campaign.observations.filter_included().filter(kind=SITE.name, place=None)
    site_ids = [
        pk for pk, attributes in sites.values_list("pk", "attributes").iterator() if _get_key(attributes) in keys
    ]
    link_sites(campaign, list(sites.filter(pk__in=site_ids)))


def link_sites(campaign: Campaign, sites: Sequence[Observation]) -> None:
    """Link `sites` to the places that imports made with their IDs. An ID at several positions is not linked.

    A member's place is left as it is: its creator would see the position exactly, and anyone can name any code.
    """
    if not campaign.places.filter(created_by=None).exists():
        return
    sites_by_key = defaultdict(list)
    for site in sites:
        if site.position and not site.excluded and (key := _get_key(site.attributes)):
            sites_by_key[key].append(site)
    places = load_by_code(campaign.places.all(), sites_by_key)
    reported_positions = _load_reported_positions([site for key in places for site in sites_by_key[key]])
    linked_sites = []
    moved_places = []
    for key, place in places.items():
        first, *others = sites_by_key[key]
        if place.created_by_id or not all(_is_near(first.position, other.position) for other in others):
            continue
        is_corrected = place.position != first.position and place.position in reported_positions[first.pk]
        if not place.position or is_corrected:
            place.position = first.position
            moved_places.append(place)
        if _is_near(place.position, first.position):
            for site in sites_by_key[key]:
                site.place = place
                linked_sites.append(site)
    _store_positions(moved_places)
    update_rows(linked_sites, ["place"])


def _store_positions(places: Sequence[Place]) -> None:
    update_rows(places, ["position"])
    for place in Place.objects.filter(pk__in=[place.pk for place in places], observations__isnull=False).distinct():
        propagate_place_position(place)


def _get_key(attributes: Mapping[str, object]) -> str:
    """Return a site's ID in upper case, or an empty string."""
    heading = _find_id_heading(tuple(attributes))
    return normalise_code(str(attributes[heading])).upper() if heading else ""


@lru_cache(maxsize=256)
def _find_id_heading(headings: tuple[str, ...]) -> str:
    ranks = {heading: rank for heading in headings if (rank := PROFILE_ID.get_rank(heading)) is not None}
    return min(ranks, key=ranks.__getitem__, default="")


def _load_reported_positions(sites: Sequence[Observation]) -> dict[int, list[Point | None]]:
    """Return the positions that each site has had, by its primary key."""
    positions = {site.pk: [get_position(site.metadata)] for site in sites}
    for pk, changes in Amendment.objects.filter(observation__in=positions).values_list("observation", "changes"):
        positions[pk].append(get_position(changes))
    return positions


def _is_near(first: Point | None, second: Point | None) -> bool:
    return bool(first and second and math.dist(first.coords, second.coords) <= POSITION_TOLERANCE_DEGREES)
