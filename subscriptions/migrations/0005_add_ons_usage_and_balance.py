import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django_fsm
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0005_add_ons_usage_and_balance"),
        ("subscriptions", "0004_access_opened_by_staff"),
    ]

    operations = [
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
            ],
            options={
                "verbose_name": "promo code",
                "verbose_name_plural": "promo codes",
            },
        ),
        migrations.CreateModel(
            name="UsageArrival",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("day", models.DateField()),
                ("arrived_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="UsageDay",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("day", models.DateField()),
                ("quantity", models.DecimalField(decimal_places=6, max_digits=36)),
                ("last_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="UsageEvent",
            fields=[
                ("id", models.TextField(db_collation="C", primary_key=True, serialize=False)),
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
                ("start", models.DateField()),
                ("end", models.DateField()),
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
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="concession",
            name="frozen",
        ),
        migrations.RemoveConstraint(
            model_name="subscription",
            name="subscription_status_known",
        ),
        migrations.RemoveConstraint(
            model_name="subscription",
            name="one_live_subscription_per_plan",
        ),
        migrations.RemoveConstraint(
            model_name="subscription",
            name="subscription_access_fits_status",
        ),
        migrations.AddField(
            model_name="concession",
            name="amount",
            field=models.BigIntegerField(default=0, help_text="Off each period, in place of a percent."),
        ),
        migrations.AddField(
            model_name="concession",
            name="plan_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.UUIDField(),
                default=list,
                help_text="If any, it counts only on these plans.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="concession",
            name="promo_code",
            field=models.CharField(
                blank=True, help_text="The row is then a use of that code.", max_length=40
            ),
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
        migrations.AlterField(
            model_name="concession",
            name="periods",
            field=models.PositiveSmallIntegerField(default=0, help_text="Or FOR_GOOD."),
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
            model_name="terms",
            name="kind",
            field=models.CharField(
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
        pgtrigger.migrations.AddTrigger(
            model_name="concession",
            trigger=pgtrigger.compiler.Trigger(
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
        ),
        migrations.AddConstraint(
            model_name="concession",
            constraint=models.UniqueConstraint(
                condition=models.Q(("withdrawn", False), models.Q(("promo_code", ""), _negated=True)),
                fields=("promo_code", "customer"),
                name="promo_code_used_once",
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
        migrations.AddField(
            model_name="promocode",
            name="plans",
            field=models.ManyToManyField(
                blank=True,
                help_text="Leave empty for any plan.",
                related_name="+",
                to="subscriptions.plan",
                verbose_name="plans",
            ),
        ),
        migrations.AddField(
            model_name="usagearrival",
            name="customer",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="customers.customer",
            ),
        ),
        migrations.AddField(
            model_name="usageday",
            name="customer",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="usage_days",
                to="customers.customer",
            ),
        ),
        migrations.AddField(
            model_name="usageday",
            name="meter",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="subscriptions.meter",
            ),
        ),
        migrations.AddField(
            model_name="usageevent",
            name="customer",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="customers.customer",
            ),
        ),
        migrations.AddField(
            model_name="usageevent",
            name="meter",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="subscriptions.meter",
            ),
        ),
        migrations.AddField(
            model_name="usageperiod",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="usageperiod",
            name="meter",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="subscriptions.meter",
            ),
        ),
        migrations.AddField(
            model_name="usageperiod",
            name="subscription",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="usage_periods",
                to="subscriptions.subscription",
            ),
        ),
        migrations.AddConstraint(
            model_name="promocode",
            constraint=models.CheckConstraint(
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
            ),
        ),
        migrations.AddConstraint(
            model_name="usageday",
            constraint=models.UniqueConstraint(fields=("customer", "day", "meter"), name="one_usage_day"),
        ),
        migrations.AddIndex(
            model_name="usageperiod",
            index=models.Index(
                condition=models.Q(("wants_invoice", True)), fields=["end"], name="usage_wants_invoice"
            ),
        ),
        migrations.AddConstraint(
            model_name="usageperiod",
            constraint=models.CheckConstraint(
                condition=models.Q(("billed__gte", 0), ("start__lt", models.F("end"))),
                name="usage_period_valid",
            ),
        ),
        migrations.AddConstraint(
            model_name="usageperiod",
            constraint=models.UniqueConstraint(
                fields=("subscription", "meter", "start"), name="one_usage_period"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="usageperiod",
            trigger=pgtrigger.compiler.Trigger(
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
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="usageperiod",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."subscription_id" IS DISTINCT FROM (NEW."subscription_id") OR OLD."meter_id" IS DISTINCT FROM (NEW."meter_id") OR OLD."start" IS DISTINCT FROM (NEW."start") OR OLD."end" IS DISTINCT FROM (NEW."end") OR OLD."tariff" IS DISTINCT FROM (NEW."tariff") OR OLD."vat_rate" IS DISTINCT FROM (NEW."vat_rate") OR OLD."cap" IS DISTINCT FROM (NEW."cap"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="9032000e92d30e96b841366374a2b41937c447b0",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_4f957",
                    table="subscriptions_usageperiod",
                    when="BEFORE",
                ),
            ),
        ),
    ]
