"""An observation with no position of its own takes its place's, unless an amendment declared the position unknown.

Anyone can name any code, so the position counts as a third party's unless the sender created the place.
"""

from django.db.models import Case, Q, When

from backend.observations.models import Observation, Place, Source
from backend.observations.samples import propagate_sample_change


def inherit_place_position(observation: Observation) -> None:
    """Call this last: an inherited position must neither locate a sample nor set a flag. Does not save."""
    place = observation.place if observation.place_id else None
    if not place or observation.position or not place.position:
        return
    if not observation._state.adding and observation.amendments.filter(changes__has_key="latitude").exists():
        return
    observation.position = place.position
    observation.position_source = Source.PLACE
    observation.has_third_party_position = place.created_by_id != observation.sender_id


def propagate_place_position(place: Place) -> None:
    """Store the position of the saved `place` on its observations that have none of their own."""
    for sample in place.samples.filter(position=None, observations__isnull=False).distinct():
        propagate_sample_change(sample)
    observations = place.observations.filter(Q(position=None) | Q(position_source=Source.PLACE))
    observations = observations.exclude(amendments__changes__has_key="latitude")
    if not place.position:
        observations.update(position=None, position_source="", has_third_party_position=False)
        return
    observations.update(
        position=place.position,
        position_source=Source.PLACE,
        has_third_party_position=Case(When(sender=place.created_by_id, then=False), default=True),
    )
