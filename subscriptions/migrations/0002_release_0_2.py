"""Terms and concessions, which billing's migrations fill; add-ons, promo codes, pauses and usage."""

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django_fsm
import pgtrigger.compiler
from django.db import migrations, models

import core.ids
from core.migrating import QuickMigration


class Migration(QuickMigration):
    dependencies = [("subscriptions", "0001_initial"), ("customers", "0002_release_0_2")]

    operations = [
        migrations.CreateModel(
            name="Concession",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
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
                    "subscription",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="concessions",
                        to="subscriptions.subscription",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("discount", "Discount"),
                            ("gift", "Gift"),
                            ("trial", "Trial"),
                            ("gap", "Gap"),
                            ("late_start", "Late Start"),
                        ],
                        max_length=10,
                    ),
                ),
                ("given_on", models.DateField()),
                ("starts_on", models.DateField()),
                ("days", models.PositiveIntegerField(default=0)),
                ("percent", models.PositiveSmallIntegerField(default=0)),
                (
                    "amount",
                    models.BigIntegerField(default=0, help_text="Off each period, in place of a percent."),
                ),
                ("periods", models.PositiveSmallIntegerField(default=0, help_text="Or FOR_GOOD.")),
                (
                    "promo_code",
                    models.CharField(
                        blank=True, help_text="The row is then a use of that code.", max_length=40
                    ),
                ),
                (
                    "plan_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        default=list,
                        help_text="If any, it counts only on these plans.",
                        size=None,
                    ),
                ),
                ("withdrawn", models.BooleanField(default=False)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("percent__lte", 100)), name="concession_percent_valid"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("withdrawn", False), models.Q(("promo_code", ""), _negated=True)),
                        fields=("promo_code", "customer"),
                        name="promo_code_used_once",
                    ),
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="never_deleted",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                            hash="c7af3db5f82362d1d8926482155a4ddda3c09a60",
                            operation="DELETE",
                            pgid="pgtrigger_never_deleted_c1fd6",
                            table="subscriptions_concession",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="frozen",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."subscription_id" IS DISTINCT FROM (NEW."subscription_id") OR OLD."kind" IS DISTINCT FROM (NEW."kind") OR OLD."given_on" IS DISTINCT FROM (NEW."given_on") OR OLD."starts_on" IS DISTINCT FROM (NEW."starts_on") OR OLD."days" IS DISTINCT FROM (NEW."days") OR OLD."percent" IS DISTINCT FROM (NEW."percent") OR OLD."amount" IS DISTINCT FROM (NEW."amount") OR OLD."periods" IS DISTINCT FROM (NEW."periods") OR OLD."promo_code" IS DISTINCT FROM (NEW."promo_code") OR OLD."plan_ids" IS DISTINCT FROM (NEW."plan_ids"))',
                            func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                            hash="a3aa2b4e90d4848acd29b38163a166854be9c8ab",
                            operation="UPDATE",
                            pgid="pgtrigger_frozen_9fac6",
                            table="subscriptions_concession",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Terms",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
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
                    "subscription",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="terms",
                        to="subscriptions.subscription",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("start", "Start"),
                            ("plan", "Plan"),
                            ("seats", "Seats"),
                            ("price", "Price"),
                            ("add_on", "Add On"),
                        ],
                        max_length=6,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("offered", "Awaiting payment"),
                            ("announcing", "Awaiting its letter"),
                            ("agreed", "Planned"),
                            ("withdrawn", "Dropped"),
                        ],
                        default="agreed",
                        max_length=10,
                    ),
                ),
                ("starts_on", models.DateField(help_text="Of a start: any day on which a period begins.")),
                (
                    "waits_for_period",
                    models.BooleanField(
                        default=False,
                        help_text="It takes effect with the first period that begins on or after its day.",
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.plan",
                    ),
                ),
                ("quantity", models.PositiveIntegerField(null=True)),
                ("price", models.BigIntegerField(null=True)),
                ("negotiated", models.BooleanField(default=False, help_text="A price move spares it.")),
                ("anchor_day", models.PositiveSmallIntegerField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "announcing")), fields=["id"], name="terms_announcing"
                    )
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="never_deleted",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                            hash="b53e93f1f6496cf125da3872e2d46c47cf61595b",
                            operation="DELETE",
                            pgid="pgtrigger_never_deleted_fff5d",
                            table="subscriptions_terms",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="frozen",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."subscription_id" IS DISTINCT FROM (NEW."subscription_id") OR OLD."kind" IS DISTINCT FROM (NEW."kind") OR OLD."waits_for_period" IS DISTINCT FROM (NEW."waits_for_period") OR OLD."plan_id" IS DISTINCT FROM (NEW."plan_id") OR OLD."quantity" IS DISTINCT FROM (NEW."quantity") OR OLD."price" IS DISTINCT FROM (NEW."price") OR OLD."negotiated" IS DISTINCT FROM (NEW."negotiated") OR OLD."anchor_day" IS DISTINCT FROM (NEW."anchor_day"))',
                            func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                            hash="1ae9c653f478cce29989359ab1ecc4b24b7bbad1",
                            operation="UPDATE",
                            pgid="pgtrigger_frozen_a67c9",
                            table="subscriptions_terms",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Meter",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("code", models.SlugField(max_length=60, unique=True, verbose_name="code")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                (
                    "unit",
                    models.CharField(blank=True, help_text="Such as GB.", max_length=40, verbose_name="unit"),
                ),
                (
                    "aggregation",
                    models.CharField(
                        choices=[
                            ("sum", "the sum of all values"),
                            ("max", "the largest value"),
                            ("last", "the last value"),
                        ],
                        default="sum",
                        max_length=4,
                        verbose_name="counts",
                    ),
                ),
            ],
            options={
                "verbose_name": "meter",
                "verbose_name_plural": "meters",
            },
        ),
        migrations.CreateModel(
            name="PromoCode",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "code",
                    models.CharField(
                        help_text="Letter case does not matter.",
                        max_length=40,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[\\w-]+\\Z", "Use only letters, digits, hyphens and underscores."
                            )
                        ],
                        verbose_name="code",
                    ),
                ),
                (
                    "percent",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="percent off",
                    ),
                ),
                (
                    "amount",
                    models.BigIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="amount off",
                    ),
                ),
                (
                    "currency",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("RUB", "RUB"),
                            ("USD", "USD"),
                            ("EUR", "EUR"),
                            ("GBP", "GBP"),
                            ("BYN", "BYN"),
                            ("KZT", "KZT"),
                            ("CNY", "CNY"),
                            ("AED", "AED"),
                        ],
                        max_length=3,
                        verbose_name="currency",
                    ),
                ),
                (
                    "periods",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="Leave empty for a discount that never ends.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(120),
                        ],
                        verbose_name="periods",
                    ),
                ),
                ("expires_on", models.DateField(blank=True, null=True, verbose_name="last day to use it")),
                (
                    "max_uses",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="limit of uses",
                    ),
                ),
                ("new_customers_only", models.BooleanField(default=False, verbose_name="new customers only")),
                (
                    "plans",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Leave empty for any plan.",
                        related_name="+",
                        to="subscriptions.plan",
                        verbose_name="plans",
                    ),
                ),
            ],
            options={
                "verbose_name": "promo code",
                "verbose_name_plural": "promo codes",
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("amount", None), ("percent__isnull", False)),
                            models.Q(
                                ("amount__isnull", False),
                                ("percent", None),
                                models.Q(("currency", ""), _negated=True),
                            ),
                            _connector="OR",
                        ),
                        name="promo_code_has_one_size",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="UsageArrival",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "customer",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="customers.customer",
                    ),
                ),
                ("day", models.DateField()),
                ("arrived_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="UsageDay",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "customer",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="usage_days",
                        to="customers.customer",
                    ),
                ),
                (
                    "meter",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.meter",
                    ),
                ),
                ("day", models.DateField()),
                ("quantity", models.DecimalField(decimal_places=6, max_digits=36)),
                ("last_at", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("customer", "day", "meter"), name="one_usage_day")
                ],
            },
        ),
        migrations.CreateModel(
            name="UsageEvent",
            fields=[
                ("id", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                (
                    "customer",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="customers.customer",
                    ),
                ),
                (
                    "meter",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="subscriptions.meter",
                    ),
                ),
                ("quantity", models.DecimalField(decimal_places=6, max_digits=21)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="UsagePeriod",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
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
                    "subscription",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="usage_periods",
                        to="subscriptions.subscription",
                    ),
                ),
                (
                    "meter",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.meter",
                    ),
                ),
                ("start", models.DateField()),
                ("end", models.DateField()),
                (
                    "whole_start",
                    models.DateField(
                        help_text="Of the whole period. A suspension cuts one into parts, which share its cap and its levels."
                    ),
                ),
                ("tariff", models.JSONField()),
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
                (
                    "cap",
                    models.BigIntegerField(help_text="For all the meters of these days together.", null=True),
                ),
                ("billed", models.BigIntegerField(default=0)),
                (
                    "wants_invoice",
                    models.BooleanField(
                        default=True,
                        help_text="Otherwise whatever is unbilled waits for the subscription's next invoice.",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("wants_invoice", True)),
                        fields=["end"],
                        name="usage_wants_invoice",
                    )
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("billed__gte", 0), ("start__lt", models.F("end"))),
                        name="usage_period_valid",
                    ),
                    models.UniqueConstraint(
                        fields=("subscription", "meter", "start"), name="one_usage_period"
                    ),
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="never_deleted",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                            hash="5ead9a9adc523e18746e3677ec38b6bc0d114491",
                            operation="DELETE",
                            pgid="pgtrigger_never_deleted_25482",
                            table="subscriptions_usageperiod",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="frozen",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."subscription_id" IS DISTINCT FROM (NEW."subscription_id") OR OLD."meter_id" IS DISTINCT FROM (NEW."meter_id") OR OLD."start" IS DISTINCT FROM (NEW."start") OR OLD."end" IS DISTINCT FROM (NEW."end") OR OLD."whole_start" IS DISTINCT FROM (NEW."whole_start") OR OLD."tariff" IS DISTINCT FROM (NEW."tariff") OR OLD."vat_rate" IS DISTINCT FROM (NEW."vat_rate") OR OLD."cap" IS DISTINCT FROM (NEW."cap"))',
                            func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                            hash="def97af8c557bd81fafc103fad1ce4b54c2e05a4",
                            operation="UPDATE",
                            pgid="pgtrigger_frozen_4f957",
                            table="subscriptions_usageperiod",
                            when="BEFORE",
                        ),
                    ),
                ],
            },
        ),
        migrations.AddField(
            model_name="plan",
            name="can_pause",
            field=models.BooleanField(default=False, verbose_name="customers can pause it"),
        ),
        migrations.AddField(
            model_name="plan",
            name="group",
            field=models.SlugField(
                blank=True,
                db_index=False,
                help_text="A customer holds one plan of a group at a time.",
                max_length=60,
                verbose_name="group",
            ),
        ),
        migrations.AddField(
            model_name="plan",
            name="kind",
            field=models.CharField(
                choices=[("base", "Base plan"), ("add_on", "Add-on")],
                default="base",
                max_length=6,
                verbose_name="kind",
            ),
        ),
        migrations.AddField(
            model_name="plan",
            name="usage",
            field=models.JSONField(blank=True, default=list, verbose_name="usage"),
        ),
        migrations.RemoveConstraint(
            model_name="subscription",
            name="subscription_status_known",
        ),
        migrations.RemoveConstraint(
            model_name="subscription",
            name="subscription_access_fits_status",
        ),
        migrations.RemoveConstraint(
            model_name="subscription",
            name="one_live_subscription_per_plan",
        ),
        migrations.AlterField(
            model_name="subscription",
            name="collection",
            field=models.CharField(
                choices=[
                    ("card", "Saved card or SBP"),
                    ("link", "Payment link"),
                    ("transfer", "Bank transfer in advance"),
                    ("postpaid", "Bank transfer in arrears"),
                ],
                max_length=10,
                verbose_name="paid by",
            ),
        ),
        migrations.AlterField(
            model_name="subscription",
            name="status",
            field=django_fsm.FSMField(
                choices=[
                    ("pending", "Awaiting first payment"),
                    ("trialing", "On trial"),
                    ("active", "Active"),
                    ("past_due", "Past due"),
                    ("suspended", "Suspended"),
                    ("paused", "Paused"),
                    ("cancelled", "Cancelled"),
                ],
                max_length=10,
                protected=True,
                verbose_name="status",
            ),
        ),
        migrations.AlterField(
            model_name="subscription",
            name="status_reason",
            field=models.CharField(
                choices=[
                    ("created", "created"),
                    ("imported", "imported"),
                    ("paid", "paid"),
                    ("dunning", "non-payment"),
                    ("customer", "the customer's choice"),
                    ("staff", "a staff decision"),
                    ("trial_ended", "the trial ended"),
                    ("lapsed", "not paid in time"),
                    ("retention", "suspended for too long"),
                    ("changed", "the terms changed"),
                    ("pause_began", "the pause began"),
                    ("pause_ended", "the pause ended"),
                ],
                max_length=20,
                verbose_name="reason",
            ),
        ),
        migrations.AlterField(
            model_name="subscription",
            name="cancel_reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("created", "created"),
                    ("imported", "imported"),
                    ("paid", "paid"),
                    ("dunning", "non-payment"),
                    ("customer", "the customer's choice"),
                    ("staff", "a staff decision"),
                    ("trial_ended", "the trial ended"),
                    ("lapsed", "not paid in time"),
                    ("retention", "suspended for too long"),
                    ("changed", "the terms changed"),
                    ("pause_began", "the pause began"),
                    ("pause_ended", "the pause ended"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="subscription",
            name="add_ons",
            field=models.JSONField(default=list, help_text="Each with its plan's code, quantity and price."),
        ),
        migrations.AddField(
            model_name="subscription",
            name="cap_floor",
            field=models.BigIntegerField(
                default=0, help_text="What had been run up when the cap was last set."
            ),
        ),
        migrations.AddField(
            model_name="subscription",
            name="metered_from",
            field=models.DateField(
                blank=True, help_text="The running period of usage began then.", null=True
            ),
        ),
        migrations.AddField(
            model_name="subscription",
            name="paused_until",
            field=models.DateField(blank=True, null=True, verbose_name="paused until"),
        ),
        migrations.AddField(
            model_name="subscription",
            name="pauses_on",
            field=models.DateField(blank=True, null=True, verbose_name="pause starts"),
        ),
        migrations.AddField(
            model_name="subscription",
            name="usage_cap",
            field=models.BigIntegerField(blank=True, null=True, verbose_name="spending cap"),
        ),
        migrations.AddField(
            model_name="subscription",
            name="usage_told",
            field=models.JSONField(default=list, help_text="The thresholds that have been announced."),
        ),
        migrations.AddField(
            model_name="subscription",
            name="ended_on",
            field=models.DateField(
                editable=False,
                help_text="Money kept for later days is earned on this one. Empty if 0.1.0 ended it, whose revenue stands.",
                null=True,
            ),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        ["pending", "trialing", "active", "past_due", "suspended", "paused", "cancelled"],
                    )
                ),
                name="subscription_status_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("access", "full"), ("status__in", ["trialing", "active"])),
                    ("status", "past_due"),
                    models.Q(("grace_ends_on__isnull", False), ("status", "suspended")),
                    models.Q(("access", "none"), ("paused_until__isnull", False), ("status", "paused")),
                    models.Q(("access", "none"), ("status__in", ["pending", "suspended", "cancelled"])),
                    _connector="OR",
                ),
                name="subscription_access_fits_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("status__in", ["pending", "trialing", "active", "past_due", "suspended", "paused"])
                ),
                fields=("customer", "plan"),
                name="one_live_subscription_per_plan",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("paused_until__isnull", False)),
                fields=["paused_until"],
                name="subscription_pauses",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("metered_from__isnull", False)),
                fields=["metered_from"],
                name="subscription_metered",
            ),
        ),
    ]
