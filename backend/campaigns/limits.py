"""Rate limits. Events are counted in PostgreSQL, so they hold across processes and without Redis."""

import threading
from collections import Counter
from collections.abc import Hashable
from typing import Any

from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.core.cache import caches
from django.db import connection, transaction
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext
from rest_framework.throttling import SimpleRateThrottle

RATE_LIMIT_CACHE = "rate_limits"
MAX_BATCH_COUNT = 200  # in a window; a batch is thus at most 0.5% of its limit


class LimitExceededError(Exception):
    """A rate limit or quota is exceeded. The API responds with 429 and `Retry-After`."""

    def __init__(self, message: str, wait_seconds: float) -> None:
        super().__init__(message)
        self.retry_after_seconds = int(wait_seconds) + 1


class _Throttle(SimpleRateThrottle):
    """DRF's sliding window for one key, in a cache table that all processes share. Backups leave that table out."""

    def __init__(self, key: str, max_count: int, window_seconds: int) -> None:
        self.cache = caches[RATE_LIMIT_CACHE]
        self.cache_key = key
        self.rate = f"{max_count}/{window_seconds}s"
        self.num_requests = max_count
        self.duration = window_seconds

    def get_cache_key(self, request: object, view: object) -> str:
        return self.cache_key


class _ReadOnlyThrottle(_Throttle):
    def throttle_success(self) -> bool:
        return True


class RateLimit:
    """At most `max_count` events for each client in any `window_seconds`."""

    def __init__(self, event_name: str, max_count: int, window_seconds: int) -> None:
        self.event_name = event_name
        self.max_count = max_count
        self.window_seconds = window_seconds
        # Each process stores the events of a high limit in batches, so that few requests touch the database.
        self.batch_size = max(1, max_count // MAX_BATCH_COUNT)
        self.pending_counts: Counter[Hashable] = Counter()
        self.lock = threading.RLock()

    def check(self, client: Hashable) -> None:
        """Raise LimitExceededError if `client` has reached the limit."""
        self._apply_throttle(_ReadOnlyThrottle, client)

    def record(self, client: Hashable) -> None:
        """Count an event, or raise LimitExceededError if `client` has reached the limit."""
        with self.lock:
            if self.record_in_memory(client):
                return
            del self.pending_counts[client]
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                # The throttle reads its history and then writes it, so concurrent events would be lost.
                cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [self._get_key(client)])
                self._apply_throttle(_Throttle, client)
        except LimitExceededError:
            if self.batch_size > 1:
                with self.lock:
                    self.pending_counts[client] = self.batch_size  # so that the next event is checked too
            raise

    def record_in_memory(self, client: Hashable) -> bool:
        """Count an event without blocking, or return False if it ends a batch and so needs `record`."""
        with self.lock:
            if self.pending_counts[client] + 1 >= self.batch_size:
                return False
            self.pending_counts[client] += 1
            return True

    def _apply_throttle(self, throttle_class: type[_Throttle], client: Hashable) -> None:
        throttle = throttle_class(self._get_key(client), self.max_count // self.batch_size, self.window_seconds)
        if not throttle.allow_request(None, None):  # type: ignore[arg-type]
            wait_seconds = throttle.wait() or self.window_seconds
            limit = f"{self.max_count:,} {self.event_name} in {self.window_seconds // 60} min"
            raise LimitExceededError(
                gettext("Over the limit of %(limit)s. Try again in %(seconds)s s.")
                % {"limit": limit, "seconds": f"{wait_seconds:.0f}"},
                wait_seconds,
            )

    def _get_key(self, client: Hashable) -> str:
        """Return a keyed hash, so that the table holds no user name or IP address."""
        return salted_hmac(self.event_name, repr(client), algorithm="sha256").hexdigest()


REQUEST_LIMIT = RateLimit("requests", settings.REQUESTS_PER_MINUTE, 60)  # per member
INVALID_TOKEN_LIMIT = RateLimit("wrong tokens", 120, 60)  # per IP address, as are the next three
INVALID_CODE_LIMIT = RateLimit("wrong codes", 60, 600)
INVALID_LOGIN_LIMIT = RateLimit("wrong logins", 50, 900)
PASSWORD_RESET_LIMIT = RateLimit("password resets", 10, 3600)
# Per pair of IP address and user name, so that nobody can lock another user out.
INVALID_PASSWORD_LIMIT = RateLimit("wrong passwords", 5, 900)


def get_client_ip(request: HttpRequest) -> str:
    """Return the client's IP address. Behind a proxy, only the last entry of `X-Forwarded-For` cannot be forged."""
    forwarded_for = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    return forwarded_for.rpartition(",")[2].strip() or request.META.get("REMOTE_ADDR", "")


class LimitedLogins(ModelBackend):
    """Rate-limits failed logins. Sessions store this class's dotted path, so renaming it would log everyone out."""

    def authenticate(
        self, request: HttpRequest | None, username: str | None = None, password: str | None = None, **kwargs: Any
    ) -> Any:
        ip_address = get_client_ip(request) if request else ""
        clients_by_limit = {
            INVALID_LOGIN_LIMIT: ip_address,
            INVALID_PASSWORD_LIMIT: (ip_address, (username or "").casefold()),
        }
        for limit, client in clients_by_limit.items():
            limit.check(client)
        user = super().authenticate(request, username, password, **kwargs)
        if user is None:
            for limit, client in clients_by_limit.items():
                limit.record(client)
        return user
