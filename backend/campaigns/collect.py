"""Client configuration for ODK Collect and KoboCollect."""

import base64
import json
import zlib

import segno
from django.conf import settings

from backend.campaigns.models import Campaign


def get_server_url(token: str) -> str:
    return f"{settings.PHONE_URL}/openrosa/{token}"


def build_setup_qr_code(campaign: Campaign, token: str) -> segno.QRCode:
    """Return the QR code from which Collect reads its settings, as compressed JSON in Base64."""
    general_settings = {
        "server_url": get_server_url(token),
        "form_update_mode": "match_exactly",
        "autosend": "wifi_and_cellular",
    }
    configuration = {"general": general_settings, "admin": {}, "project": {"name": campaign.name}}
    return segno.make_qr(base64.b64encode(zlib.compress(json.dumps(configuration).encode())))
