"""Authenticator keys that are stored encrypted, and the marks of the set-up list."""

import django.db.models.deletion
from cryptography.fernet import Fernet
from django.conf import settings
from django.db import migrations, models

from core.migrating import QuickMigration


def encrypt_keys(apps, schema_editor):
    devices = apps.get_model("otp_totp", "TOTPDevice").objects
    cipher = Fernet(settings.BILLING_ENCRYPTION_KEYS[0])
    for pk, key in devices.values_list("pk", "key"):
        schema_editor.execute(
            "INSERT INTO backoffice_authenticator (totpdevice_ptr_id, encrypted_key) VALUES (%s, %s)",
            [pk, cipher.encrypt(key.encode()).decode()],
        )
    devices.update(key="")


class Migration(QuickMigration):
    dependencies = [("backoffice", "0001_initial"), ("otp_totp", "0003_add_timestamps")]

    operations = [
        migrations.CreateModel(
            name="Authenticator",
            fields=[
                (
                    "totpdevice_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="otp_totp.totpdevice",
                    ),
                ),
                ("encrypted_key", models.TextField(editable=False)),
            ],
            bases=("otp_totp.totpdevice",),
        ),
        migrations.CreateModel(
            name="SetupMark",
            fields=[
                ("step", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("is_declined", models.BooleanField(default=False)),
                ("about", models.TextField(blank=True)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.RunPython(encrypt_keys),
    ]
