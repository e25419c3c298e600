"""Derive the analyses of the stored lab results, and decide which stored scans count as their sample's."""

from django.db import migrations

# A property's value is the mean of the uncensored repeats of one method in its newest batch, or else the first repeat.
FILL_ANALYSES = """
WITH results AS (
    SELECT result.*, batch.campaign_id, batch.name AS batch_name, batch.created_at,
           first_value(result.batch_id) OVER precedence AS chosen_batch_id,
           first_value(result.method) OVER precedence AS chosen_method
    FROM labels_labresult AS result JOIN labels_labbatch AS batch ON batch.id = result.batch_id
    WHERE batch.state = 'in_force'
    WINDOW precedence AS (
        PARTITION BY batch.campaign_id, result.key, result.property_id
        ORDER BY batch.is_library, batch.id DESC, result.id
    )
), lab_values AS (
    SELECT campaign_id, key, property_id, method, batch_name, created_at,
           round(coalesce(avg(value) FILTER (WHERE qualifier = ''), (array_agg(value ORDER BY id))[1])::numeric, 8)
               AS value,
           (array_agg(qualifier ORDER BY qualifier <> '', id))[1] AS qualifier
    FROM results WHERE batch_id = chosen_batch_id AND method = chosen_method
    GROUP BY campaign_id, key, property_id, method, batch_name, created_at
)
INSERT INTO spectra_sampleanalysis (campaign_id, key, received_at, properties, "values")
SELECT lab_values.campaign_id, key, min(created_at),
       jsonb_object_agg(term.code, jsonb_build_object(
           'value', value, 'unit', term.unit, 'qualifier', qualifier, 'method', method, 'batch', batch_name
       )),
       coalesce(
           jsonb_object_agg(term.code, jsonb_build_array(CASE qualifier WHEN '<' THEN value / 2 ELSE value END))
               FILTER (WHERE qualifier <> '>'),
           '{}'
       )
FROM lab_values JOIN campaigns_term AS term ON term.id = property_id
GROUP BY lab_values.campaign_id, key ORDER BY lab_values.campaign_id, key
"""
DELETE_ANALYSES = "DELETE FROM spectra_sampleanalysis"

# A scan from someone other than the recorder stays linked, unless a contributor named the code after its results came.
IS_FROM_OTHER_SENDER = """sample.id = scan.sample_id AND scan.kind = 'spectrum' AND scan.sender_id IS NOT NULL
    AND (scan.sender_id IS DISTINCT FROM sample.recorded_by_id OR sample.awaits_confirmation)"""
CONFIRM_SCANS = f"""
UPDATE observations_observation AS scan SET confirmed_sample_id = sample.id FROM observations_sample AS sample
WHERE {IS_FROM_OTHER_SENDER} AND (
    EXISTS (
        SELECT FROM campaigns_member
        WHERE campaign_id = scan.campaign_id AND user_id = scan.sender_id AND role IN ('expert', 'curator')
    ) OR EXISTS (
        SELECT FROM observations_instrument
        WHERE campaign_id = scan.campaign_id AND holder_id = scan.sender_id AND upper(code) = upper(scan.instrument)
    ) OR NOT EXISTS (
        SELECT FROM labels_labresult AS result JOIN labels_labbatch AS batch ON batch.id = result.batch_id
        WHERE batch.campaign_id = scan.campaign_id AND result.key = upper(sample.code) AND batch.created_at < coalesce(
            (SELECT max(created_at) FROM observations_amendment WHERE observation_id = scan.id AND changes ? 'sample'),
            scan.received_at
        )
    )
)
"""
# A worker withdraws the lab's vote before it predicts.
QUEUE_UNCONFIRMED_SCANS = f"""
UPDATE observations_observation AS scan SET priority = 2 FROM observations_sample AS sample
WHERE {IS_FROM_OTHER_SENDER} AND scan.confirmed_sample_id IS NULL AND scan.is_confirmed
    AND scan.priority IS NULL AND scan.is_processed AND scan.failure = ''
"""


class Migration(migrations.Migration):
    dependencies = [
        ("labels", "0008_rename_gold_scores_and_weights"),
        ("maps", "0005_sample_rollups"),
        ("spectra", "0001_initial"),
    ]

    operations = [
        migrations.RunSQL([FILL_ANALYSES], [DELETE_ANALYSES]),
        migrations.RunSQL([CONFIRM_SCANS, QUEUE_UNCONFIRMED_SCANS], migrations.RunSQL.noop),
    ]
