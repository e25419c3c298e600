from django.db import migrations

CREATE_TRIGGER = """
CREATE OR REPLACE FUNCTION maps_record_sample_deltas() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.is_standalone, OLD.position_key, OLD.cell_key, OLD.values)
        IS NOT DISTINCT FROM (NEW.is_standalone, NEW.position_key, NEW.cell_key, NEW.values)
    THEN
        RETURN NULL;
    END IF;
    IF OLD.is_standalone THEN
        INSERT INTO maps_rollup_delta
        VALUES (OLD.campaign_id, NULL, OLD.position_key, OLD.cell_key, 'sample', 'soil', true, OLD.values, -1);
    END IF;
    IF NEW.is_standalone THEN
        INSERT INTO maps_rollup_delta
        VALUES (NEW.campaign_id, NULL, NEW.position_key, NEW.cell_key, 'sample', 'soil', true, NEW.values, 1);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER maps_record_sample_deltas AFTER INSERT OR DELETE OR UPDATE ON spectra_sampleanalysis
FOR EACH ROW EXECUTE FUNCTION maps_record_sample_deltas();
"""
DROP_TRIGGER = "DROP FUNCTION maps_record_sample_deltas CASCADE"


class Migration(migrations.Migration):
    dependencies = [("maps", "0004_rename_rollups"), ("spectra", "0001_initial")]

    operations = [migrations.RunSQL([CREATE_TRIGGER], [DROP_TRIGGER])]
