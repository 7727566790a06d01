import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0005_sent_with"),
    ]

    operations = [
        migrations.AddField(
            model_name="endpoint",
            name="requests_at_once",
            field=models.PositiveSmallIntegerField(
                default=1,
                help_text="With one, events arrive in order. More clear a backlog sooner, in any order.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(32),
                ],
                verbose_name="requests at once",
            ),
        ),
    ]
