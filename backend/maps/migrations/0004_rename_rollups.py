"""Rename the rollups' model, tables, view, functions and trigger. Their rows are kept."""

from django.db import migrations

RENAME_OBJECTS = """
ALTER TABLE maps_change RENAME TO maps_rollup_delta;
ALTER TABLE maps_settled RENAME TO maps_rollup_merged;
ALTER INDEX maps_settled_pkey RENAME TO maps_rollup_merged_pkey;
ALTER INDEX maps_emptied RENAME TO maps_rollup_merged_empty_idx;
ALTER VIEW maps_tally RENAME TO maps_rollup;
ALTER FUNCTION maps_change_of RENAME TO maps_build_delta;
ALTER FUNCTION maps_expand RENAME TO maps_expand_delta;
ALTER FUNCTION maps_note_change RENAME TO maps_record_deltas;
ALTER TRIGGER maps_note_change ON observations_observation RENAME TO maps_record_deltas;
"""
RESTORE_OBJECTS = """
ALTER TABLE maps_rollup_delta RENAME TO maps_change;
ALTER TABLE maps_rollup_merged RENAME TO maps_settled;
ALTER INDEX maps_rollup_merged_pkey RENAME TO maps_settled_pkey;
ALTER INDEX maps_rollup_merged_empty_idx RENAME TO maps_emptied;
ALTER VIEW maps_rollup RENAME TO maps_tally;
ALTER FUNCTION maps_build_delta RENAME TO maps_change_of;
ALTER FUNCTION maps_expand_delta RENAME TO maps_expand;
ALTER FUNCTION maps_record_deltas RENAME TO maps_note_change;
ALTER TRIGGER maps_record_deltas ON observations_observation RENAME TO maps_note_change;
"""

# A PL/pgSQL body is stored as text, so it does not follow the renames.
TRIGGER_FUNCTION = """
CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    before {table} := {builder}(OLD, -1);
    after {table} := {builder}(NEW, 1);
BEGIN
    IF TG_OP = 'UPDATE' AND OLD.excluded = NEW.excluded AND {builder}(OLD, 1) IS NOT DISTINCT FROM after THEN
        RETURN NULL;
    END IF;
    IF OLD.excluded = '' THEN INSERT INTO {table} SELECT before.*; END IF;
    IF NEW.excluded = '' THEN INSERT INTO {table} SELECT after.*; END IF;
    RETURN NULL;
END $$;
"""
NEW_TRIGGER_FUNCTION = TRIGGER_FUNCTION.format(
    name="maps_record_deltas", table="maps_rollup_delta", builder="maps_build_delta"
)
OLD_TRIGGER_FUNCTION = TRIGGER_FUNCTION.format(name="maps_note_change", table="maps_change", builder="maps_change_of")

# The view keeps the function's former name as an alias, until it is replaced.
VIEW = """
CREATE OR REPLACE VIEW {name} AS
SELECT * FROM {merged} UNION ALL
SELECT campaign_id, measure, level, key, kind, rollup_class, rollup_confirmed, count, total
FROM {deltas}, {function}(quarter_hour, position_key, cell_key, current_class, is_confirmed, "values", sign);
"""
NEW_VIEW = VIEW.format(
    name="maps_rollup", merged="maps_rollup_merged", deltas="maps_rollup_delta", function="maps_expand_delta"
)
OLD_VIEW = VIEW.format(name="maps_tally", merged="maps_settled", deltas="maps_change", function="maps_expand")


class Migration(migrations.Migration):
    dependencies = [("maps", "0003_values_by_source")]

    operations = [
        migrations.RenameModel("Tally", "Rollup"),
        migrations.RunSQL(
            [RENAME_OBJECTS, NEW_TRIGGER_FUNCTION, NEW_VIEW], [RESTORE_OBJECTS, OLD_TRIGGER_FUNCTION, OLD_VIEW]
        ),
    ]
