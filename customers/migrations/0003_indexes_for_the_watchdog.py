from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0002_indexes_for_a_million"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="timelineentry",
            index=models.Index(
                condition=models.Q(("actor", "system"), _negated=True),
                fields=["customer", "at"],
                name="entry_by_a_person",
            ),
        ),
    ]
