from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("subscriptions", "0005_add_ons_usage_and_balance"),
    ]

    operations = [
        migrations.AddField(
            model_name="subscription",
            name="ended_on",
            field=models.DateField(
                editable=False,
                help_text="Money kept for later days is earned on this one. Empty if 0.1.0 ended it, whose revenue stands.",
                null=True,
            ),
        ),
    ]
