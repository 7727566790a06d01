import django.contrib.postgres.fields
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="BankPoll",
            fields=[
                (
                    "account",
                    models.CharField(
                        max_length=20, primary_key=True, serialize=False, verbose_name="account number"
                    ),
                ),
                ("tried_at", models.DateTimeField(verbose_name="last asked")),
                ("error", models.TextField(blank=True, verbose_name="error")),
            ],
        ),
        migrations.CreateModel(
            name="BankStatement",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[("file", "Uploaded file"), ("api", "The bank's API")],
                        max_length=4,
                        verbose_name="source",
                    ),
                ),
                ("file_name", models.TextField(blank=True, verbose_name="file name")),
                ("imported_at", models.DateTimeField(verbose_name="imported at")),
                ("imported_by", models.TextField(verbose_name="imported by")),
                ("first_date", models.DateField(blank=True, null=True, verbose_name="first day")),
                ("last_date", models.DateField(blank=True, null=True, verbose_name="last day")),
                ("incoming", models.PositiveIntegerField(verbose_name="incoming transfers")),
                ("known", models.PositiveIntegerField(verbose_name="already known")),
                (
                    "remarks",
                    models.JSONField(default=list, help_text="Pairs of a wording's name and its values."),
                ),
            ],
            options={
                "verbose_name": "bank statement",
                "verbose_name_plural": "bank statements",
            },
        ),
        migrations.CreateModel(
            name="BankTransfer",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("key", models.CharField(max_length=64, unique=True)),
                (
                    "twin_key",
                    models.CharField(
                        db_index=True, help_text="The key of its first occurrence.", max_length=64
                    ),
                ),
                ("content_key", models.CharField(max_length=64)),
                ("loose_key", models.CharField(db_index=True, max_length=64)),
                ("account", models.TextField(verbose_name="credited to account")),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("currency", models.CharField(max_length=3, verbose_name="currency")),
                ("posted_date", models.DateField(verbose_name="payment date")),
                ("document_date", models.DateField(verbose_name="date of the payment order")),
                ("document_number", models.TextField(blank=True, verbose_name="number of the payment order")),
                ("purpose", models.TextField(blank=True, verbose_name="purpose of the payment")),
                ("unbroken_purpose", models.TextField(blank=True)),
                ("payer_name", models.TextField(blank=True, verbose_name="payer")),
                ("payer_inn", models.CharField(blank=True, max_length=12, verbose_name="payer's INN")),
                ("payer_kpp", models.TextField(blank=True, verbose_name="payer's KPP")),
                ("payer_account", models.TextField(blank=True, verbose_name="payer's account")),
                ("payer_bik", models.TextField(blank=True, verbose_name="payer's BIK")),
                ("bank_id", models.TextField(blank=True)),
                ("occurrence", models.PositiveIntegerField()),
                (
                    "flags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=20), blank=True, default=list, size=None
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("review", "Waiting for review"),
                            ("booked", "Booked"),
                            ("linked", "Linked to a confirmation"),
                            ("ignored", "Ignored"),
                        ],
                        max_length=10,
                        verbose_name="outcome",
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        help_text="A key of `payments.bank.labels.REASONS`.",
                        max_length=30,
                        verbose_name="reason",
                    ),
                ),
                ("queued_on", models.DateField(blank=True, null=True, verbose_name="waiting since")),
                ("decided_at", models.DateTimeField(blank=True, null=True, verbose_name="decided at")),
                ("decided_by", models.TextField(blank=True, verbose_name="decided by")),
                (
                    "undone",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="How many times its booking was undone."
                    ),
                ),
                (
                    "refused_invoices",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), blank=True, default=list, size=None
                    ),
                ),
                (
                    "receipt_issued_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="54-FZ receipt issued"),
                ),
            ],
            options={
                "verbose_name": "bank transfer",
                "verbose_name_plural": "bank transfers",
            },
        ),
        migrations.CreateModel(
            name="Booking",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("undone_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="CoveredDays",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("account", models.CharField(max_length=20, verbose_name="account number")),
                ("first_date", models.DateField(verbose_name="first day")),
                ("last_date", models.DateField(verbose_name="last day")),
            ],
            options={
                "verbose_name": "days covered by statements",
                "verbose_name_plural": "days covered by statements",
            },
        ),
        migrations.CreateModel(
            name="IgnoreRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("payer_inn", models.CharField(blank=True, max_length=12, verbose_name="payer's INN")),
                (
                    "payer_account",
                    models.CharField(blank=True, max_length=40, verbose_name="payer's account"),
                ),
                ("words", models.CharField(blank=True, max_length=210, verbose_name="words in the purpose")),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("created_by", models.TextField(verbose_name="created by")),
            ],
            options={
                "verbose_name": "ignore rule",
                "verbose_name_plural": "ignore rules",
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="bankstatement",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="c0947a2f98587a4c4bfb20f3061aa4459ddb8aa1",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_8da04",
                    table="payments_bankstatement",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="banktransfer",
            name="resembles",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="payments.banktransfer",
                verbose_name="may repeat",
            ),
        ),
        migrations.AddField(
            model_name="banktransfer",
            name="statement",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="transfers",
                to="payments.bankstatement",
                verbose_name="bank statement",
            ),
        ),
        migrations.AddField(
            model_name="booking",
            name="payment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="bookings", to="payments.payment"
            ),
        ),
        migrations.AddField(
            model_name="booking",
            name="transfer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="bookings",
                to="payments.banktransfer",
            ),
        ),
        migrations.AddConstraint(
            model_name="covereddays",
            constraint=models.CheckConstraint(
                condition=models.Q(("first_date__lte", models.F("last_date"))), name="covered_days_in_order"
            ),
        ),
        migrations.AddConstraint(
            model_name="ignorerule",
            constraint=models.CheckConstraint(
                condition=models.Q(("payer_account", ""), ("payer_inn", ""), ("words", ""), _negated=True),
                name="ignore_rule_has_a_condition",
            ),
        ),
        migrations.AddConstraint(
            model_name="ignorerule",
            constraint=models.UniqueConstraint(
                fields=("payer_inn", "payer_account", "words"), name="ignore_rule_once"
            ),
        ),
        migrations.AddIndex(
            model_name="banktransfer",
            index=models.Index(
                condition=models.Q(("outcome", "review")), fields=["payer_inn"], name="transfer_in_review"
            ),
        ),
        migrations.AddIndex(
            model_name="banktransfer",
            index=models.Index(
                condition=models.Q(("bank_id", ""), _negated=True),
                fields=["bank_id"],
                name="transfer_bank_id",
            ),
        ),
        migrations.AddConstraint(
            model_name="banktransfer",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount__gt", 0)), name="transfer_positive"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="banktransfer",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="df52c91ef63444fcb542f4b9b2b07a4e055d96d8",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_c17fc",
                    table="payments_banktransfer",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="banktransfer",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."statement_id" IS DISTINCT FROM (NEW."statement_id") OR OLD."key" IS DISTINCT FROM (NEW."key") OR OLD."twin_key" IS DISTINCT FROM (NEW."twin_key") OR OLD."content_key" IS DISTINCT FROM (NEW."content_key") OR OLD."loose_key" IS DISTINCT FROM (NEW."loose_key") OR OLD."account" IS DISTINCT FROM (NEW."account") OR OLD."amount" IS DISTINCT FROM (NEW."amount") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."posted_date" IS DISTINCT FROM (NEW."posted_date") OR OLD."document_date" IS DISTINCT FROM (NEW."document_date") OR OLD."document_number" IS DISTINCT FROM (NEW."document_number") OR OLD."purpose" IS DISTINCT FROM (NEW."purpose") OR OLD."unbroken_purpose" IS DISTINCT FROM (NEW."unbroken_purpose") OR OLD."payer_name" IS DISTINCT FROM (NEW."payer_name") OR OLD."payer_inn" IS DISTINCT FROM (NEW."payer_inn") OR OLD."payer_kpp" IS DISTINCT FROM (NEW."payer_kpp") OR OLD."payer_account" IS DISTINCT FROM (NEW."payer_account") OR OLD."payer_bik" IS DISTINCT FROM (NEW."payer_bik") OR OLD."bank_id" IS DISTINCT FROM (NEW."bank_id") OR OLD."occurrence" IS DISTINCT FROM (NEW."occurrence") OR OLD."flags" IS DISTINCT FROM (NEW."flags") OR OLD."resembles_id" IS DISTINCT FROM (NEW."resembles_id"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="d8cb9b24bae116ae8f0841f1ed41d35a6c447dc9",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_d4fe2",
                    table="payments_banktransfer",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="booking",
            constraint=models.UniqueConstraint(
                condition=models.Q(("undone_at", None)), fields=("payment",), name="payment_has_one_transfer"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="booking",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="0c783019121077640a095510eab918324f75fd21",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_e49bf",
                    table="payments_booking",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="booking",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."transfer_id" IS DISTINCT FROM (NEW."transfer_id") OR OLD."payment_id" IS DISTINCT FROM (NEW."payment_id"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="ff21d1c2e274584486e2c4117c0ec31208bd01dc",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_8c74e",
                    table="payments_booking",
                    when="BEFORE",
                ),
            ),
        ),
    ]
