import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0012_also_pays"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="trial_extras",
            field=models.JSONField(default=dict, help_text="Its `add_ons` by code, and its `promo_code`."),
        ),
        migrations.AddField(
            model_name="consent",
            name="covers_one_offs",
            field=models.BooleanField(default=False, verbose_name="covers one-off charges"),
        ),
        migrations.AddField(
            model_name="consent",
            name="rates",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                blank=True,
                default=list,
                help_text="Those of usage that it names, each a `tariffs.quotation`; or ANY_RATES.",
                size=None,
            ),
        ),
    ]
