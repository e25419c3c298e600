from django.db import migrations

INHERIT_POSITIONS = """
UPDATE observations_observation AS observation
SET position = place.position, position_source = 'place',
    has_third_party_position = place.created_by_id IS DISTINCT FROM observation.sender_id
FROM observations_place AS place
WHERE place.id = observation.place_id AND observation.position IS NULL AND place.position IS NOT NULL
    AND (observation.sample_id IS NULL OR observation.metadata ? 'place')
    AND NOT EXISTS (SELECT FROM observations_amendment WHERE observation_id = observation.id AND changes ? 'latitude')
"""
CLEAR_POSITIONS = """
UPDATE observations_observation SET position = NULL, position_source = '', has_third_party_position = false
WHERE position_source = 'place'
"""


class Migration(migrations.Migration):
    dependencies = [("observations", "0015_confirmed_sample")]

    operations = [migrations.RunSQL([INHERIT_POSITIONS], [CLEAR_POSITIONS])]
