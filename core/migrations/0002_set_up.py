from django.conf import settings
from django.contrib.postgres.operations import BtreeGistExtension
from django.db import migrations
from django.db.models.expressions import RawSQL

# What core.home compared when this was released.
HERE = """concat_ws(' ', %s::text,
    (SELECT system_identifier FROM pg_control_system()),
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    'core_controls'::regclass::oid,
    left(pg_walfile_name(pg_current_wal_lsn()), 8)
)"""


def mark_mode(apps, schema_editor):
    # The home is marked now, so that even a backup made before the first tick is known for a copy.
    home = RawSQL(HERE, [settings.BILLING_URL])
    apps.get_model("core", "Controls").objects.create(mode=settings.BILLING_MODE, home=home)


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial")]
    run_before = [("subscriptions", "0001_initial")]

    operations = [BtreeGistExtension(), migrations.RunPython(mark_mode, migrations.RunPython.noop)]
