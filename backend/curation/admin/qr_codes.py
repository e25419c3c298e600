"""QR codes for admin pages."""

import segno
from django.utils.safestring import mark_safe


def render_qr_code(code: segno.QRCode) -> str:
    """Return `code` as inline SVG with no fixed size, so that CSS can scale it."""
    return mark_safe(code.svg_inline(omitsize=True))
