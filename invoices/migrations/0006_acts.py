import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0006_acts"),
        ("invoices", "0005_add_ons_usage_and_balance"),
    ]

    operations = [
        migrations.CreateModel(
            name="Act",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.CharField(max_length=50, unique=True, verbose_name="number")),
                ("serial", models.BigIntegerField(null=True, unique=True)),
                ("issue_date", models.DateField(verbose_name="date")),
                ("issued_at", models.DateTimeField(verbose_name="issued")),
                ("currency", models.CharField(max_length=3, verbose_name="currency")),
                ("seller", models.JSONField()),
                ("buyer", models.JSONField()),
                ("total", models.BigIntegerField(verbose_name="total")),
                ("vat", models.BigIntegerField(verbose_name="VAT")),
                (
                    "corrects",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="corrections",
                        to="invoices.act",
                        verbose_name="corrects",
                    ),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="customers.customer",
                        verbose_name="customer",
                    ),
                ),
            ],
            options={
                "verbose_name": "act",
                "verbose_name_plural": "acts",
            },
        ),
        migrations.CreateModel(
            name="ActLine",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "month",
                    models.DateField(
                        help_text="In which it was served. Empty if acts go by period.", null=True
                    ),
                ),
                ("item", models.CharField(help_text="See invoices.acts.items.", max_length=50)),
                ("item_name", models.TextField()),
                ("description", models.TextField(verbose_name="description")),
                ("quantity", models.PositiveIntegerField(default=1)),
                ("start", models.DateField(null=True)),
                ("end", models.DateField(null=True)),
                ("amount", models.BigIntegerField(help_text="VAT included.")),
                (
                    "vat_rate",
                    models.CharField(
                        choices=[
                            ("none", "No VAT"),
                            ("0", "0%"),
                            ("5", "5%"),
                            ("7", "7%"),
                            ("10", "10%"),
                            ("22", "22%"),
                        ],
                        max_length=4,
                    ),
                ),
                ("vat", models.BigIntegerField()),
                (
                    "act",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="lines", to="invoices.act"
                    ),
                ),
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
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="invoices.invoice",
                    ),
                ),
                (
                    "receivable",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="act_lines",
                        to="invoices.receivable",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="act",
            index=models.Index(fields=["issue_date", "id"], name="act_by_date"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="act",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="35bfc35cd346697f5cb00e23dcc6b7d4680ce9d6",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_c290b",
                    table="invoices_act",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="act",
            trigger=pgtrigger.compiler.Trigger(
                name="gap_free",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT (NEW.serial IS NULL OR EXISTS (SELECT FROM invoices_act WHERE serial = NEW.serial - 1) OR EXISTS (SELECT FROM invoices_counter WHERE series = 'invoices_act' AND first = NEW.serial)) THEN RAISE check_violation USING MESSAGE = 'The number leaves a gap'; END IF; RETURN NULL;",
                    hash="41871f06bef1034ef115232d42c9b6bc30099a71",
                    operation="INSERT",
                    pgid="pgtrigger_gap_free_bfb1f",
                    table="invoices_act",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="act",
            trigger=pgtrigger.compiler.Trigger(
                name="lines_add_up",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT (SELECT coalesce(sum(amount) = NEW.total AND sum(vat) = NEW.vat, false) FROM invoices_actline WHERE act_id = NEW.id) THEN RAISE check_violation USING MESSAGE = 'The lines do not add up to the total'; END IF; RETURN NULL;",
                    hash="44ae5a51d3add0eb63093095f8431e24154959c3",
                    operation="INSERT",
                    pgid="pgtrigger_lines_add_up_a49e3",
                    table="invoices_act",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="actline",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="c85e1095f4f37c694a1ce9fce1456330b92682a3",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_03bc6",
                    table="invoices_actline",
                    when="BEFORE",
                ),
            ),
        ),
    ]
