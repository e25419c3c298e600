-- The functions behind the generated columns `cell`, `position_key` and `cell_key`.
-- These are the current definitions. To change one, edit it here and copy it into a new, reversible migration.
-- tests/backend/test_sql_definitions.py compares this file with the migrated database.

-- Returns the centre of the 0.2° grid cell that contains a position.
CREATE OR REPLACE FUNCTION coarse_cell(at geometry) RETURNS geometry LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ST_Point(
    (floor(least(ST_X(at), 179.9) * 5) * 2 + 1) / 10, (floor(least(ST_Y(at), 89.9) * 5) * 2 + 1) / 10, 4326
);

-- Returns the Morton key of a position: the interleaved bits of its Web Mercator column and row at zoom 26.
-- A position outside the projection's range is clamped to its edge.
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

-- Returns the column of a Morton key. Shift the key right by one bit to get the row.
CREATE OR REPLACE FUNCTION deinterleave_bits(bits bigint) RETURNS bigint
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    bits := bits & x'5555555555555555'::bigint;
    bits := (bits | (bits >> 1)) & x'3333333333333333'::bigint;
    bits := (bits | (bits >> 2)) & x'0F0F0F0F0F0F0F0F'::bigint;
    bits := (bits | (bits >> 4)) & x'00FF00FF00FF00FF'::bigint;
    bits := (bits | (bits >> 8)) & x'0000FFFF0000FFFF'::bigint;
    RETURN (bits | (bits >> 16)) & x'00000000FFFFFFFF'::bigint;
END $$;
