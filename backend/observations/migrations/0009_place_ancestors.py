"""Link the places that `create_campaign --from` copied to their originals, and finish erasures that missed copies."""

from typing import Any

import django.contrib.postgres.fields
from django.db import migrations, models

# A copy has its original's code, position and creator. Imported places have no creator, and two campaigns may have
# imported the same file, so such a place counts as a copy only if no import refers to it.
LINK_COPIES = """
UPDATE observations_place AS place SET ancestor_ids = links.ids
FROM (
    SELECT copy.id, array_agg(original.id ORDER BY original.id) AS ids
    FROM observations_place AS copy JOIN observations_place AS original
    ON upper(original.code) = upper(copy.code) AND original.position = copy.position
        AND original.campaign_id < copy.campaign_id AND original.id < copy.id
        AND original.created_by_id IS NOT DISTINCT FROM copy.created_by_id
    WHERE copy.created_by_id IS NOT NULL
        OR NOT EXISTS (SELECT FROM observations_observation WHERE place_id = copy.id AND sender_id IS NULL)
    GROUP BY copy.id
) AS links
WHERE place.id = links.id
"""


def erase_copies_of_erased_members(apps: Any, schema_editor: Any) -> None:
    """An erased member's account is inactive and named `erased-ID`."""
    users = apps.get_model("auth", "User").objects.filter(is_active=False, username__startswith="erased-")
    user_ids = [user.pk for user in users if user.username == f"erased-{user.pk}"]
    places = apps.get_model("observations", "Place").objects.filter(created_by__in=user_ids, consented_at=None)
    observations = apps.get_model("observations", "Observation").objects
    observations.filter(sample__place__in=places, sample__position=None, position_source="sample").update(
        position=None, position_source=""
    )
    places.filter(observations=None, samples=None).delete()
    places.update(position=None, created_by=None)
    schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # pending checks would block a later ALTER TABLE


class Migration(migrations.Migration):
    dependencies = [("observations", "0008_sample_recorder")]

    operations = [
        migrations.AddField(
            model_name="place",
            name="ancestor_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), db_default=[], default=list, editable=False
            ),
        ),
        migrations.RunSQL([LINK_COPIES], migrations.RunSQL.noop),
        migrations.RunPython(erase_copies_of_erased_members, migrations.RunPython.noop),
    ]
