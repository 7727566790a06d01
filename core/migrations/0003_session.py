import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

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


class Migration(migrations.Migration):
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
                "abstract": False,
            },
        ),
        migrations.RunSQL([END_SESSIONS], "DROP FUNCTION end_sessions CASCADE"),
        # Django's own table holds the cookies themselves.
        migrations.RunSQL("DELETE FROM django_session", migrations.RunSQL.noop),
    ]
