"""Mark the samples that a scan located, and queue rejected or excluded source scans so that a worker relocates them."""

from django.db import migrations

IS_SOURCE_SCAN = """scan.sample_id = sample.id AND scan.kind = 'spectrum' AND scan.sender_id = sample.located_by_id
    AND scan.position_source <> 'sample' AND scan.position = sample.position"""
MARK_SAMPLES = f"""UPDATE observations_sample sample SET is_located_by_scan = true
    WHERE EXISTS (SELECT FROM observations_observation scan WHERE {IS_SOURCE_SCAN})"""
QUEUE_SCANS = f"""UPDATE observations_observation scan SET priority = 2 FROM observations_sample sample
    WHERE {IS_SOURCE_SCAN} AND (scan.status = 'rejected' OR scan.excluded <> '')
    AND scan.priority IS NULL AND scan.is_read AND scan.failure = ''"""


class Migration(migrations.Migration):
    dependencies = [("observations", "0010_place_uuid")]

    operations = [migrations.RunSQL([MARK_SAMPLES, QUEUE_SCANS], migrations.RunSQL.noop)]
