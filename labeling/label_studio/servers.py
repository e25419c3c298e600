"""Detects that a campaign's own Label Studio is one that another campaign uses, under whatever URL."""

from django.conf import settings

from backend.campaigns.models import Campaign
from labeling.label_studio.client import CLIENT_ERRORS, get_client, get_installation_client
from labeling.models import OwnServer, ReviewProject


def identify_server(campaign: Campaign) -> str:
    """Return the id of the campaign's server. A newly named one that is already in use then awaits the operator."""
    server_id = get_client(campaign).fetch_server_id()
    own_server = getattr(campaign, "own_label_studio", None)
    if own_server is None or own_server.server_id == server_id:
        return server_id

    is_installation_server = _is_installation_server(server_id)
    # Store the id before the comparison, so that two campaigns that name one server at once see each other.
    row = OwnServer.objects.filter(pk=own_server.pk)
    row.update(server_id=server_id, awaits_operator=True)
    other_servers = OwnServer.objects.filter(server_id=server_id).exclude(pk=own_server.pk)
    own_server.awaits_operator = is_installation_server or other_servers.exists()
    own_server.server_id = server_id
    row.update(awaits_operator=own_server.awaits_operator)
    return server_id


def _is_installation_server(server_id: str) -> bool:
    if not settings.LABEL_STUDIO_URL:
        return False
    try:
        return get_installation_client().fetch_server_id() == server_id
    except CLIENT_ERRORS:
        projects = ReviewProject.objects.filter(campaign__own_label_studio=None, campaign__shares_label_studio=True)
        return projects.filter(server_id=server_id).exists()
