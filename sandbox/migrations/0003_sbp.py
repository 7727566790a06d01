from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("sandbox", "0002_hash_imported_tokens"),
    ]

    operations = [
        migrations.AddField(
            model_name="testcharge",
            name="is_slow",
            field=models.BooleanField(default=False, help_text="It has no result until `at`."),
        ),
    ]
