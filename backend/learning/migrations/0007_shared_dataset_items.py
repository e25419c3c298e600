"""Successive datasets share the rows of their unchanged items, and each keeps its losses in one row."""

import django.db.models.deletion
from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

# A run is an item's consecutive appearances with equal content. Its first row remains.
MERGE_ITEMS = """
SET CONSTRAINTS ALL IMMEDIATE;
CREATE TEMPORARY TABLE item_run AS
WITH dataset AS (
    SELECT id, row_number() OVER series AS position, lead(id) OVER series AS next_id
    FROM learning_dataset WINDOW series AS (PARTITION BY campaign_id, kind ORDER BY id)
), item AS (
    SELECT item.*, dataset.next_id, dataset.position - row_number() OVER (
        PARTITION BY observation_id, label, current_class, "group", split ORDER BY dataset.position
    ) AS run
    FROM learning_datasetitem item JOIN dataset ON dataset.id = item.added_in_id
)
SELECT id, added_in_id, out_of_fold_loss, baseline_loss,
    first_value(id) OVER whole_run AS first_id, last_value(next_id) OVER whole_run AS removed_in_id
FROM item WINDOW whole_run AS (
    PARTITION BY observation_id, label, current_class, "group", split, run ORDER BY added_in_id
    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
);
INSERT INTO learning_outoffoldlosses (dataset_id, item_ids, losses, baseline_losses)
SELECT added_in_id, array_agg(first_id), array_agg(out_of_fold_loss), array_agg(baseline_loss) FROM item_run
WHERE out_of_fold_loss IS NOT NULL AND baseline_loss IS NOT NULL GROUP BY added_in_id;
DELETE FROM learning_datasetitem item USING item_run WHERE item.id = item_run.id AND item.id <> first_id;
UPDATE learning_datasetitem item SET removed_in_id = item_run.removed_in_id FROM item_run
WHERE item.id = item_run.id AND item_run.removed_in_id IS NOT NULL;
DROP TABLE item_run;
"""

EXPAND_ITEMS = """
SET CONSTRAINTS ALL IMMEDIATE;
CREATE TEMPORARY TABLE item_loss AS
SELECT dataset_id, item_id, loss, baseline_loss
FROM learning_outoffoldlosses, unnest(item_ids, losses, baseline_losses) AS element (item_id, loss, baseline_loss);
UPDATE learning_datasetitem item SET out_of_fold_loss = item_loss.loss, baseline_loss = item_loss.baseline_loss
FROM item_loss WHERE item_id = item.id AND dataset_id = added_in_id;
INSERT INTO learning_datasetitem
    (added_in_id, observation_id, label, current_class, "group", split, out_of_fold_loss, baseline_loss)
SELECT later.id, observation_id, label, current_class, "group", split, item_loss.loss, item_loss.baseline_loss
FROM learning_datasetitem item
JOIN learning_dataset first ON first.id = added_in_id
JOIN learning_dataset later ON later.campaign_id = first.campaign_id AND later.kind = first.kind
    AND later.id > first.id AND (removed_in_id IS NULL OR later.id < removed_in_id)
LEFT JOIN item_loss ON item_id = item.id AND dataset_id = later.id
ORDER BY later.id, item.id;
DROP TABLE item_loss;
"""


class Migration(migrations.Migration):
    dependencies = [("learning", "0006_standard_names")]

    operations = [
        migrations.RenameField("datasetitem", "dataset", "added_in"),
        migrations.AlterField(
            "datasetitem",
            "added_in",
            models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="learning.dataset"),
        ),
        migrations.AddField(
            "datasetitem",
            "removed_in",
            models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="learning.dataset"
            ),
        ),
        migrations.CreateModel(
            "OutOfFoldLosses",
            [
                (
                    "dataset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="learning.dataset",
                    ),
                ),
                ("item_ids", ArrayField(models.BigIntegerField())),
                ("losses", ArrayField(models.FloatField())),
                ("baseline_losses", ArrayField(models.FloatField())),
            ],
        ),
        migrations.RunSQL(MERGE_ITEMS, EXPAND_ITEMS),
        migrations.RemoveField("datasetitem", "out_of_fold_loss"),
        migrations.RemoveField("datasetitem", "baseline_loss"),
    ]
