"""Who may view lab results."""

from django.db.models import Q

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.kinds.registry import build_property_filter
from backend.observations.models import Observation, Sample
from ml.contract import Json

_LAB_KEYS = {"properties", "is_library"}  # of a label


def can_view_lab_results(member: Member, sample: Sample | None) -> bool:
    """A contributor can view only the results of the samples that they recorded: see sample_recorders.py."""
    if has_permission(member, Action.VIEW_RESULTS):
        return True
    return sample is not None and sample.recorded_by_id == member.user_id and not sample.awaits_confirmation


def build_visible_results_filter(member: Member) -> Q:
    """Return `can_view_lab_results` as a condition on rows that have a `sample`."""
    if has_permission(member, Action.VIEW_RESULTS):
        return Q()
    return Q(sample__in=Sample.objects.filter(recorded_by=member.user_id, awaits_confirmation=False))


def build_hidden_results_filter(member: Member) -> Q:
    """Match the observations whose lab values `member` may not view."""
    if has_permission(member, Action.VIEW_RESULTS):
        return Q(pk__in=[])
    return build_property_filter() & Q(is_confirmed=True) & ~build_visible_results_filter(member)


def get_visible_label(member: Member, observation: Observation) -> Json | None:
    """Return the observation's label, without lab values that `member` may not view."""
    if not observation.label or can_view_lab_results(member, observation.sample):
        return observation.label
    return remove_lab_values(observation.label)


def remove_lab_values(label: Json | None) -> Json | None:
    """Return `label` without its lab values, or None if it has nothing else."""
    if not label or "properties" not in label:
        return label
    if "label" not in label:
        return None
    return {key: value for key, value in label.items() if key not in _LAB_KEYS}
