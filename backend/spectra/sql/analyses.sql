-- The triggers that keep each SampleAnalysis in step with its sample, the sample's place and its scans.
-- These are the current definitions. To change one, edit it here and copy it into a new, reversible migration.
-- tests/backend/test_sql_definitions.py compares this file with the migrated database.

-- Derives the columns on every write. The other triggers only cause such a write.
CREATE OR REPLACE FUNCTION spectra_derive_analysis() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    is_standard boolean;
    is_excluded boolean;
    has_shown_scan boolean;
BEGIN
    SELECT sample.id, sample.is_standard, coalesce(sample.position, place.position),
           CASE WHEN sample.position IS NULL THEN place.created_by_id ELSE sample.located_by_id END
    INTO NEW.sample_id, is_standard, NEW.position, NEW.locator_id
    FROM observations_sample AS sample LEFT JOIN observations_place AS place ON place.id = sample.place_id
    WHERE sample.campaign_id = NEW.campaign_id AND upper(sample.code) = NEW.key;

    SELECT bool_and(excluded <> ''), bool_or(excluded = '' AND status <> 'rejected') INTO is_excluded, has_shown_scan
    FROM observations_observation
    WHERE sample_id = NEW.sample_id AND kind = 'spectrum' AND is_confirmed AND excluded <> 'Practice';

    NEW.is_included := is_standard IS FALSE AND is_excluded IS NOT TRUE;
    NEW.is_standalone := NEW.is_included AND has_shown_scan IS NOT TRUE;
    RETURN NEW;
END $$;

CREATE TRIGGER spectra_derive_analysis BEFORE INSERT OR UPDATE ON spectra_sampleanalysis
FOR EACH ROW EXECUTE FUNCTION spectra_derive_analysis();

CREATE OR REPLACE FUNCTION spectra_follow_sample() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE spectra_sampleanalysis SET sample_id = NULL WHERE sample_id = OLD.id;
    UPDATE spectra_sampleanalysis SET sample_id = NEW.id
    WHERE campaign_id = NEW.campaign_id AND key = upper(NEW.code) AND sample_id IS NULL;
    RETURN NULL;
END $$;

CREATE TRIGGER spectra_follow_sample
AFTER INSERT OR DELETE OR UPDATE OF code, position, place_id, located_by_id, is_standard ON observations_sample
FOR EACH ROW EXECUTE FUNCTION spectra_follow_sample();

CREATE OR REPLACE FUNCTION spectra_follow_place() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE spectra_sampleanalysis SET sample_id = sample_id
    WHERE sample_id = ANY(ARRAY(SELECT id FROM observations_sample WHERE place_id = NEW.id AND position IS NULL));
    RETURN NULL;
END $$;

CREATE TRIGGER spectra_follow_place AFTER UPDATE OF position, created_by_id ON observations_place
FOR EACH ROW EXECUTE FUNCTION spectra_follow_place();

CREATE OR REPLACE FUNCTION spectra_follow_scan() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(OLD.sample_id, NEW.sample_id) IS NOT NULL AND (OLD.is_confirmed OR NEW.is_confirmed)
        AND (OLD.sample_id, OLD.is_confirmed, OLD.excluded, OLD.status = 'rejected')
        IS DISTINCT FROM (NEW.sample_id, NEW.is_confirmed, NEW.excluded, NEW.status = 'rejected')
    THEN
        UPDATE spectra_sampleanalysis SET sample_id = sample_id WHERE sample_id IN (OLD.sample_id, NEW.sample_id);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER spectra_follow_scan
AFTER INSERT OR DELETE OR UPDATE OF sample_id, is_confirmed, excluded, status ON observations_observation
FOR EACH ROW EXECUTE FUNCTION spectra_follow_scan();
