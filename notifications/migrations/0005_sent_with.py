from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("notifications", "0004_sealed_links")]

    operations = [
        migrations.AddField(
            "message",
            "sent_with",
            models.UUIDField(blank=True, help_text="The letter that it went out as a part of.", null=True),
        )
    ]
