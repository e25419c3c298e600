from typing import Any

from django.db import migrations
from django.db.models import Min, Q


def restrict_default_questions(apps: Any, schema_editor: Any) -> None:
    """The two default questions are about the crop, and were asked for every kind."""
    is_default = Q(key="variety", text="Variety") | Q(key="growth_stage", text="Growth stage")
    apps.get_model("campaigns", "Question").objects.filter(is_default).update(kind="leaf")


def keep_one_question_per_key(apps: Any, schema_editor: Any) -> None:
    questions = apps.get_model("campaigns", "Question").objects
    first_ids = questions.order_by().values("campaign", "key").annotate(first_id=Min("id")).values("first_id")
    questions.exclude(id__in=first_ids).delete()
    questions.exclude(type__in=["number", "choice"]).update(type="text")


class Migration(migrations.Migration):
    dependencies = [("campaigns", "0011_forms")]

    operations = [migrations.RunPython(restrict_default_questions, keep_one_question_per_key)]
