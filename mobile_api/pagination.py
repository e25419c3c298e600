import re

from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request

ROW_ID_PATTERN = re.compile(r"[0-9]{1,18}")
INVALID_CURSOR_ERROR = {"cursor": ["Invalid cursor. Expected the value from a `next` or `previous` link."]}


class NewestFirstPagination(CursorPagination):
    ordering = "-id"
    page_size = 50
    page_size_query_param: str = "page_size"
    max_page_size = 500

    def decode_cursor(self, request: Request) -> Cursor | None:
        """Also validate the cursor's position, which DRF passes to the query unchecked."""
        try:
            cursor = super().decode_cursor(request)
        except NotFound as error:
            raise ValidationError(INVALID_CURSOR_ERROR) from error
        if cursor and cursor.position is not None and not ROW_ID_PATTERN.fullmatch(str(cursor.position)):
            raise ValidationError(INVALID_CURSOR_ERROR)
        return cursor
