"""Notifies the requests that wait in the web processes, through PostgreSQL."""

from backend.core.statements import execute_prepared

CHANNEL = "observation_settled"


def notify_topics(*topics: str) -> None:
    """Notify the requests that wait for any of `topics`, when the transaction commits."""
    execute_prepared("SELECT pg_notify(%s, topic) FROM unnest(%s::text[]) AS topic", [CHANNEL, list(topics)])
