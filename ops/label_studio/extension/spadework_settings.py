"""Label Studio's Django settings, with Spadework's invitations. Label Studio's interpreter imports this directory."""

# ruff: noqa: F403, F405
from pathlib import Path

from core.settings.base import *  # first, because the next module reads django.conf.settings while it is imported
from core.settings.label_studio import *
from spadework_invitations import authenticate_without_suffix

TEMPLATES[0]["DIRS"].insert(0, str(Path(__file__).with_name("templates")))
TEMPLATES[0]["OPTIONS"]["context_processors"].append("spadework_invitations.get_invitation_context")
USER_AUTH = authenticate_without_suffix
