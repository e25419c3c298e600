"""Serves a map's further tiles with the statement and headers with which Django served the first.

Django authenticates, authorises and validates a tile request, and its view offers the compiled statement. A request
that differs only in the tile's column and row then costs one prepared query, which also checks the credentials.
No tile is cached. Whatever is not a success here, such as a revoked token or a database error, is left to Django.
"""

import hashlib
import re
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

import psycopg
from django.core.cache.backends.locmem import LocMemCache
from django.db.models import QuerySet
from django.http import HttpRequest

from backend.campaigns import limits
from backend.maps.subqueries import compile_subquery, inline_parameters
from backend.maps.tiles import TileStatement, compute_tile_key, is_valid_tile
from mobile_api.asgi.connections import ConnectionPool
from mobile_api.asgi.types import Application, Message, Receive, Scope, Send

MAX_CONNECTION_COUNT = 4
STATEMENT_TTL_SECONDS = 60  # after which Django validates the request again
MAX_STATEMENT_COUNT = 1000
# Planning takes longer than reading a tile, and so does starting a parallel worker.
CONFIGURE_SQL = "SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0"

_TILE_PATH = re.compile(r"(/api/v1/campaigns/[^/]+/tiles/([0-9]{1,2}))/([0-9]{1,9})/([0-9]{1,9})\.mvt")
_OFFER_KEY = "spadework.tile_offer"  # of the scope
_KEY_HEADERS = (b"authorization", b"cookie", b"host", b"x-forwarded-proto")  # those on which a success depends
_UNREPEATED_HEADERS = (b"content-length", b"set-cookie")


@dataclass
class _PreparedTile:
    sql: str = ""  # returns no row once the credentials have lost their access
    limited_client: int | None = None  # of `REQUEST_LIMIT`
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)


def offer_statement(
    request: HttpRequest, statement: TileStatement, access_query: QuerySet[Any], limited_client: int | None
) -> None:
    """Let requests like `request` run `statement`, for as long as `access_query` has a row."""
    offer = request.META.get("asgi.scope", {}).get(_OFFER_KEY)
    if offer is None or not statement.is_reusable:
        return
    access_sql = inline_parameters(*compile_subquery(access_query.values("pk")))
    offer.sql = f"SELECT ({statement.sql}) WHERE EXISTS ({access_sql})"
    offer.limited_client = limited_client


class PreparedTileMiddleware:
    def __init__(self, application: Application) -> None:
        self.application = application
        cache_options = {"TIMEOUT": STATEMENT_TTL_SECONDS, "OPTIONS": {"MAX_ENTRIES": MAX_STATEMENT_COUNT}}
        self.prepared_tiles = LocMemCache(__name__, cache_options)
        self.pool = ConnectionPool(MAX_CONNECTION_COUNT, CONFIGURE_SQL)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        match = _TILE_PATH.fullmatch(scope["path"])
        if not match or scope["method"] != "GET":
            await self.application(scope, receive, send)
            return
        zoom_path, *coordinates = match.groups()
        cache_key = _build_cache_key(scope, zoom_path)
        prepared = self.prepared_tiles.get(cache_key)
        tile = await self._read_tile(prepared, *map(int, coordinates)) if prepared else None
        if tile is None:
            await self._call_django(scope, receive, send, cache_key)
            return
        headers = [*prepared.headers, (b"content-length", str(len(tile)).encode())]
        await send({"type": "http.response.start", "status": HTTPStatus.OK.value, "headers": headers})
        await send({"type": "http.response.body", "body": tile})

    async def _read_tile(self, prepared: _PreparedTile, zoom: int, column: int, row: int) -> bytes | None:
        """Return the tile, or None if Django must respond."""
        if not is_valid_tile(zoom, column, row):
            return None
        if prepared.limited_client and not limits.REQUEST_LIMIT.record_in_memory(prepared.limited_client):
            return None
        try:
            async with self.pool.borrow_connection() as database, psycopg.AsyncRawCursor(database) as cursor:
                await cursor.execute(prepared.sql, [compute_tile_key(zoom, column, row)], prepare=True, binary=True)
                result = await cursor.fetchone()
        except psycopg.Error:
            return None
        return result[0] if result else None

    async def _call_django(self, scope: Scope, receive: Receive, send: Send, cache_key: str) -> None:
        """Pass the request on, and keep the statement that a successful view offers."""
        offer = _PreparedTile()

        async def record_and_send(message: Message) -> None:
            if message.get("status") == HTTPStatus.OK and offer.sql:
                offer.headers = [header for header in message["headers"] if header[0] not in _UNREPEATED_HEADERS]
                self.prepared_tiles.set(cache_key, offer)
            await send(message)

        await self.application(scope | {_OFFER_KEY: offer}, receive, record_and_send)


def _build_cache_key(scope: Scope, zoom_path: str) -> str:
    headers = [header for header in scope["headers"] if header[0] in _KEY_HEADERS]
    return hashlib.sha256(repr((scope["scheme"], zoom_path, scope["query_string"], headers)).encode()).hexdigest()
