"""Sessions that know their user, the mark that shows a silence, and short names for the periodic jobs."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from core.migrating import QuickMigration

# In the database, so that it holds however the user is changed: in the admin, from a shell or in SQL.
END_SESSIONS = """
CREATE FUNCTION end_sessions() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM core_session WHERE user_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER end_sessions AFTER UPDATE ON auth_user FOR EACH ROW
WHEN (OLD.is_active <> NEW.is_active OR OLD.is_staff <> NEW.is_staff OR OLD.is_superuser > NEW.is_superuser)
EXECUTE FUNCTION end_sessions();
"""

JOB_NAMES = {
    "api.idempotency.forget_old_answers": "old_api_answers",
    "reports.chore.update_reports": "reports",
    "payments.bank.polling.poll": "bank_statements",
    "payments.comparison.compare_daily": "gateway_reconciliation",
    "payments.disputes.reported.scan": "disputes",
    "dunning.hold_tasks.close_statement_task": "statement_task",
    "backoffice.digest.send": "digest",
}


def rename_jobs(apps, schema_editor):
    heartbeats = apps.get_model("core", "Heartbeat").objects
    for path, name in JOB_NAMES.items():
        # A new worker that was started too early has written the new name already.
        if not heartbeats.filter(name=name).exists():
            heartbeats.filter(name=path).update(name=name)
    heartbeats.filter(name__in=JOB_NAMES).delete()


class Migration(QuickMigration):
    dependencies = [
        ("core", "0002_set_up"),
        ("auth", "0012_alter_user_first_name_max_length"),
        ("sessions", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Session",
            fields=[
                (
                    "session_key",
                    models.CharField(
                        max_length=40, primary_key=True, serialize=False, verbose_name="session key"
                    ),
                ),
                ("session_data", models.TextField(verbose_name="session data")),
                ("expire_date", models.DateTimeField(db_index=True, verbose_name="expire date")),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "session",
                "verbose_name_plural": "sessions",
            },
        ),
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
        ),
        migrations.AlterField(
            model_name="controls",
            name="home",
            field=models.TextField(blank=True, editable=False, help_text="See core.copy_guard."),
        ),
        migrations.RunSQL([END_SESSIONS]),
        # Django's own table holds the cookies themselves.
        migrations.RunSQL("DELETE FROM django_session"),
        migrations.RunPython(rename_jobs),
    ]
