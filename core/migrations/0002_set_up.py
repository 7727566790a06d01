from django.conf import settings
from django.contrib.postgres.operations import BtreeGistExtension
from django.db import migrations

from core import home


def mark_mode(apps, schema_editor):
    apps.get_model("core", "Controls").objects.create(mode=settings.BILLING_MODE)
    # Now, so that even a backup made before the first tick is known for a copy.
    home.claim()


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial")]
    run_before = [("subscriptions", "0001_initial")]

    operations = [BtreeGistExtension(), migrations.RunPython(mark_mode, migrations.RunPython.noop)]
