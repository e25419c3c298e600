"""Hides the secret suffix of a sign-up address (see labeling/label_studio/accounts.py) from the expert.

The account still has the whole address, and only its own password opens it.
"""

from __future__ import annotations  # Label Studio's container has an older Python

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the settings import this module before the apps are loaded
    from django.contrib.auth.models import AbstractUser
    from django.http import HttpRequest

SUFFIX_PATTERN = r"\+[0-9a-z]{8}"


def get_invitation_context(request: HttpRequest) -> dict[str, str]:
    """Return the sign-up address in the query string, and the address with which its owner logs in."""
    address = request.GET.get("invited", "")
    return {"invited_address": address, "login_address": re.sub(f"{SUFFIX_PATTERN}@", "@", address)}


def authenticate_without_suffix(user_model: type[AbstractUser], email: str, password: str) -> AbstractUser | None:
    """Return the newest account that has `password`, and the address `email` with a suffix."""
    local_part, _, domain = email.rpartition("@")
    pattern = f"^{re.escape(local_part)}{SUFFIX_PATTERN}@{re.escape(domain)}$"
    accounts = user_model._default_manager.filter(email__regex=pattern).order_by("-pk")
    return next((account for account in accounts if account.check_password(password)), None)
