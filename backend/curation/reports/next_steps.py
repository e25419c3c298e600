"""What a new campaign still lacks."""

from typing import NamedTuple

from backend.campaigns.models import Campaign, Role


class NextStep(NamedTuple):
    title: str
    description: str
    url_name: str
    role: str = ""  # preselected on the form


INVITE = NextStep(
    "Invite surveyors", "A QR code opens the field app on their phones.", "admin:campaigns_invitation_add"
)
IMPORT = NextStep(
    "Import data", "Bring the photos, sites, scans or lab results that you have.", "admin:observation_import"
)
ADD_EXPERT = NextStep(
    "Add an expert", "Experts label photos, and models learn from them.", "admin:campaigns_member_add", Role.EXPERT
)


def list_next_steps(campaign: Campaign) -> list[NextStep]:
    roles = set(campaign.members.values_list("role", flat=True))
    invitations = campaign.invitations.filter(member=None)  # excludes sign-in links and rejoin codes
    is_done_by_step = {
        INVITE: Role.CONTRIBUTOR in roles or any(invitation.is_open for invitation in invitations),
        IMPORT: campaign.observations.exists(),
        ADD_EXPERT: Role.EXPERT in roles,
    }
    return [step for step, is_done in is_done_by_step.items() if not is_done]
