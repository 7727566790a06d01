from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0004_job_names"),
    ]

    operations = [
        migrations.CreateModel(
            name="Presence",
            fields=[
                (
                    "id",
                    models.SmallIntegerField(default=1, editable=False, primary_key=True, serialize=False),
                ),
                ("server_run", models.TextField()),
                ("seen_at", models.DateTimeField()),
                (
                    "is_asking",
                    models.BooleanField(
                        default=False, help_text="Some gateway is still to be tried after a silence."
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
