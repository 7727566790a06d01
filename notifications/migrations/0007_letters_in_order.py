from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0007_search_text"),
        ("notifications", "0006_requests_at_once"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="message",
            name="message_due",
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at", "id"], name="message_due"
            ),
        ),
    ]
