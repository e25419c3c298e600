-- The database objects of change_feed.py.
-- These are the current definitions. To change one, edit it here and copy it into a new, reversible migration.
-- tests/backend/test_sql_definitions.py compares this file with the migrated database.

-- It has one row. It is not a model, so backups omit it.
CREATE TABLE observations_change_feed_epoch (epoch bigint NOT NULL DEFAULT 1 + floor(random() * 1e15));

CREATE OR REPLACE FUNCTION observations_set_change_xid() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.change_xid := pg_current_xact_id()::text::bigint;
    RETURN NEW;
END $$;

-- Leases and attempt counts are not listed, because clients do not see them.
CREATE TRIGGER observations_set_change_xid
BEFORE INSERT OR UPDATE OF status, prediction, label, sender_agrees, position, place_id, sample_id, excluded
ON observations_observation FOR EACH ROW EXECUTE FUNCTION observations_set_change_xid();

CREATE TRIGGER observations_set_place_change_xid
BEFORE INSERT OR UPDATE OF code, position, created_by_id
ON observations_place FOR EACH ROW EXECUTE FUNCTION observations_set_change_xid();
