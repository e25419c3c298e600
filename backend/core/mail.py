"""Outgoing e-mail, which needs the operator's SMTP server."""

import logging
from collections.abc import Mapping

from django.conf import settings
from django.core.mail import send_mail
from django.template.loader import render_to_string

logger = logging.getLogger(__name__)


def is_mail_configured() -> bool:
    return settings.HAS_SMTP_SERVER


def can_send_to(address: str) -> bool:
    """Return whether there is a server, and `address` is neither empty nor a placeholder."""
    return is_mail_configured() and bool(address) and not address.lower().endswith(".invalid")


def send_template(address: str, subject: str, template_name: str, context: Mapping[str, object]) -> bool:
    """Send a plain-text message, and return whether the server accepted it."""
    try:
        send_mail(" ".join(subject.split()), render_to_string(template_name, context), None, [address])
    except (OSError, ValueError) as error:  # SMTPException is an OSError, and an invalid address a ValueError
        logger.warning("The SMTP server did not accept a message: %s", type(error).__name__)
        return False
    return True
