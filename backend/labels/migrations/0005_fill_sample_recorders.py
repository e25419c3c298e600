from django.db import migrations

# A sample's recorder is the first to have named it: in a submission, in an amendment, or in `POST /samples`, which the
# audit log has. An import has no sender, so its samples get no recorder.
FILL_RECORDERS = """
WITH mentions AS (
    SELECT o.sample_id, o.sender_id AS user_id, coalesce(
        (SELECT max(created_at) FROM observations_amendment WHERE observation_id = o.id AND changes ? 'sample'),
        o.received_at
    ) AS created_at
    FROM observations_observation AS o WHERE o.sample_id IS NOT NULL AND o.excluded <> 'Practice'
    UNION ALL
    SELECT sample.id, entry.author_id, entry.created_at
    FROM observations_sample AS sample
    JOIN campaigns_auditentry AS entry ON entry.campaign_id = sample.campaign_id AND entry.subject = sample.code
    WHERE entry.change = 'POST /samples in the API.'
    UNION ALL
    SELECT id, located_by_id, 'infinity' FROM observations_sample WHERE located_by_id IS NOT NULL
), first_mentions AS (
    SELECT DISTINCT ON (sample_id) * FROM mentions ORDER BY sample_id, created_at
)
UPDATE observations_sample AS sample
SET recorded_by_id = mention.user_id, awaits_confirmation = EXISTS (
    SELECT FROM labels_labresult AS result
    JOIN labels_labbatch AS batch ON batch.id = result.batch_id
    JOIN campaigns_member AS member ON member.campaign_id = batch.campaign_id
    WHERE batch.campaign_id = sample.campaign_id AND result.key = upper(sample.code)
      AND batch.created_at < mention.created_at AND member.user_id = mention.user_id AND member.role = 'contributor'
)
FROM first_mentions AS mention
WHERE mention.sample_id = sample.id AND mention.user_id IS NOT NULL AND NOT sample.is_standard
"""


class Migration(migrations.Migration):
    dependencies = [
        ("campaigns", "0006_quotas"),
        ("labels", "0004_weighted_review"),
        ("observations", "0008_sample_recorder"),
    ]

    operations = [migrations.RunSQL([FILL_RECORDERS], migrations.RunSQL.noop)]
