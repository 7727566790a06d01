"""A case for each receivable, which billing's migrations link; early promises and withdrawn extensions."""

import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

from core.migrating import QuickMigration


class Migration(QuickMigration):
    dependencies = [("dunning", "0002_presets"), ("invoices", "0002_release_0_2")]

    operations = [
        migrations.AlterModelTable("Threat", "dunning_threat"),
        migrations.RenameModel("Threat", "LimitBreach"),
        migrations.AlterField(
            model_name="policyassignment",
            name="default_for",
            field=models.CharField(
                blank=True,
                choices=[
                    ("card", "Saved card or SBP"),
                    ("link", "Payment link"),
                    ("transfer", "Bank transfer in advance"),
                    ("government", "Bank transfer, government customers"),
                    ("postpaid", "Bank transfer in arrears"),
                ],
                max_length=10,
                verbose_name="default for",
            ),
        ),
        migrations.AlterField(
            model_name="policyversion",
            name="charge_days",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.SmallIntegerField(),
                blank=True,
                default=list,
                help_text="For saved cards and SBP accounts. If empty, they are charged once, on day 0.",
                size=None,
                verbose_name="charge days",
            ),
        ),
        migrations.AddField(
            model_name="case",
            name="receivable",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="case",
                to="invoices.receivable",
            ),
        ),
        migrations.RemoveConstraint(
            model_name="hold",
            name="one_customers_word",
        ),
        migrations.AlterField(
            model_name="hold",
            name="kind",
            field=models.CharField(
                choices=[
                    ("claimed", "the customer says it is paid"),
                    ("promised", "the customer promised to pay"),
                    ("extended", "grace was extended"),
                    ("withdrawn", "the extension was withdrawn"),
                    ("kept", "a letter named a later day"),
                    ("approved", "suspension was approved"),
                ],
                max_length=10,
                verbose_name="kind",
            ),
        ),
        migrations.AddField(
            model_name="hold",
            name="is_early",
            field=models.BooleanField(
                default=False,
                help_text="The customer's word, given before it was needed. It can be given again.",
            ),
        ),
        migrations.AddConstraint(
            model_name="hold",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_early", False), ("kind__in", ["claimed", "promised"])),
                fields=("thread",),
                name="one_customers_word",
            ),
        ),
    ]
