"""Pagination for tables that are too large to count."""

from functools import cached_property

from django.core.paginator import Paginator

MAX_ROW_COUNT = 10_000


class CappedPaginator(Paginator):
    """A paginator that counts, and therefore lists, at most `MAX_ROW_COUNT` rows."""

    @cached_property
    def count(self) -> int:
        return self.object_list.order_by().values("pk")[:MAX_ROW_COUNT].count()  # type: ignore[attr-defined]
