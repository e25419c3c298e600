from django.conf import settings
from django.http import HttpRequest


def get_origin(request: HttpRequest) -> str:
    """Return the base URL for links in a response: `PHONE_URL` if `request` came to its host, else `PUBLIC_URL`."""
    if settings.PHONE_URL.endswith(f"//{request.get_host()}"):
        return settings.PHONE_URL
    return settings.PUBLIC_URL
