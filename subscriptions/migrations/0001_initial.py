import django.contrib.postgres.constraints
import django.contrib.postgres.fields.ranges
import django.core.validators
import django.db.models.deletion
import django_fsm
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("customers", "0001_initial"),
        ("invoices", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Plan",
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
                    "price",
                    models.BigIntegerField(
                        help_text="Per seat, VAT included. Existing subscriptions keep the price they have.",
                        verbose_name="price",
                    ),
                ),
                (
                    "currency",
                    models.CharField(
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
                        default="RUB",
                        max_length=3,
                        verbose_name="currency",
                    ),
                ),
                (
                    "interval",
                    models.CharField(
                        choices=[("day", "day"), ("week", "week"), ("month", "month"), ("year", "year")],
                        default="month",
                        max_length=5,
                        verbose_name="interval",
                    ),
                ),
                (
                    "interval_count",
                    models.PositiveSmallIntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(366),
                        ],
                        verbose_name="intervals in a period",
                    ),
                ),
                (
                    "vat",
                    models.CharField(
                        choices=[
                            ("none", "No VAT"),
                            ("0", "0%"),
                            ("5", "5%"),
                            ("7", "7%"),
                            ("10", "10%"),
                            ("22", "22%"),
                        ],
                        default="none",
                        max_length=4,
                        verbose_name="VAT rate",
                    ),
                ),
                (
                    "next_vat",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("none", "No VAT"),
                            ("0", "0%"),
                            ("5", "5%"),
                            ("7", "7%"),
                            ("10", "10%"),
                            ("22", "22%"),
                        ],
                        max_length=4,
                        verbose_name="next VAT rate",
                    ),
                ),
                (
                    "next_vat_from",
                    models.DateField(blank=True, null=True, verbose_name="next VAT rate applies from"),
                ),
                (
                    "trial_days",
                    models.PositiveSmallIntegerField(
                        default=0,
                        validators=[django.core.validators.MaxValueValidator(366)],
                        verbose_name="trial days",
                    ),
                ),
                (
                    "trial_needs_card",
                    models.BooleanField(
                        default=False, verbose_name="checkout asks for a card before the trial"
                    ),
                ),
                ("is_public", models.BooleanField(default=True, verbose_name="customers can choose it")),
                (
                    "features",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="A list of names, or an object of names and values.",
                        verbose_name="features",
                    ),
                ),
            ],
            options={
                "verbose_name": "plan",
                "verbose_name_plural": "plans",
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("interval_count__gte", 1), ("price__gte", 0)),
                        name="plan_terms_valid",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Subscription",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("quantity", models.PositiveIntegerField(default=1, verbose_name="seats")),
                ("price", models.BigIntegerField(verbose_name="price per seat")),
                ("discount_percent", models.PositiveSmallIntegerField(default=0, verbose_name="discount, %")),
                (
                    "discount_periods",
                    models.PositiveSmallIntegerField(default=0, verbose_name="discounted periods left"),
                ),
                (
                    "collection",
                    models.CharField(
                        choices=[
                            ("card", "Saved card"),
                            ("link", "Payment link"),
                            ("transfer", "Bank transfer in advance"),
                            ("postpaid", "Bank transfer in arrears"),
                        ],
                        max_length=10,
                        verbose_name="paid by",
                    ),
                ),
                (
                    "status",
                    django_fsm.FSMField(
                        choices=[
                            ("pending", "Awaiting first payment"),
                            ("trialing", "On trial"),
                            ("active", "Active"),
                            ("past_due", "Past due"),
                            ("suspended", "Suspended"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=10,
                        protected=True,
                        verbose_name="status",
                    ),
                ),
                (
                    "status_reason",
                    models.CharField(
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
                        ],
                        max_length=20,
                        verbose_name="reason",
                    ),
                ),
                ("status_changed_at", models.DateTimeField(verbose_name="status since")),
                ("started_at", models.DateTimeField(verbose_name="created")),
                (
                    "touched_at",
                    models.DateTimeField(
                        help_text="When something last happened that may have made work due."
                    ),
                ),
                ("anchor", models.DateField()),
                ("anchor_day", models.PositiveSmallIntegerField()),
                ("paid_until", models.DateField(verbose_name="paid until")),
                ("billed_until", models.DateField(help_text="The first day that no invoice covers yet.")),
                (
                    "catch_up_until",
                    models.DateField(
                        blank=True,
                        help_text="Periods that start by this day are billed however late they are.",
                        null=True,
                    ),
                ),
                ("trial_ends_on", models.DateField(blank=True, null=True, verbose_name="trial ends")),
                ("cancel_on", models.DateField(blank=True, null=True, verbose_name="ends on")),
                (
                    "cancel_reason",
                    models.CharField(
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
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "leaving_reason",
                    models.CharField(blank=True, max_length=40, verbose_name="reason for leaving"),
                ),
                ("leaving_comment", models.TextField(blank=True, verbose_name="comment on leaving")),
                (
                    "awaiting_release",
                    models.BooleanField(default=False, verbose_name="imported, not yet released"),
                ),
                (
                    "access",
                    models.CharField(
                        choices=[("full", "Full"), ("limited", "Limited"), ("none", "None")],
                        max_length=7,
                        verbose_name="access",
                    ),
                ),
                ("grace_ends_on", models.DateField(blank=True, null=True, verbose_name="access closes")),
                (
                    "suspends_on",
                    models.DateField(blank=True, help_text="Set once the final warning is out.", null=True),
                ),
                ("keeps_anchor", models.BooleanField(default=False)),
                ("overdue_invoice_limit", models.PositiveSmallIntegerField(blank=True, null=True)),
                ("overdue_day_limit", models.PositiveSmallIntegerField(blank=True, null=True)),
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
                    "fallback_plan",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.plan",
                    ),
                ),
                (
                    "first_plan",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.plan",
                    ),
                ),
                (
                    "imported_plan",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.plan",
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        to="subscriptions.plan",
                        verbose_name="plan",
                    ),
                ),
            ],
            options={
                "verbose_name": "subscription",
                "verbose_name_plural": "subscriptions",
            },
        ),
        migrations.CreateModel(
            name="PlanChange",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planned", "Planned"),
                            ("awaiting_payment", "Awaiting payment"),
                            ("applied", "Applied"),
                            ("dropped", "Dropped"),
                        ],
                        max_length=20,
                        verbose_name="status",
                    ),
                ),
                ("effective_date", models.DateField(verbose_name="from")),
                (
                    "covers_until",
                    models.DateField(
                        blank=True, help_text="The paid days it was priced on end here.", null=True
                    ),
                ),
                ("quantity", models.PositiveIntegerField(verbose_name="seats")),
                ("price", models.BigIntegerField(verbose_name="price per seat")),
                (
                    "price_only",
                    models.BooleanField(
                        default=False, help_text="Set by the seller; the customer cannot undo it."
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
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="plan_changes",
                        to="invoices.invoice",
                        verbose_name="invoice",
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="subscriptions.plan",
                        verbose_name="plan",
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="changes",
                        to="subscriptions.subscription",
                    ),
                ),
            ],
            options={
                "verbose_name": "plan change",
                "verbose_name_plural": "plan changes",
            },
        ),
        migrations.CreateModel(
            name="Period",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("start", models.DateField(verbose_name="period start")),
                ("end", models.DateField(verbose_name="period end")),
                (
                    "whole_days",
                    models.PositiveSmallIntegerField(help_text="How many days the full price buys."),
                ),
                ("quantity", models.PositiveIntegerField(verbose_name="seats")),
                ("price", models.BigIntegerField(verbose_name="price per seat")),
                ("discount_percent", models.PositiveSmallIntegerField(default=0)),
                ("superseded", models.BooleanField(default=False, verbose_name="superseded")),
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
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="periods",
                        to="invoices.invoice",
                        verbose_name="invoice",
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="subscriptions.plan",
                        verbose_name="plan",
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="periods",
                        to="subscriptions.subscription",
                    ),
                ),
            ],
            options={
                "verbose_name": "period",
                "verbose_name_plural": "periods",
            },
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("status__in", ["pending", "trialing", "active", "past_due"])),
                fields=["collection", "billed_until"],
                name="subscription_renews",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(fields=["status", "status_changed_at"], name="subscription_status"),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("grace_ends_on__isnull", False)),
                fields=["grace_ends_on"],
                name="subscription_in_grace",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("cancel_on__isnull", False)),
                fields=["cancel_on"],
                name="subscription_ends",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("awaiting_release", True)), fields=["id"], name="subscription_unreleased"
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("status", "suspended")),
                fields=["id"],
                include=("collection",),
                name="subscription_suspended",
            ),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["pending", "trialing", "active", "past_due", "suspended", "cancelled"])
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
                    models.Q(("access", "none"), ("status__in", ["pending", "suspended", "cancelled"])),
                    _connector="OR",
                ),
                name="subscription_access_fits_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("discount_percent__lte", 100),
                    ("price__gte", 0),
                    ("quantity__gte", 1),
                    ("paid_until__lte", models.F("billed_until")),
                ),
                name="subscription_terms_valid",
            ),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("status__in", ["pending", "trialing", "active", "past_due", "suspended"])
                ),
                fields=("customer", "plan"),
                name="one_live_subscription_per_plan",
            ),
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.UniqueConstraint(
                condition=models.Q(("imported_plan__isnull", False)),
                fields=("customer", "imported_plan"),
                name="row_imported_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="period",
            constraint=models.CheckConstraint(
                condition=models.Q(("start__lt", models.F("end"))), name="period_not_empty"
            ),
        ),
        migrations.AddConstraint(
            model_name="period",
            constraint=django.contrib.postgres.constraints.ExclusionConstraint(
                condition=models.Q(("superseded", False)),
                expressions=[
                    ("subscription", "="),
                    (
                        models.Func(
                            models.F("start"),
                            models.F("end"),
                            function="daterange",
                            output_field=django.contrib.postgres.fields.ranges.DateRangeField(),
                        ),
                        "&&",
                    ),
                ],
                name="periods_never_overlap",
            ),
        ),
    ]
