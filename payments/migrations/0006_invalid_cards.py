from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("payments", "0005_guessed_dates")]

    operations = [
        migrations.AddField(
            model_name="gatewaystate",
            name="invalid_cards",
            field=models.JSONField(
                default=dict,
                help_text="Those called invalid since the last payment, up to five: each card's attempt.",
            ),
        ),
        migrations.AddField(
            model_name="gatewaystate",
            name="cards_doubted_since",
            field=models.DateTimeField(help_text="While it is set, no card is taken for invalid.", null=True),
        ),
        migrations.AddField(
            model_name="gatewaystate",
            name="said_mended",
            field=models.BooleanField(default=False, help_text="And no card has been called invalid since."),
        ),
    ]
