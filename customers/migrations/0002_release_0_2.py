"""Changes of address, the text for searching, and the columns for credit, usage and acts."""

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids
import customers.identifiers
from core.migrating import QuickMigration

# Each three letters, and the first letter of each word. See customers.search_words.grams.
GRAMS = """
CREATE FUNCTION search_grams(words text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT ARRAY(SELECT substr(words, start, 3) FROM generate_series(1, length(words) - 2) AS start)
        || ARRAY(SELECT ' ' || left(word, 1) FROM string_to_table(words, ' ') AS word WHERE word <> '')
$$
"""
# What customers.search_words.writing gave when this was written.
FILL = "INSERT INTO customers_searchtext (customer_id, bare_name, text) SELECT id, replace(regexp_replace(regexp_replace(lower(translate(normalize(' ' || name || ' '), U&'\\0410\\0411\\0412\\0413\\0414\\0415\\0416\\0417\\0418\\0419\\041a\\041b\\041c\\041d\\041e\\041f\\0420\\0421\\0422\\0423\\0424\\0425\\0426\\0427\\0428\\0429\\042a\\042b\\042c\\042d\\042e\\042f\\0401\\0451\\0021\\0022\\0023\\0024\\0025\\0026\\0027\\0028\\0029\\002a\\002b\\002c\\002e\\002f\\003a\\003b\\003c\\003d\\003e\\003f\\005b\\005c\\005d\\005e\\005f\\0060\\007b\\007c\\007d\\007e\\002d\\2010\\2011\\2012\\2013\\2014\\2212\\00ab\\00bb\\201e\\201c\\201d\\2018\\2019\\2116\\2026\\00a0\\202f\\0009\\000d\\000a', U&'\\0430\\0431\\0432\\0433\\0434\\0435\\0436\\0437\\0438\\0439\\043a\\043b\\043c\\043d\\043e\\043f\\0440\\0441\\0442\\0443\\0444\\0445\\0446\\0447\\0448\\0449\\044a\\044b\\044c\\044d\\044e\\044f\\0435\\0435\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020')), '  +', ' ', 'g'), ' (?:общество с ограниченной ответственностью|(?:(?:публичное|закрытое|открытое) )?акционерное общество|индивидуальный предприниматель|ооо|ooo|оао|зао|пао|нао|ао|ип|ано|нко|гуп|муп|фгуп|тоо|llc|ltd|inc|gmbh)(?= )', '', 'g'), ' ', ''), regexp_replace(lower(translate(normalize(' ' || concat_ws(' ', name, translate(substring(name from '[^ ]*[-‐‑‒–—−].*'), '-‐‑‒–—−', ''), inn, external_id, email, array_to_string(extra_emails, ' ')) || ' '), U&'\\0410\\0411\\0412\\0413\\0414\\0415\\0416\\0417\\0418\\0419\\041a\\041b\\041c\\041d\\041e\\041f\\0420\\0421\\0422\\0423\\0424\\0425\\0426\\0427\\0428\\0429\\042a\\042b\\042c\\042d\\042e\\042f\\0401\\0451\\0021\\0022\\0023\\0024\\0025\\0026\\0027\\0028\\0029\\002a\\002b\\002c\\002e\\002f\\003a\\003b\\003c\\003d\\003e\\003f\\005b\\005c\\005d\\005e\\005f\\0060\\007b\\007c\\007d\\007e\\002d\\2010\\2011\\2012\\2013\\2014\\2212\\00ab\\00bb\\201e\\201c\\201d\\2018\\2019\\2116\\2026\\00a0\\202f\\0009\\000d\\000a', U&'\\0430\\0431\\0432\\0433\\0434\\0435\\0436\\0437\\0438\\0439\\043a\\043b\\043c\\043d\\043e\\043f\\0440\\0441\\0442\\0443\\0444\\0445\\0446\\0447\\0448\\0449\\044a\\044b\\044c\\044d\\044e\\044f\\0435\\0435\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020')), '  +', ' ', 'g') FROM customers_customer AS customer ON CONFLICT (customer_id) DO UPDATE SET bare_name = excluded.bare_name, text = excluded.text"

# The timeline says when a customer changed their details in the portal, but not which ones. So their INN counts
# as typed unless the API or an import set it afterwards, or an invoice carried it before their first change.
MARK_TYPED = """
UPDATE customers_customer AS customer SET inn_typed_by_customer = true
FROM (
    SELECT customer_id, min(at) AS first_at, max(at) AS last_at FROM customers_timelineentry
    WHERE kind = 'customer.details_changed' GROUP BY customer_id
) AS typing
WHERE typing.customer_id = customer.id AND customer.inn <> ''
AND NOT EXISTS (
    SELECT FROM customers_timelineentry AS entry
    WHERE entry.customer_id = customer.id AND entry.at > typing.last_at
    AND entry.kind IN ('customer.edited', 'import.customer_updated')
    AND 'inn' = ANY(string_to_array(coalesce(entry.data ->> 'fields', entry.data ->> 'columns'), ', '))
)
AND NOT EXISTS (
    SELECT FROM invoices_invoice AS invoice
    WHERE invoice.customer_id = customer.id AND invoice.issued_at < typing.first_at
    AND invoice.buyer ->> 'inn' = customer.inn
    -- An invoice imported from another system is dated in the past, but takes the details of the day of import.
    AND invoice.serial IS NOT NULL
)
"""


class Migration(QuickMigration):
    dependencies = [("customers", "0001_initial"), ("invoices", "0001_initial")]

    operations = [
        migrations.RunSQL(GRAMS),
        migrations.CreateModel(
            name="EmailChange",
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
                ("new_email", models.EmailField(max_length=254)),
                (
                    "old_contacts",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.EmailField(max_length=254),
                        help_text="When it was asked for, the main one first.",
                        size=None,
                    ),
                ),
                ("asked_at", models.DateTimeField()),
                (
                    "closed_at",
                    models.DateTimeField(
                        blank=True, help_text="Confirmed, replaced or called off.", null=True
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SearchText",
            fields=[
                (
                    "customer",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="customers.customer",
                    ),
                ),
                ("bare_name", models.TextField(db_collation="C")),
                ("text", models.TextField(db_collation="C")),
            ],
            options={
                "indexes": [
                    models.Index(fields=["bare_name"], name="search_bare_name"),
                    django.contrib.postgres.indexes.GinIndex(
                        models.Func("text", function="search_grams"),
                        gin_pending_list_limit=256,
                        name="search_grams",
                    ),
                ],
            },
        ),
        migrations.AddField(
            model_name="seller",
            name="transfers_known_by",
            field=models.CharField(
                blank=True,
                choices=[("statements", "From bank statements"), ("by_hand", "Staff confirm them by hand")],
                max_length=10,
                verbose_name="how transfers become known",
            ),
        ),
        migrations.AddField(
            model_name="seller",
            name="asks_consent_to_one_offs",
            field=models.BooleanField(
                default=False,
                help_text="The consent to save a card then says so. Cards that were saved without it are not charged.",
                verbose_name="charge one-off purchases to saved cards",
            ),
        ),
        migrations.AddField(
            model_name="seller",
            name="acts_by",
            field=models.CharField(
                choices=[
                    ("month", "For each calendar month"),
                    ("period", "For each invoice, when its period is over"),
                ],
                default="month",
                max_length=6,
                verbose_name="acts are issued",
            ),
        ),
        migrations.AddField(
            model_name="seller",
            name="edo_id",
            field=models.CharField(
                blank=True,
                help_text="From the operator of electronic documents. It goes into the name of each UPD file.",
                max_length=46,
                validators=[customers.identifiers.validate_edo_id],
                verbose_name="EDO id",
            ),
        ),
        migrations.AddField(
            model_name="seller",
            name="mails_acts",
            field=models.BooleanField(default=False, verbose_name="mail each act to the customer"),
        ),
        migrations.RemoveIndex(
            model_name="customer",
            name="customer_words",
        ),
        migrations.AddField(
            model_name="customer",
            name="inn_typed_by_customer",
            field=models.BooleanField(
                default=False,
                editable=False,
                help_text="Anyone can type a company's INN in the portal, so it does not prove whose money a transfer is.",
            ),
        ),
        migrations.AddField(
            model_name="customer",
            name="given_credit",
            field=models.BigIntegerField(
                default=0, editable=False, help_text="What is left of staff's credit."
            ),
        ),
        migrations.AddField(
            model_name="customer",
            name="low_balance",
            field=models.BigIntegerField(
                editable=False, help_text="Below this the balance is announced as low, once.", null=True
            ),
        ),
        migrations.AddField(
            model_name="customer",
            name="usage_from",
            field=models.DateField(
                editable=False,
                help_text="Periods of usage that were over by this day are billed; if empty, all are.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="customer",
            name="acts_due_on",
            field=models.DateField(editable=False, help_text="See invoices.acts.due.", null=True),
        ),
        migrations.AddField(
            model_name="customer",
            name="edo_id",
            field=models.CharField(
                blank=True,
                help_text="From the operator of electronic documents. It goes into the name of each UPD file.",
                max_length=46,
                validators=[customers.identifiers.validate_edo_id],
                verbose_name="EDO id",
            ),
        ),
        migrations.AddIndex(
            model_name="customer",
            index=models.Index(
                condition=models.Q(("acts_due_on__isnull", False)),
                fields=["acts_due_on"],
                name="customer_acts_due",
            ),
        ),
        migrations.AddIndex(
            model_name="customer",
            index=models.Index(
                condition=models.Q(("acts_due_on", None), models.Q(("kind", "person"), _negated=True)),
                fields=["id"],
                name="customer_new_to_acts",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="customer",
            trigger=pgtrigger.compiler.Trigger(
                name="searchable",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="INSERT INTO customers_searchtext (customer_id, bare_name, text) SELECT id, replace(regexp_replace(regexp_replace(lower(translate(normalize(' ' || name || ' '), U&'\\0410\\0411\\0412\\0413\\0414\\0415\\0416\\0417\\0418\\0419\\041a\\041b\\041c\\041d\\041e\\041f\\0420\\0421\\0422\\0423\\0424\\0425\\0426\\0427\\0428\\0429\\042a\\042b\\042c\\042d\\042e\\042f\\0401\\0451\\0021\\0022\\0023\\0024\\0025\\0026\\0027\\0028\\0029\\002a\\002b\\002c\\002e\\002f\\003a\\003b\\003c\\003d\\003e\\003f\\005b\\005c\\005d\\005e\\005f\\0060\\007b\\007c\\007d\\007e\\002d\\2010\\2011\\2012\\2013\\2014\\2212\\00ab\\00bb\\201e\\201c\\201d\\2018\\2019\\2116\\2026\\00a0\\202f\\0009\\000d\\000a', U&'\\0430\\0431\\0432\\0433\\0434\\0435\\0436\\0437\\0438\\0439\\043a\\043b\\043c\\043d\\043e\\043f\\0440\\0441\\0442\\0443\\0444\\0445\\0446\\0447\\0448\\0449\\044a\\044b\\044c\\044d\\044e\\044f\\0435\\0435\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020')), '  +', ' ', 'g'), ' (?:общество с ограниченной ответственностью|(?:(?:публичное|закрытое|открытое) )?акционерное общество|индивидуальный предприниматель|ооо|ooo|оао|зао|пао|нао|ао|ип|ано|нко|гуп|муп|фгуп|тоо|llc|ltd|inc|gmbh)(?= )', '', 'g'), ' ', ''), regexp_replace(lower(translate(normalize(' ' || concat_ws(' ', name, translate(substring(name from '[^ ]*[-‐‑‒–—−].*'), '-‐‑‒–—−', ''), inn, external_id, email, array_to_string(extra_emails, ' ')) || ' '), U&'\\0410\\0411\\0412\\0413\\0414\\0415\\0416\\0417\\0418\\0419\\041a\\041b\\041c\\041d\\041e\\041f\\0420\\0421\\0422\\0423\\0424\\0425\\0426\\0427\\0428\\0429\\042a\\042b\\042c\\042d\\042e\\042f\\0401\\0451\\0021\\0022\\0023\\0024\\0025\\0026\\0027\\0028\\0029\\002a\\002b\\002c\\002e\\002f\\003a\\003b\\003c\\003d\\003e\\003f\\005b\\005c\\005d\\005e\\005f\\0060\\007b\\007c\\007d\\007e\\002d\\2010\\2011\\2012\\2013\\2014\\2212\\00ab\\00bb\\201e\\201c\\201d\\2018\\2019\\2116\\2026\\00a0\\202f\\0009\\000d\\000a', U&'\\0430\\0431\\0432\\0433\\0434\\0435\\0436\\0437\\0438\\0439\\043a\\043b\\043c\\043d\\043e\\043f\\0440\\0441\\0442\\0443\\0444\\0445\\0446\\0447\\0448\\0449\\044a\\044b\\044c\\044d\\044e\\044f\\0435\\0435\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020')), '  +', ' ', 'g') FROM (SELECT NEW.*) AS customer ON CONFLICT (customer_id) DO UPDATE SET bare_name = excluded.bare_name, text = excluded.text; RETURN NULL;",
                    hash="ceffe17404b5244484110223dcd3c2b7fe167389",
                    operation="INSERT",
                    pgid="pgtrigger_searchable_fb7c4",
                    table="customers_customer",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="customer",
            trigger=pgtrigger.compiler.Trigger(
                name="still_searchable",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."email" IS DISTINCT FROM (NEW."email") OR OLD."external_id" IS DISTINCT FROM (NEW."external_id") OR OLD."extra_emails" IS DISTINCT FROM (NEW."extra_emails") OR OLD."inn" IS DISTINCT FROM (NEW."inn") OR OLD."name" IS DISTINCT FROM (NEW."name"))',
                    func="INSERT INTO customers_searchtext (customer_id, bare_name, text) SELECT id, replace(regexp_replace(regexp_replace(lower(translate(normalize(' ' || name || ' '), U&'\\0410\\0411\\0412\\0413\\0414\\0415\\0416\\0417\\0418\\0419\\041a\\041b\\041c\\041d\\041e\\041f\\0420\\0421\\0422\\0423\\0424\\0425\\0426\\0427\\0428\\0429\\042a\\042b\\042c\\042d\\042e\\042f\\0401\\0451\\0021\\0022\\0023\\0024\\0025\\0026\\0027\\0028\\0029\\002a\\002b\\002c\\002e\\002f\\003a\\003b\\003c\\003d\\003e\\003f\\005b\\005c\\005d\\005e\\005f\\0060\\007b\\007c\\007d\\007e\\002d\\2010\\2011\\2012\\2013\\2014\\2212\\00ab\\00bb\\201e\\201c\\201d\\2018\\2019\\2116\\2026\\00a0\\202f\\0009\\000d\\000a', U&'\\0430\\0431\\0432\\0433\\0434\\0435\\0436\\0437\\0438\\0439\\043a\\043b\\043c\\043d\\043e\\043f\\0440\\0441\\0442\\0443\\0444\\0445\\0446\\0447\\0448\\0449\\044a\\044b\\044c\\044d\\044e\\044f\\0435\\0435\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020')), '  +', ' ', 'g'), ' (?:общество с ограниченной ответственностью|(?:(?:публичное|закрытое|открытое) )?акционерное общество|индивидуальный предприниматель|ооо|ooo|оао|зао|пао|нао|ао|ип|ано|нко|гуп|муп|фгуп|тоо|llc|ltd|inc|gmbh)(?= )', '', 'g'), ' ', ''), regexp_replace(lower(translate(normalize(' ' || concat_ws(' ', name, translate(substring(name from '[^ ]*[-‐‑‒–—−].*'), '-‐‑‒–—−', ''), inn, external_id, email, array_to_string(extra_emails, ' ')) || ' '), U&'\\0410\\0411\\0412\\0413\\0414\\0415\\0416\\0417\\0418\\0419\\041a\\041b\\041c\\041d\\041e\\041f\\0420\\0421\\0422\\0423\\0424\\0425\\0426\\0427\\0428\\0429\\042a\\042b\\042c\\042d\\042e\\042f\\0401\\0451\\0021\\0022\\0023\\0024\\0025\\0026\\0027\\0028\\0029\\002a\\002b\\002c\\002e\\002f\\003a\\003b\\003c\\003d\\003e\\003f\\005b\\005c\\005d\\005e\\005f\\0060\\007b\\007c\\007d\\007e\\002d\\2010\\2011\\2012\\2013\\2014\\2212\\00ab\\00bb\\201e\\201c\\201d\\2018\\2019\\2116\\2026\\00a0\\202f\\0009\\000d\\000a', U&'\\0430\\0431\\0432\\0433\\0434\\0435\\0436\\0437\\0438\\0439\\043a\\043b\\043c\\043d\\043e\\043f\\0440\\0441\\0442\\0443\\0444\\0445\\0446\\0447\\0448\\0449\\044a\\044b\\044c\\044d\\044e\\044f\\0435\\0435\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020')), '  +', ' ', 'g') FROM (SELECT NEW.*) AS customer ON CONFLICT (customer_id) DO UPDATE SET bare_name = excluded.bare_name, text = excluded.text; RETURN NULL;",
                    hash="162407b8bc1614fe765b52c546711a8e987352ae",
                    operation='UPDATE OF "name", "inn", "external_id", "email", "extra_emails"',
                    pgid="pgtrigger_still_searchable_7f6fa",
                    table="customers_customer",
                    when="AFTER",
                ),
            ),
        ),
        migrations.RunSQL([FILL, "ANALYZE customers_searchtext"]),
        migrations.RunSQL(MARK_TYPED),
    ]
