-- Advice and a profile's horizons depend on the place's lab values, so a change puts its observations into the feed.
-- These are the current definitions. To change one, edit it here and copy it into a new, reversible migration.
-- tests/backend/test_sql_definitions.py compares this file with the migrated database.

-- A session keeps the plan, so a sequential scan chosen while the table is small would make an import quadratic.
CREATE OR REPLACE FUNCTION places_announce_places(place_ids bigint[]) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off AS $$
BEGIN
    UPDATE observations_observation SET change_xid = pg_current_xact_id()::text::bigint
    WHERE place_id = ANY(place_ids) AND change_xid <> pg_current_xact_id()::text::bigint;
END $$;

CREATE OR REPLACE FUNCTION places_follow_analysis() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.sample_id, OLD.properties, OLD.is_included) IS DISTINCT FROM (NEW.sample_id, NEW.properties, NEW.is_included)
    THEN
        PERFORM places_announce_places(array_agg(place_id)) FROM observations_sample
        WHERE id IN (OLD.sample_id, NEW.sample_id) AND place_id IS NOT NULL HAVING count(*) > 0;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER places_follow_analysis AFTER INSERT OR DELETE OR UPDATE ON spectra_sampleanalysis
FOR EACH ROW EXECUTE FUNCTION places_follow_analysis();

CREATE OR REPLACE FUNCTION places_follow_sample() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.place_id, OLD.top_cm, OLD.bottom_cm, OLD.recorded_by_id, OLD.awaits_confirmation)
        IS DISTINCT FROM (NEW.place_id, NEW.top_cm, NEW.bottom_cm, NEW.recorded_by_id, NEW.awaits_confirmation)
        AND EXISTS (SELECT FROM spectra_sampleanalysis WHERE sample_id = OLD.id)
    THEN
        PERFORM places_announce_places(ARRAY[OLD.place_id, NEW.place_id]);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER places_follow_sample
AFTER DELETE OR UPDATE OF place_id, top_cm, bottom_cm, recorded_by_id, awaits_confirmation ON observations_sample
FOR EACH ROW EXECUTE FUNCTION places_follow_sample();
