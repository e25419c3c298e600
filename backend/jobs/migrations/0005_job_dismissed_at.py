from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_job_names")]

    operations = [migrations.AddField(model_name="job", name="dismissed_at", field=models.DateTimeField(null=True))]
