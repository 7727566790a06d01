import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Controls",
            fields=[
                (
                    "id",
                    models.SmallIntegerField(default=1, editable=False, primary_key=True, serialize=False),
                ),
                ("mode", models.CharField(editable=False, max_length=10, verbose_name="mode")),
                ("installed_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("home", models.TextField(blank=True, editable=False, help_text="See core.home.")),
                ("paused_at", models.DateTimeField(blank=True, null=True, verbose_name="paused at")),
                ("paused_by", models.TextField(blank=True, verbose_name="paused by")),
                ("pause_reason", models.TextField(blank=True, verbose_name="reason")),
                ("mass_suspension_allowed_on", models.DateField(blank=True, null=True)),
                ("feed_floor", models.BigIntegerField(default=0, editable=False)),
            ],
            options={
                "verbose_name": "controls",
                "verbose_name_plural": "controls",
            },
        ),
        migrations.CreateModel(
            name="DayCorrection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("date", models.DateField(unique=True, verbose_name="date")),
                ("is_working", models.BooleanField(verbose_name="working day")),
            ],
            options={
                "verbose_name": "calendar correction",
                "verbose_name_plural": "calendar corrections",
            },
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                (
                    "name",
                    models.CharField(max_length=100, primary_key=True, serialize=False, verbose_name="job"),
                ),
                ("ran_at", models.DateTimeField(null=True, verbose_name="last ran")),
                ("completed_at", models.DateTimeField(null=True, verbose_name="last completed work")),
                ("error", models.TextField(blank=True, verbose_name="error")),
            ],
            options={
                "verbose_name": "background job",
                "verbose_name_plural": "background jobs",
            },
        ),
    ]
