"""Range requests (RFC 9110, section 14) for files whose URL holds their hash, so that `If-Range` is not needed."""

import re
from collections.abc import Callable
from http import HTTPStatus

from django.http import HttpResponse

SINGLE_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


def parse_range(header: str, size: int) -> range | None:
    """Return the offsets that `header` selects of `size` bytes, or None unless it is one valid range."""
    match = SINGLE_RANGE.fullmatch(header)
    if not match or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return range(max(0, size - int(last)), size)
    if not last:
        return range(int(first), size)
    return range(int(first), min(size, int(last) + 1)) if int(first) <= int(last) else None


def create_range_response(
    header: str, size: int, read_range: Callable[[range], bytes], media_type: str
) -> HttpResponse:
    """Respond with the part of a file that the Range `header` selects, or else with the whole file."""
    offsets = parse_range(header, size)
    if offsets is None:
        return HttpResponse(read_range(range(size)), media_type, headers={"Accept-Ranges": "bytes"})
    if not offsets:
        status = HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        return HttpResponse(status=status, headers={"Content-Range": f"bytes */{size}"})
    headers = {"Content-Range": f"bytes {offsets[0]}-{offsets[-1]}/{size}"}
    return HttpResponse(read_range(offsets), media_type, HTTPStatus.PARTIAL_CONTENT, headers=headers)
