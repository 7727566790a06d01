import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.contrib.postgres.search
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.text
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

import core.ids
import customers.identifiers


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Seller",
            fields=[
                (
                    "id",
                    models.SmallIntegerField(default=1, editable=False, primary_key=True, serialize=False),
                ),
                ("name", models.CharField(max_length=300, verbose_name="name")),
                (
                    "inn",
                    models.CharField(
                        blank=True,
                        max_length=12,
                        validators=[customers.identifiers.validate_inn],
                        verbose_name="INN",
                    ),
                ),
                (
                    "kpp",
                    models.CharField(
                        blank=True,
                        max_length=9,
                        validators=[customers.identifiers.validate_kpp],
                        verbose_name="KPP",
                    ),
                ),
                ("address", models.CharField(blank=True, max_length=500, verbose_name="address")),
                (
                    "email",
                    models.EmailField(
                        blank=True,
                        help_text="Replies to letters go here.",
                        max_length=254,
                        verbose_name="support email",
                    ),
                ),
                ("director", models.CharField(blank=True, max_length=200, verbose_name="director")),
                ("accountant", models.CharField(blank=True, max_length=200, verbose_name="chief accountant")),
                ("logo", models.BinaryField(default=b"", help_text="PNG or JPEG.")),
            ],
            options={
                "verbose_name": "seller",
                "verbose_name_plural": "seller",
            },
        ),
        migrations.CreateModel(
            name="Customer",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.CharField(max_length=300, verbose_name="name")),
                (
                    "inn",
                    models.CharField(
                        blank=True,
                        max_length=12,
                        validators=[customers.identifiers.validate_inn],
                        verbose_name="INN",
                    ),
                ),
                (
                    "kpp",
                    models.CharField(
                        blank=True,
                        max_length=9,
                        validators=[customers.identifiers.validate_kpp],
                        verbose_name="KPP",
                    ),
                ),
                ("address", models.CharField(blank=True, max_length=500, verbose_name="address")),
                (
                    "external_id",
                    models.CharField(max_length=100, unique=True, verbose_name="id in the product"),
                ),
                ("email", models.EmailField(max_length=254, verbose_name="email")),
                (
                    "extra_emails",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.EmailField(max_length=254),
                        blank=True,
                        default=list,
                        size=10,
                        verbose_name="other billing contacts",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("person", "Person"), ("company", "Company"), ("government", "Government")],
                        default="person",
                        max_length=20,
                        verbose_name="kind",
                    ),
                ),
                (
                    "language",
                    models.CharField(
                        choices=[("ru", "Русский"), ("en", "English")],
                        default="ru",
                        max_length=2,
                        verbose_name="language",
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
                ("contract", models.CharField(blank=True, max_length=200, verbose_name="contract")),
                (
                    "invoice_lead_days",
                    models.PositiveSmallIntegerField(
                        default=10, verbose_name="days to invoice ahead of renewal"
                    ),
                ),
                ("credit_limit", models.BigIntegerField(blank=True, null=True, verbose_name="credit limit")),
                (
                    "ask_before_suspending",
                    models.BooleanField(default=False, verbose_name="key account: ask before suspending"),
                ),
                (
                    "carried",
                    models.BigIntegerField(default=0, editable=False, help_text="Owed on the next invoice."),
                ),
                ("next_action_at", models.DateTimeField(blank=True, editable=False, null=True)),
                ("parked_error", models.TextField(blank=True, editable=False, verbose_name="error")),
                ("parked_count", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "manager",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="manager",
                    ),
                ),
            ],
            options={
                "verbose_name": "customer",
                "verbose_name_plural": "customers",
            },
        ),
        migrations.CreateModel(
            name="BankAccount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "number",
                    models.CharField(
                        max_length=20,
                        unique=True,
                        validators=[customers.identifiers.validate_account_number],
                        verbose_name="account number",
                    ),
                ),
                (
                    "bik",
                    models.CharField(
                        blank=True,
                        max_length=9,
                        validators=[customers.identifiers.validate_bik],
                        verbose_name="BIK",
                    ),
                ),
                ("bank", models.CharField(blank=True, max_length=200, verbose_name="bank")),
                (
                    "corr_account",
                    models.CharField(
                        blank=True,
                        max_length=20,
                        validators=[customers.identifiers.validate_account_number],
                        verbose_name="correspondent account",
                    ),
                ),
                (
                    "seller",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="bank_accounts",
                        to="customers.seller",
                    ),
                ),
            ],
            options={
                "verbose_name": "bank account",
                "verbose_name_plural": "bank accounts",
            },
        ),
        migrations.CreateModel(
            name="StaffTask",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("kind", models.CharField(max_length=60)),
                ("about", models.CharField(help_text="The id of what it concerns.", max_length=200)),
                ("data", models.JSONField(default=dict)),
                ("blocks_billing", models.BooleanField(default=False, verbose_name="billing is waiting")),
                ("opened_at", models.DateTimeField(verbose_name="opened")),
                ("closed_at", models.DateTimeField(blank=True, null=True, verbose_name="closed")),
                ("closed_by", models.TextField(blank=True, verbose_name="closed by")),
                (
                    "customer",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="customers.customer",
                        verbose_name="customer",
                    ),
                ),
            ],
            options={
                "verbose_name": "task",
                "verbose_name_plural": "tasks",
            },
        ),
        migrations.CreateModel(
            name="TimelineEntry",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("at", models.DateTimeField(verbose_name="time")),
                ("kind", models.CharField(max_length=60)),
                ("data", models.JSONField(default=dict)),
                ("actor", models.TextField(verbose_name="who")),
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
        ),
        migrations.AddIndex(
            model_name="customer",
            index=models.Index(
                condition=models.Q(("next_action_at__isnull", False)),
                fields=["next_action_at"],
                name="customer_due",
            ),
        ),
        migrations.AddIndex(
            model_name="customer",
            index=models.Index(
                condition=models.Q(("parked_count__gt", 0)), fields=["id"], name="customer_parked"
            ),
        ),
        migrations.AddIndex(
            model_name="customer",
            index=models.Index(
                condition=models.Q(("invoice_lead_days__gt", 10)),
                fields=["id"],
                name="customer_invoiced_early",
            ),
        ),
        migrations.AddIndex(
            model_name="customer",
            index=models.Index(
                condition=models.Q(("inn", ""), _negated=True), fields=["inn"], name="customer_inn"
            ),
        ),
        migrations.AddIndex(
            model_name="customer",
            index=models.Index(django.db.models.functions.text.Upper("email"), name="customer_email"),
        ),
        migrations.AddIndex(
            model_name="customer",
            index=django.contrib.postgres.indexes.GinIndex(
                models.Func(
                    models.Func(
                        models.Func(
                            django.db.models.functions.text.Replace(
                                django.db.models.functions.text.Lower(
                                    models.Func(
                                        "name",
                                        arg_joiner=" || ' ' || ",
                                        output_field=models.TextField(),
                                        template="(%(expressions)s)",
                                    )
                                ),
                                models.Value("ё"),
                                models.Value("е"),
                                output_field=models.TextField(),
                            ),
                            models.Value("\\W+"),
                            function="regexp_split_to_array",
                            output_field=models.TextField(),
                        ),
                        output_field=django.contrib.postgres.search.SearchVectorField(),
                        template="array_to_tsvector(array_remove(%(expressions)s::text[], ''))",
                    ),
                    models.Func(
                        models.Func(
                            django.db.models.functions.text.Replace(
                                django.db.models.functions.text.Lower(
                                    models.Func(
                                        "inn",
                                        "external_id",
                                        "email",
                                        models.Func(
                                            "email",
                                            output_field=models.TextField(),
                                            template="split_part(%(expressions)s, '@', 2)",
                                        ),
                                        django.db.models.functions.comparison.Cast(
                                            models.Func(
                                                "extra_emails",
                                                output_field=django.contrib.postgres.search.SearchVectorField(),
                                                template="array_to_tsvector(array_remove(%(expressions)s::text[], ''))",
                                            ),
                                            models.TextField(),
                                        ),
                                        arg_joiner=" || ' ' || ",
                                        output_field=models.TextField(),
                                        template="(%(expressions)s)",
                                    )
                                ),
                                models.Value("ё"),
                                models.Value("е"),
                                output_field=models.TextField(),
                            ),
                            models.Value("[\\s']+"),
                            function="regexp_split_to_array",
                            output_field=models.TextField(),
                        ),
                        output_field=django.contrib.postgres.search.SearchVectorField(),
                        template="array_to_tsvector(array_remove(%(expressions)s::text[], ''))",
                    ),
                    function="tsvector_concat",
                    output_field=django.contrib.postgres.search.SearchVectorField(),
                ),
                name="customer_words",
            ),
        ),
        migrations.AddConstraint(
            model_name="stafftask",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at", None)), fields=("kind", "about"), name="one_open_task"
            ),
        ),
        migrations.AddIndex(
            model_name="timelineentry",
            index=models.Index(
                condition=models.Q(("actor", "system"), _negated=True),
                fields=["customer", "at"],
                name="entry_by_a_person",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="timelineentry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="89da5308762ba12337ab0095da16fabea293519f",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_ba4dc",
                    table="customers_timelineentry",
                    when="BEFORE",
                ),
            ),
        ),
    ]
