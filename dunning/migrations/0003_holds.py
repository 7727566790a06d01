import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0001_initial"),
        ("dunning", "0002_presets"),
        ("invoices", "0002_reissues_and_write_offs"),
    ]

    operations = [
        migrations.AddField(
            model_name="case",
            name="held_for",
            field=models.CharField(blank=True, help_text="What is holding it now.", max_length=20),
        ),
        migrations.AddField(
            model_name="case",
            name="last_held_on",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("thread", models.TextField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("claimed", "the customer says it is paid"),
                            ("promised", "the customer promised to pay"),
                            ("extended", "grace was extended"),
                            ("approved", "suspension was approved"),
                        ],
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                ("until", models.DateField(help_text="The day dunning goes on.")),
                ("promised_date", models.DateField(blank=True, null=True)),
                ("note", models.TextField(blank=True, verbose_name="note")),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("created_by", models.TextField(verbose_name="created by")),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="customers.customer",
                        verbose_name="customer",
                    ),
                ),
                (
                    "invoice",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="holds",
                        to="invoices.invoice",
                        verbose_name="invoice",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("kind__in", ["claimed", "promised"])),
                        fields=("thread",),
                        name="one_customers_word",
                    )
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="hold",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="0abd7bfbb60d7f4f253c40f7490809eb84f974cd",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_804bf",
                    table="dunning_hold",
                    when="BEFORE",
                ),
            ),
        ),
    ]
