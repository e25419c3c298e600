import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import backend.kinds.registry


class Migration(migrations.Migration):
    dependencies = [("campaigns", "0010_rename_fields")]

    operations = [
        migrations.CreateModel(
            name="QuestionTranslation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "language",
                    models.CharField(help_text="Its name or code, such as French, fr or Tagalog (tl).", max_length=100),
                ),
                ("text", models.TextField(blank=True, max_length=2000)),
                ("hint", models.TextField(blank=True, max_length=2000)),
                ("choice_labels", models.JSONField(blank=True, default=dict)),
            ],
            options={"verbose_name": "translation", "ordering": ["id"]},
        ),
        migrations.RemoveConstraint(model_name="question", name="one_question_per_key"),
        migrations.AddField(
            model_name="question", name="choice_cells", field=models.JSONField(blank=True, default=list)
        ),
        migrations.AddField(
            model_name="question", name="choice_labels", field=models.JSONField(blank=True, default=dict)
        ),
        migrations.AddField(model_name="question", name="groups", field=models.JSONField(blank=True, default=list)),
        migrations.AddField(
            model_name="question", name="hint", field=models.TextField(blank=True, default="", max_length=2000)
        ),
        migrations.AddField(
            model_name="question", name="is_required", field=models.BooleanField(default=False, verbose_name="required")
        ),
        migrations.AddField(
            model_name="question",
            name="kind",
            field=models.CharField(
                blank=True,
                choices=backend.kinds.registry.kind_choices,
                help_text="Leave it empty to ask for every kind.",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="question", name="language", field=models.CharField(blank=True, default="", max_length=100)
        ),
        migrations.AddField(
            model_name="question", name="xlsform_cells", field=models.JSONField(blank=True, default=dict)
        ),
        migrations.AlterField(
            model_name="question",
            name="choices",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=100), blank=True, default=list
            ),
        ),
        migrations.AlterField(
            model_name="question",
            name="key",
            field=models.CharField(
                help_text="The answer's name in exports, such as last_crop.",
                max_length=100,
                validators=[
                    django.core.validators.RegexValidator(
                        "^[\\w.-]+\\Z", 'Use letters, digits, "_", "-" and ".", got "%(value)s".'
                    )
                ],
            ),
        ),
        migrations.AlterField(model_name="question", name="text", field=models.TextField(max_length=2000)),
        migrations.AlterField(
            model_name="question",
            name="type",
            field=models.CharField(
                choices=[
                    ("text", "Text"),
                    ("number", "Number"),
                    ("integer", "Whole number"),
                    ("choice", "One choice"),
                    ("multiple_choice", "Several choices"),
                    ("date", "Date"),
                    ("time", "Time"),
                    ("note", "Note, with no answer"),
                    ("other", "Only in ODK Collect"),
                ],
                default="text",
                max_length=20,
            ),
        ),
        migrations.AddConstraint(
            model_name="question",
            constraint=models.UniqueConstraint(
                fields=("campaign", "kind", "key"), name="one_question_per_kind_and_key"
            ),
        ),
        migrations.AddField(
            model_name="questiontranslation",
            name="question",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="translations",
                to="campaigns.question",
            ),
        ),
        migrations.AddConstraint(
            model_name="questiontranslation",
            constraint=models.UniqueConstraint(fields=("question", "language"), name="one_translation_per_language"),
        ),
    ]
