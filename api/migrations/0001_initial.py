import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                ("prefix", models.CharField(editable=False, max_length=12, verbose_name="starts with")),
                ("hashed_secret", models.CharField(editable=False, max_length=64, unique=True)),
                ("read_only", models.BooleanField(default=False, verbose_name="read only")),
                (
                    "created_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, editable=False, verbose_name="created at"
                    ),
                ),
                (
                    "revoked_at",
                    models.DateTimeField(blank=True, editable=False, null=True, verbose_name="revoked at"),
                ),
            ],
            options={
                "verbose_name": "API key",
                "verbose_name_plural": "API keys",
            },
        ),
        migrations.CreateModel(
            name="StoredAnswer",
            fields=[
                ("key", models.CharField(max_length=255, primary_key=True, serialize=False)),
                (
                    "fingerprint",
                    models.CharField(
                        help_text="A hash of the method, the address and the body.", max_length=64
                    ),
                ),
                ("status", models.PositiveSmallIntegerField()),
                (
                    "encrypted_body",
                    models.BinaryField(help_text="An answer may hold a portal link or a webhook secret."),
                ),
                ("stored_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
    ]
