"""A database of the first release migrates to the current schema."""

from uuid import uuid4

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from backend.campaigns.models import Campaign
from backend.kinds.leaf import rice
from backend.observations.state import update_derived_fields
from tests.support.api import MemberClient
from tests.support.surveys import read_gis_features

FIRST_RELEASE = [
    (app, "0001_initial") for app in ("campaigns", "jobs", "observations", "labels", "learning", "labeling")
]
SELECT_PROJECT_FUNCTIONS = """SELECT oid::regprocedure::text FROM pg_proc
    WHERE pronamespace = 'public'::regnamespace AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"""


def recreate_first_release_schema():
    """Return `get_model` for the first release's schema. The rollback of the test restores the current one."""
    with connection.cursor() as cursor:
        tables = set(connection.introspection.table_names()) - {"spatial_ref_sys"}
        cursor.execute(f"DROP TABLE {', '.join(tables)} CASCADE")
        cursor.execute(SELECT_PROJECT_FUNCTIONS)
        cursor.execute(f"DROP FUNCTION {', '.join(name for (name,) in cursor.fetchall())} CASCADE")
    executor = MigrationExecutor(connection)
    executor.migrate(FIRST_RELEASE)
    return executor.loader.project_state(FIRST_RELEASE).apps.get_model


def test_first_release_database_migrates_with_derived_fields(db):
    get_model = recreate_first_release_schema()
    old_campaign = get_model("campaigns.Campaign").objects.create(slug="old", name="Old")
    for code in rice.TERM_TEXTS:
        old_campaign.terms.create(kind="leaf", code=code, name=code)
    prediction = {"top": [{"label": "iron", "probability": 0.9}], "confidence": 0.9, "flags": []}
    for label in (None, {"label": "zinc", "second": None}):
        old_campaign.observations.create(
            **{"uuid": uuid4(), "kind": "leaf", "stated": {}, "position": "POINT(121.01 15.41)", "is_read": True},
            **{"status": "answered", "prediction": prediction, "label": label},
            current_class="zinc" if label else "iron",
        )

    # Deferred constraints are checked between migrations, as their commits would do.
    executor = MigrationExecutor(connection, lambda *_: connection.check_constraints())
    executor.migrate(executor.loader.graph.leaf_nodes())

    campaign = Campaign.objects.get()
    migrated_rows = list(campaign.observations.order_by("id").values())
    for observation in campaign.observations.all():
        update_derived_fields(observation)
    derived_rows = campaign.observations.order_by("id").values()
    assert [row | {"change_xid": 0} for row in migrated_rows] == [row | {"change_xid": 0} for row in derived_rows]
    assert [(row["is_confirmed"], row["is_contradicted"]) for row in migrated_rows] == [(False, False), (True, True)]
    assert "clay" in campaign.get_properties()
    assert campaign.terms.get(code="zinc").advice
    viewer = MemberClient(campaign, "viewer", "viewer")
    squares = read_gis_features(viewer.get(f"{viewer.root}/tiles/0/0/0.mvt").content)
    assert sorted((square["class"], square["count"]) for square in squares) == [("iron", 1), ("zinc", 1)]
