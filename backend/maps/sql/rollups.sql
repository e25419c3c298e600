-- The database objects of rollups.py.
-- These are the current definitions. To change one, edit it here and copy it into a new, reversible migration.
-- tests/backend/test_sql_definitions.py compares this file with the migrated database.

-- One row for each observation that entered (sign 1) or left (sign -1) the counts since the last merge.
CREATE TABLE maps_rollup_delta (
    campaign_id bigint, quarter_hour bigint, position_key bigint, cell_key bigint,
    kind text, current_class text, is_confirmed boolean, "values" jsonb, sign integer,
    confidence float, recorded_at timestamptz
);

CREATE TABLE maps_rollup_merged (
    campaign_id bigint, measure text, level smallint, key bigint, kind text, current_class text, is_confirmed boolean,
    count bigint, total float,
    PRIMARY KEY (campaign_id, measure, level, key, kind, current_class, is_confirmed)
);
CREATE INDEX maps_rollup_merged_empty_idx ON maps_rollup_merged (count) WHERE count = 0;

CREATE OR REPLACE FUNCTION maps_build_delta(o observations_observation, sign integer)
RETURNS maps_rollup_delta LANGUAGE sql STABLE
RETURN ROW(
    o.campaign_id, floor(extract(epoch FROM o.received_at) / 900), o.position_key, o.cell_key,
    o.kind, o.current_class, o.is_confirmed, o.values, sign, o.confidence, coalesce(o.observed_at, o.received_at)
)::maps_rollup_delta;

-- Returns what one delta adds at each level: to the count of all observations, and to each of its soil properties.
-- A property with one number is a lab value, and so confirmed; a prediction also has the bounds of its interval.
-- The parameters are scalars because PostgreSQL fails to plan maps_rollup with a whole-row argument.
CREATE OR REPLACE FUNCTION maps_expand_delta(
    quarter_hour bigint, position_key bigint, cell_key bigint,
    class_code text, confirmed boolean, properties jsonb, sign integer
)
RETURNS TABLE (
    measure text, level smallint, key bigint, rollup_class text, rollup_confirmed boolean, count bigint, total float
) LANGUAGE sql IMMUTABLE AS $$
SELECT measure, level::smallint, key, CASE WHEN level = -2 THEN '' ELSE class_code END,
       level <> -2 AND measure_confirmed, sign::bigint, sign * value
FROM (VALUES
    (-2, quarter_hour), (-1, 0), (0, cell_key),
    (8, position_key >> 36), (11, position_key >> 30), (14, position_key >> 24)
) AS levels(level, key), (
    SELECT '', NULL::float, confirmed
    UNION ALL SELECT code, (numbers -> 0)::float, jsonb_array_length(numbers) = 1 FROM jsonb_each(properties) AS each(code, numbers)
) AS measures(measure, value, measure_confirmed)
WHERE key IS NOT NULL AND (level <> -2 OR measure = '')
$$;

-- The table of the unmanaged model Rollup.
CREATE VIEW maps_rollup AS
SELECT * FROM maps_rollup_merged UNION ALL
SELECT campaign_id, measure, level, key, kind, rollup_class, rollup_confirmed, count, total
FROM maps_rollup_delta,
     maps_expand_delta(quarter_hour, position_key, cell_key, current_class, is_confirmed, "values", sign);

CREATE TABLE maps_sorted_rollup_merged (
    campaign_id bigint, filter_name text, level smallint, key bigint, kind text, current_class text,
    is_confirmed boolean, numbers float[]
);
CREATE INDEX maps_sorted_rollup_merged_idx ON maps_sorted_rollup_merged (campaign_id, filter_name, level, key);
ALTER TABLE maps_sorted_rollup_merged ALTER numbers SET STORAGE EXTERNAL;  -- the arrays do not compress

-- Returns the number that each range filter compares, at each level. A confirmed record passes any min_confidence.
-- A time is in microseconds, which a float holds exactly.
CREATE OR REPLACE FUNCTION maps_expand_sorted_delta(
    position_key bigint, cell_key bigint, confirmed boolean, confidence float, recorded_at timestamptz
)
RETURNS TABLE (filter_name text, level smallint, key bigint, number float) LANGUAGE sql STABLE AS $$
SELECT filter_name, level::smallint, key, number
FROM (VALUES (0, cell_key), (11, position_key >> 30), (14, position_key >> 24)) AS levels(level, key), (VALUES
    ('min_confidence', CASE WHEN confirmed THEN 'Infinity' ELSE confidence END),
    ('datetime', (extract(epoch FROM recorded_at) * 1000000)::float)
) AS filters(filter_name, number)
WHERE key IS NOT NULL AND number IS NOT NULL
$$;

-- The table of the unmanaged model SortedRollup.
CREATE VIEW maps_sorted_rollup AS
SELECT *, 1 AS sign FROM maps_sorted_rollup_merged UNION ALL
SELECT campaign_id, filter_name, level, key, kind, current_class, is_confirmed, ARRAY[number], sign
FROM maps_rollup_delta, maps_expand_sorted_delta(position_key, cell_key, is_confirmed, confidence, recorded_at);

CREATE OR REPLACE FUNCTION maps_record_deltas() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    before maps_rollup_delta := maps_build_delta(OLD, -1);
    after maps_rollup_delta := maps_build_delta(NEW, 1);
BEGIN
    IF TG_OP = 'UPDATE' AND OLD.excluded = NEW.excluded AND maps_build_delta(OLD, 1) IS NOT DISTINCT FROM after THEN
        RETURN NULL;
    END IF;
    IF OLD.excluded = '' THEN INSERT INTO maps_rollup_delta SELECT before.*; END IF;
    IF NEW.excluded = '' THEN INSERT INTO maps_rollup_delta SELECT after.*; END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER maps_record_deltas
AFTER INSERT OR DELETE
OR UPDATE OF position, current_class, is_confirmed, "values", excluded, received_at, confidence, observed_at
ON observations_observation FOR EACH ROW EXECUTE FUNCTION maps_record_deltas();

-- An analysed sample that no scan represents counts as the kind `sample`. It has no quarter hour of arrival.
CREATE OR REPLACE FUNCTION maps_record_sample_deltas() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.is_standalone, OLD.position_key, OLD.cell_key, OLD.values, OLD.received_at)
        IS NOT DISTINCT FROM (NEW.is_standalone, NEW.position_key, NEW.cell_key, NEW.values, NEW.received_at)
    THEN
        RETURN NULL;
    END IF;
    IF OLD.is_standalone THEN
        INSERT INTO maps_rollup_delta VALUES (
            OLD.campaign_id, NULL, OLD.position_key, OLD.cell_key, 'sample', 'soil', true, OLD.values, -1,
            NULL, OLD.received_at
        );
    END IF;
    IF NEW.is_standalone THEN
        INSERT INTO maps_rollup_delta VALUES (
            NEW.campaign_id, NULL, NEW.position_key, NEW.cell_key, 'sample', 'soil', true, NEW.values, 1,
            NULL, NEW.received_at
        );
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER maps_record_sample_deltas AFTER INSERT OR DELETE OR UPDATE ON spectra_sampleanalysis
FOR EACH ROW EXECUTE FUNCTION maps_record_sample_deltas();
