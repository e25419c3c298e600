"""What the personal-data archive has. Its subject is a member, or a farmer, who is identified by their place."""

from backend.campaigns.models import Member
from backend.observations.models import Observation, Place, Sample
from backend.observations.visibility.lab_results import get_visible_label, remove_lab_values
from backend.observations.visibility.positions import is_located_by
from ml.contract import Json


def can_archive_position(subject: Member | Place, record: Observation | Sample) -> bool:
    """Return whether the archive has the position. A member gets only those that they supplied, whatever their role."""
    if isinstance(subject, Place):
        return True
    if isinstance(record, Sample):
        return record.located_by_id == subject.user_id
    return is_located_by(subject, record)


def get_archived_label(subject: Member | Place, observation: Observation) -> Json | None:
    """Return the label, without lab values if the sample is not confirmed as the subject's."""
    if isinstance(subject, Member):
        return get_visible_label(subject, observation)
    sample = observation.sample
    if sample and (sample.awaits_confirmation or sample.place_id not in (None, subject.pk)):
        return remove_lab_values(observation.label)
    return observation.label
