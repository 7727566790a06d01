import django.contrib.postgres.fields
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("customers", "0001_initial"),
        ("invoices", "0001_initial"),
        ("subscriptions", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Policy",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("code", models.SlugField(max_length=60, unique=True, verbose_name="code")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
            ],
            options={
                "verbose_name": "policy",
                "verbose_name_plural": "policies",
            },
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                (
                    "id",
                    models.SmallIntegerField(default=1, editable=False, primary_key=True, serialize=False),
                ),
                ("taken_at", models.DateTimeField(help_text="Real time.", null=True)),
                ("figures", models.JSONField(default=dict, help_text="By name, then by label.")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="PolicyAssignment",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "default_for",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("card", "Saved card"),
                            ("link", "Payment link"),
                            ("transfer", "Bank transfer in advance"),
                            ("government", "Bank transfer, government customers"),
                            ("postpaid", "Bank transfer in arrears"),
                        ],
                        max_length=10,
                        verbose_name="default for",
                    ),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="customers.customer",
                        verbose_name="customer",
                    ),
                ),
                (
                    "plan",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="subscriptions.plan",
                        verbose_name="plan",
                    ),
                ),
                (
                    "policy",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        to="dunning.policy",
                        verbose_name="policy",
                    ),
                ),
                (
                    "subscription",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="subscriptions.subscription",
                        verbose_name="subscription",
                    ),
                ),
            ],
            options={
                "verbose_name": "policy assignment",
                "verbose_name_plural": "policy assignments",
            },
        ),
        migrations.CreateModel(
            name="PolicyVersion",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.PositiveIntegerField(editable=False, verbose_name="version")),
                ("created_at", models.DateTimeField(editable=False, verbose_name="created")),
                ("created_by", models.TextField(editable=False, verbose_name="created by")),
                (
                    "moves_cases",
                    models.BooleanField(
                        default=False, editable=False, verbose_name="took over running cases"
                    ),
                ),
                (
                    "reminder_days",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(),
                        blank=True,
                        default=list,
                        help_text="Before the due date, such as -5, -3, -1.",
                        size=None,
                        verbose_name="reminder days",
                    ),
                ),
                (
                    "charge_days",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(),
                        blank=True,
                        default=list,
                        help_text="For saved cards. If empty, a card is charged once, on day 0.",
                        size=None,
                        verbose_name="charge days",
                    ),
                ),
                (
                    "past_due_day",
                    models.PositiveSmallIntegerField(default=0, verbose_name="past due from day"),
                ),
                (
                    "notice_days",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.SmallIntegerField(),
                        blank=True,
                        default=list,
                        help_text="The last one is the final warning.",
                        size=None,
                        verbose_name="overdue notice days",
                    ),
                ),
                (
                    "suspend_day",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="Leave empty to suspend on limits instead.",
                        null=True,
                        verbose_name="grace ends on day",
                    ),
                ),
                (
                    "limited_day",
                    models.PositiveSmallIntegerField(
                        blank=True, null=True, verbose_name="limited access from day"
                    ),
                ),
                (
                    "closed_day",
                    models.PositiveSmallIntegerField(
                        blank=True, null=True, verbose_name="no access from day"
                    ),
                ),
                (
                    "ends_in",
                    models.CharField(
                        choices=[("suspended", "Suspend"), ("cancelled", "Cancel")],
                        default="suspended",
                        max_length=10,
                        verbose_name="when grace ends",
                    ),
                ),
                (
                    "fallback_plan_code",
                    models.SlugField(
                        blank=True, db_index=False, max_length=60, verbose_name="code of the fallback plan"
                    ),
                ),
                (
                    "keeps_anchor",
                    models.BooleanField(
                        default=False, verbose_name="keep the renewal date after a suspension"
                    ),
                ),
                (
                    "overdue_invoice_limit",
                    models.PositiveSmallIntegerField(default=2, verbose_name="limit: overdue invoices"),
                ),
                (
                    "overdue_day_limit",
                    models.PositiveSmallIntegerField(default=45, verbose_name="limit: days overdue"),
                ),
                (
                    "warning_days",
                    models.PositiveSmallIntegerField(
                        default=5, verbose_name="days of warning once over a limit"
                    ),
                ),
                (
                    "retention_days",
                    models.PositiveSmallIntegerField(
                        default=60, verbose_name="days suspended before cancelling"
                    ),
                ),
                (
                    "retention_notice_days",
                    models.PositiveSmallIntegerField(
                        default=7, verbose_name="days of notice before cancelling"
                    ),
                ),
                (
                    "policy",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="dunning.policy",
                        verbose_name="policy",
                    ),
                ),
            ],
            options={
                "verbose_name": "policy version",
                "verbose_name_plural": "policy versions",
            },
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("thread", models.TextField()),
                ("days_lost", models.PositiveSmallIntegerField(default=0)),
                (
                    "held_for",
                    models.CharField(blank=True, help_text="What is holding it now.", max_length=20),
                ),
                ("last_held_on", models.DateField(blank=True, null=True)),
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
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="case",
                        to="invoices.invoice",
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="subscriptions.subscription",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="dunning.policyversion",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Threat",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("opened_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(null=True)),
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
                        on_delete=django.db.models.deletion.PROTECT, to="subscriptions.subscription"
                    ),
                ),
            ],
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
        migrations.AddConstraint(
            model_name="policyassignment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        models.Q(("default_for", ""), _negated=True),
                        ("customer", None),
                        ("plan", None),
                        ("subscription", None),
                    ),
                    models.Q(
                        ("customer", None),
                        ("default_for", ""),
                        ("plan__isnull", False),
                        ("subscription", None),
                    ),
                    models.Q(("customer__isnull", False), ("default_for", ""), ("plan", None)),
                    _connector="OR",
                ),
                name="assignment_has_one_target",
            ),
        ),
        migrations.AddConstraint(
            model_name="policyassignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("default_for", ""), _negated=True),
                fields=("default_for",),
                name="one_default_policy",
            ),
        ),
        migrations.AddConstraint(
            model_name="policyassignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("subscription", None)), fields=("customer",), name="one_customer_policy"
            ),
        ),
        migrations.AddConstraint(
            model_name="policyversion",
            constraint=models.UniqueConstraint(fields=("policy", "number"), name="policy_version_number"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="policyversion",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="2cf05a143083d7d7237d5cfaaa49f524c07900e3",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_e57d4",
                    table="dunning_policyversion",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="threat",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at", None)), fields=("subscription",), name="one_open_threat"
            ),
        ),
    ]
