"""A backup is a zip of `manifest.json`, `tables/NAME` as PostgreSQL's COPY text, `files/PATH` and `locale/PATH`.

Its tables follow the migrations that the manifest lists, so it needs no pg_dump and suits any PostgreSQL version.
"""

from typing import TypedDict

FORMAT = 1
MANIFEST = "manifest.json"


class Manifest(TypedDict):
    format: int
    made_at: str  # ISO 8601, in UTC
    migrations: list[tuple[str, str]]  # app label and name of each applied migration
    columns: dict[str, list[str]]  # by table, in the order of its COPY text
    content_types: list[tuple[int, str, str]]  # id, app label and model name
