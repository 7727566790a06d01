from django.db import migrations

import core.sealed
from core.migrating import seal_stored


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0003_past_deliveries"),
    ]

    operations = [
        migrations.AlterField(
            model_name="message",
            name="html",
            field=core.sealed.SealedLinksField(blank=True),
        ),
        migrations.AlterField(
            model_name="message",
            name="text",
            field=core.sealed.SealedLinksField(blank=True, verbose_name="text"),
        ),
        seal_stored("notifications.Message", "text", "html"),
    ]
