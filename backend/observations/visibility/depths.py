"""Who may view the depths of an observation's sample."""

from django.db.models import Case, Expression, F, Q, When

from backend.campaigns.models import Member
from backend.campaigns.permissions import Action, has_permission
from backend.observations.models import Observation
from backend.observations.visibility.rows import get_visible_samples


def can_view_sample_depths(member: Member, observation: Observation) -> bool:
    """Naming someone else's sample does not give a contributor its depths, unless the observation is confirmed."""
    sample = observation.sample
    if not sample or has_permission(member, Action.VIEW_RESULTS):
        return True
    return member.user_id in sample.owner_ids or observation.confirmed_sample_id == sample.pk


def build_sample_depth_expression(member: Member, field_name: str) -> Expression | F:
    """Select the field `field_name` of an observation's sample where `can_view_sample_depths` is true."""
    depth_cm = F(f"sample__{field_name}")
    if has_permission(member, Action.VIEW_RESULTS):
        return depth_cm
    return Case(When(Q(sample__in=get_visible_samples(member)) | Q(confirmed_sample_id=F("sample")), then=depth_cm))
