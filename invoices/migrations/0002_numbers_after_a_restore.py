from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("invoices", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="counter",
            name="origin",
            field=models.BigIntegerField(
                db_default=10001, help_text="The first number, or the one that the operator last chose."
            ),
        ),
        migrations.AddField(
            model_name="counter",
            name="skipped_in",
            field=models.TextField(
                db_default="", help_text="Where it last skipped ahead. See core.copy_guard."
            ),
        ),
        migrations.RunSQL("UPDATE invoices_counter SET origin = first", migrations.RunSQL.noop),
    ]
