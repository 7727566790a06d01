import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [("subscriptions", "0001_initial"), ("customers", "0004_email_change")]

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
                ("periods", models.PositiveSmallIntegerField(default=0)),
                ("withdrawn", models.BooleanField(default=False)),
            ],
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
                    "kind",
                    models.CharField(
                        choices=[
                            ("start", "Start"),
                            ("plan", "Plan"),
                            ("seats", "Seats"),
                            ("price", "Price"),
                        ],
                        max_length=5,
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
                ("quantity", models.PositiveIntegerField(null=True)),
                ("price", models.BigIntegerField(null=True)),
                ("negotiated", models.BooleanField(default=False, help_text="A price move spares it.")),
                ("anchor_day", models.PositiveSmallIntegerField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="concession",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="concession",
            name="subscription",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="concessions",
                to="subscriptions.subscription",
            ),
        ),
        migrations.AddField(
            model_name="terms",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="terms",
            name="plan",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="subscriptions.plan",
            ),
        ),
        migrations.AddField(
            model_name="terms",
            name="subscription",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="terms",
                to="subscriptions.subscription",
            ),
        ),
        migrations.AddConstraint(
            model_name="concession",
            constraint=models.CheckConstraint(
                condition=models.Q(("percent__lte", 100)), name="concession_percent_valid"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="concession",
            trigger=pgtrigger.compiler.Trigger(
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
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="concession",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."subscription_id" IS DISTINCT FROM (NEW."subscription_id") OR OLD."kind" IS DISTINCT FROM (NEW."kind") OR OLD."given_on" IS DISTINCT FROM (NEW."given_on") OR OLD."starts_on" IS DISTINCT FROM (NEW."starts_on") OR OLD."days" IS DISTINCT FROM (NEW."days") OR OLD."percent" IS DISTINCT FROM (NEW."percent") OR OLD."periods" IS DISTINCT FROM (NEW."periods"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="a4a8223f8915c6f9ef975a10439fc01cbf73add8",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_9fac6",
                    table="subscriptions_concession",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="terms",
            index=models.Index(
                condition=models.Q(("state", "announcing")), fields=["id"], name="terms_announcing"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="terms",
            trigger=pgtrigger.compiler.Trigger(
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
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="terms",
            trigger=pgtrigger.compiler.Trigger(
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
        ),
    ]
