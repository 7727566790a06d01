from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dunning", "0003_holds"),
    ]

    operations = [
        migrations.CreateModel(
            name="Reading",
            fields=[
                (
                    "id",
                    models.SmallIntegerField(default=1, editable=False, primary_key=True, serialize=False),
                ),
                ("taken_at", models.DateTimeField(help_text="Real time.", null=True)),
                ("figures", models.JSONField(default=dict, help_text="By name, then by label.")),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
