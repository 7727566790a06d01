from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0002_indexes_for_a_million"),
        ("notifications", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="message",
            name="message_thread",
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("thread", ""), _negated=True),
                fields=["thread"],
                include=("step",),
                name="message_thread",
                opclasses=["text_pattern_ops"],
            ),
        ),
    ]
