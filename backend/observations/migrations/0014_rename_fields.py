"""Rename columns, indexes and SQL functions. No table or index is rewritten."""

from django.db import migrations, models

RENAMED_FIELDS = [
    ("observation", "stated", "metadata"),
    ("observation", "position_is_borrowed", "has_third_party_position"),
    ("observation", "tries", "attempt_count"),
    ("observation", "is_read", "is_processed"),
    ("observation", "read_at", "processed_at"),
    ("observation", "has_trained_answer", "has_model_prediction"),
    ("observation", "opinions", "expert_vote_count"),
    ("observation", "is_doubtful", "has_quality_flags"),
    ("observation", "wants_review", "is_review_requested"),
    ("observation", "changed_in", "change_xid"),
    ("observationfile", "stated", "metadata"),
    ("tombstone", "changed_in", "change_xid"),
]
RENAMED_INDEXES = {
    "by_class": "observation_class_idx",
    "by_status": "observation_status_idx",
    "for_tiles": "observation_tile_idx",
    "by_time": "observation_time_idx",
    "by_cell": "observation_cell_key_idx",
    "left_out": "observation_excluded_idx",
    "cells_in_area": "observation_cell_idx",
    "is_disputed": "observation_disputed_idx",
    "is_contradicted": "observation_contradicted_idx",
    "owed_an_answer": "observation_pending_idx",
}
# RenameField does not update the definitions of indexes in the migration state, so these are replaced there.
REDEFINED_INDEXES = {
    "is_doubtful": models.Index(
        fields=["campaign", "-id"], condition=models.Q(has_quality_flags=True), name="observation_flagged_idx"
    ),
    "in_order_of_change": models.Index(fields=["campaign", "change_xid", "id"], name="observation_change_idx"),
    "never_answered": models.Index(
        fields=["campaign", "kind"],
        condition=models.Q(has_model_prediction=False, priority__isnull=True, failure=""),
        name="observation_unpredicted_idx",
    ),
}

RENAME_FUNCTIONS = """
ALTER FUNCTION every_other_bit RENAME TO deinterleave_bits;
ALTER FUNCTION stamp_change RENAME TO observations_set_change_xid;
ALTER TRIGGER stamp_change ON observations_observation RENAME TO observations_set_change_xid;
CREATE OR REPLACE FUNCTION observations_set_change_xid() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.change_xid := pg_current_xact_id()::text::bigint;
    RETURN NEW;
END $$;
"""
RESTORE_FUNCTIONS = """
ALTER FUNCTION deinterleave_bits RENAME TO every_other_bit;
ALTER FUNCTION observations_set_change_xid RENAME TO stamp_change;
ALTER TRIGGER observations_set_change_xid ON observations_observation RENAME TO stamp_change;
CREATE OR REPLACE FUNCTION stamp_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.changed_in := pg_current_xact_id()::text::bigint;
    RETURN NEW;
END $$;
"""

MAP_KEY_FUNCTION = """
CREATE OR REPLACE FUNCTION map_key(at geometry) RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path FROM CURRENT AS $$
DECLARE
    fractions float[] := ARRAY[
        ST_X(at) / 360 + 0.5, 0.5 - asinh(tan(radians(least(89, greatest(-89, ST_Y(at)))))) / 2 / pi()
    ];
    key bigint := 0;
    bits bigint;
BEGIN
    FOR axis IN 0..1 LOOP
        bits := least(67108863, greatest(0, floor(fractions[axis + 1] * 67108864)));
        bits := (bits | (bits << 16)) & x'0000FFFF0000FFFF'::bigint;
        bits := (bits | (bits << 8)) & x'00FF00FF00FF00FF'::bigint;
        bits := (bits | (bits << 4)) & x'0F0F0F0F0F0F0F0F'::bigint;
        bits := (bits | (bits << 2)) & x'3333333333333333'::bigint;
        key := key | (((bits | (bits << 1)) & x'5555555555555555'::bigint) << axis);
    END LOOP;
    RETURN key;
END $$;
"""


class Migration(migrations.Migration):
    # The migrations of other apps that use the old names must run first.
    dependencies = [
        ("observations", "0013_change_feed_epoch"),
        ("labels", "0007_reinstate_batches"),
        ("learning", "0005_dataset_item_classes"),
        ("maps", "0003_values_by_source"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.RemoveIndex("observation", name) for name in REDEFINED_INDEXES]
        ),
        *(migrations.RenameField(*names) for names in RENAMED_FIELDS),
        *(
            migrations.RunSQL(
                f"ALTER INDEX {old_name} RENAME TO {index.name}",
                f"ALTER INDEX {index.name} RENAME TO {old_name}",
                state_operations=[migrations.AddIndex("observation", index)],
            )
            for old_name, index in REDEFINED_INDEXES.items()
        ),
        *(
            migrations.RenameIndex("observation", old_name=old_name, new_name=new_name)
            for old_name, new_name in RENAMED_INDEXES.items()
        ),
        migrations.RunSQL([RENAME_FUNCTIONS], [RESTORE_FUNCTIONS]),
        migrations.RunSQL([MAP_KEY_FUNCTION], migrations.RunSQL.noop),  # only a local variable is renamed
    ]
