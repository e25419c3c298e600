"""A synthetic campaign of a million observations, made in SQL by varying two that were really sent."""

from tests.support import photos
from tests.support.spectra import make_scan_csv

COUNT = 1_000_000
CLASSES = "(ARRAY['nitrogen', 'phosphorus', 'potassium', 'zinc', 'iron', 'sulphur'])[1 + floor(b * b * 6)::int]"

# 300 districts of unequal size over 8 by 14 degrees, each with 20 villages about 2 km across.
_RANDOM_VALUES = """
SELECT n, random() AS a, random() AS b, random() AS c, district, floor(random() * 20) + 20 * district AS village,
       sqrt(-2 * ln(1 - random())) * 0.01 AS radius, 2 * pi() * random() AS bearing
FROM (SELECT n, floor(300 * random() ^ 2) AS district FROM generate_series(1, %s) AS n) AS districts
"""
_HASH_FRACTION = "(abs(hashtext('{1}' || {0})::float) / 2 ^ 31)"
_LONGITUDE = f"118 + 8 * {_HASH_FRACTION.format('district', 'x')} + 0.4 * {_HASH_FRACTION.format('village', 'x')}"
_LATITUDE = f"5 + 14 * {_HASH_FRACTION.format('district', 'y')} + 0.4 * {_HASH_FRACTION.format('village', 'y')}"
_CLAY = "jsonb_build_object('value', round(60 * b), 'low', round(50 * b), 'high', round(70 * b), 'unit', '%%')"
_COLUMN_EXPRESSIONS = {
    "uuid": "gen_random_uuid()",
    "position": f"ST_Point({_LONGITUDE} + radius * cos(bearing), {_LATITUDE} + radius * sin(bearing), 4326)",
    "observed_at": f"now() - interval '365 days' * (1 - n::float / {COUNT})",
    "received_at": f"now() - interval '365 days' * (1 - n::float / {COUNT})",
    "status": "'answered'",
    "has_model_prediction": "true",
    "current_class": f"CASE kind WHEN 'leaf' THEN {CLASSES} ELSE 'soil' END",
    "is_confirmed": "kind = 'leaf' AND a < 0.05",
    "confidence": "CASE WHEN kind <> 'leaf' OR a >= 0.05 THEN c END",
    "label": f"CASE WHEN kind = 'leaf' AND a < 0.05 THEN jsonb_build_object('label', {CLASSES}) END",
    "prediction": f"""jsonb_build_object('confidence', c, 'flags', '[]'::jsonb) || CASE kind WHEN 'leaf'
        THEN jsonb_build_object('top', jsonb_build_array(jsonb_build_object('label', {CLASSES}, 'probability', c)))
        ELSE jsonb_build_object('properties', jsonb_build_object('clay', {_CLAY}), 'not_learned', '[]'::jsonb) END""",
    "values": """CASE kind WHEN 'leaf' THEN '{}'
        ELSE jsonb_build_object('clay', jsonb_build_array(round(60 * b), round(50 * b), round(70 * b))) END""",
}


def create_large_campaign(installation, count=COUNT, slug="million"):
    """Create the campaign with `count` observations: 90% leaves and 10% spectra."""
    installation.run("create_campaign", slug)
    contributor = installation.add_contributor(slug)
    contributor.submit(photos.make_leaf_jpeg(), latitude=15, longitude=121)
    contributor.submit(make_scan_csv(), kind="spectrum", latitude=15, longitude=121)
    column_query = """SELECT column_name::text FROM information_schema.columns
        WHERE table_name = %s AND is_generated = 'NEVER' AND column_name NOT IN ('id', 'observation_id')"""
    columns, file_columns = (
        [name for (name,) in installation.execute_sql(column_query, table)]
        for table in ("observations_observation", "observations_observationfile")
    )
    installation.execute_sql(
        f"""WITH sent AS MATERIALIZED (
            SELECT o.* FROM observations_observation o JOIN campaigns_campaign c ON c.id = campaign_id
            WHERE slug = '{slug}' AND setseed(0.5)::text = ''
        ), inserted AS (
            INSERT INTO observations_observation ("{'", "'.join(columns)}")
            SELECT {", ".join(_COLUMN_EXPRESSIONS.get(name, f'"{name}"') for name in columns)}
            FROM ({_RANDOM_VALUES}) AS random_values JOIN sent ON (kind = 'leaf') = (n %% 10 > 0)
            ORDER BY n RETURNING id, kind
        )
        INSERT INTO observations_observationfile (observation_id, {", ".join(file_columns)})
        SELECT inserted.id, {", ".join(f"file.{name}" for name in file_columns)}
        FROM inserted JOIN sent USING (kind) JOIN observations_observationfile file ON observation_id = sent.id""",
        count - 2,
    )
    installation.run("shell", "-c", "from backend.maps.rollups import merge_count_deltas; merge_count_deltas()")
    installation.execute_sql("VACUUM ANALYZE")


def add_places_and_samples(installation, slug):
    """Give each four consecutive leaves a place, and each two consecutive spectra a sample."""
    script = f"""
from backend.campaigns.models import Campaign
from backend.observations.models import Place, Sample
campaign = Campaign.objects.get(slug="{slug}")
ids = campaign.observations.values_list("pk", flat=True)
Place.objects.bulk_create(Place(campaign=campaign, code=code) for code in {{pk // 4 for pk in ids}})
Sample.objects.bulk_create(Sample(campaign=campaign, code=code) for code in {{pk // 20 for pk in ids}})
"""
    installation.run("shell", "-c", script)
    for column, table, kind, divisor in [("place_id", "place", "leaf", 4), ("sample_id", "sample", "spectrum", 20)]:
        installation.execute_sql(
            f"""UPDATE observations_observation o SET {column} = unit.id
            FROM observations_{table} unit JOIN campaigns_campaign c ON c.id = unit.campaign_id
            WHERE slug = %s AND o.campaign_id = c.id AND kind = %s AND code = (o.id / {divisor})::text""",
            slug,
            kind,
        )
    installation.execute_sql("VACUUM ANALYZE")
