from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("worker", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField(auto_now=True)),
            ],
        ),
    ]
