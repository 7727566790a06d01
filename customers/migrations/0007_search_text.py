import django.contrib.postgres.indexes
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

# Each three letters, and the first letter of each word. See customers.search_words.grams.
GRAMS = """
CREATE FUNCTION search_grams(words text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT ARRAY(SELECT substr(words, start, 3) FROM generate_series(1, length(words) - 2) AS start)
        || ARRAY(SELECT ' ' || left(word, 1) FROM string_to_table(words, ' ') AS word WHERE word <> '')
$$
"""
# What customers.search_words.writing gave when this was written.
FILL = "INSERT INTO customers_searchtext (customer_id, bare_name, text) SELECT id, replace(regexp_replace(regexp_replace(lower(translate(normalize(' ' || name || ' '), U&'\\0410\\0411\\0412\\0413\\0414\\0415\\0416\\0417\\0418\\0419\\041a\\041b\\041c\\041d\\041e\\041f\\0420\\0421\\0422\\0423\\0424\\0425\\0426\\0427\\0428\\0429\\042a\\042b\\042c\\042d\\042e\\042f\\0401\\0451\\0021\\0022\\0023\\0024\\0025\\0026\\0027\\0028\\0029\\002a\\002b\\002c\\002e\\002f\\003a\\003b\\003c\\003d\\003e\\003f\\005b\\005c\\005d\\005e\\005f\\0060\\007b\\007c\\007d\\007e\\002d\\2010\\2011\\2012\\2013\\2014\\2212\\00ab\\00bb\\201e\\201c\\201d\\2018\\2019\\2116\\2026\\00a0\\202f\\0009\\000d\\000a', U&'\\0430\\0431\\0432\\0433\\0434\\0435\\0436\\0437\\0438\\0439\\043a\\043b\\043c\\043d\\043e\\043f\\0440\\0441\\0442\\0443\\0444\\0445\\0446\\0447\\0448\\0449\\044a\\044b\\044c\\044d\\044e\\044f\\0435\\0435\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020')), '  +', ' ', 'g'), ' (?:общество с ограниченной ответственностью|(?:(?:публичное|закрытое|открытое) )?акционерное общество|индивидуальный предприниматель|ооо|ooo|оао|зао|пао|нао|ао|ип|ано|нко|гуп|муп|фгуп|тоо|llc|ltd|inc|gmbh)(?= )', '', 'g'), ' ', ''), regexp_replace(lower(translate(normalize(' ' || concat_ws(' ', name, translate(substring(name from '[^ ]*[-‐‑‒–—−].*'), '-‐‑‒–—−', ''), inn, external_id, email, array_to_string(extra_emails, ' ')) || ' '), U&'\\0410\\0411\\0412\\0413\\0414\\0415\\0416\\0417\\0418\\0419\\041a\\041b\\041c\\041d\\041e\\041f\\0420\\0421\\0422\\0423\\0424\\0425\\0426\\0427\\0428\\0429\\042a\\042b\\042c\\042d\\042e\\042f\\0401\\0451\\0021\\0022\\0023\\0024\\0025\\0026\\0027\\0028\\0029\\002a\\002b\\002c\\002e\\002f\\003a\\003b\\003c\\003d\\003e\\003f\\005b\\005c\\005d\\005e\\005f\\0060\\007b\\007c\\007d\\007e\\002d\\2010\\2011\\2012\\2013\\2014\\2212\\00ab\\00bb\\201e\\201c\\201d\\2018\\2019\\2116\\2026\\00a0\\202f\\0009\\000d\\000a', U&'\\0430\\0431\\0432\\0433\\0434\\0435\\0436\\0437\\0438\\0439\\043a\\043b\\043c\\043d\\043e\\043f\\0440\\0441\\0442\\0443\\0444\\0445\\0446\\0447\\0448\\0449\\044a\\044b\\044c\\044d\\044e\\044f\\0435\\0435\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020\\0020')), '  +', ' ', 'g') FROM customers_customer AS customer ON CONFLICT (customer_id) DO UPDATE SET bare_name = excluded.bare_name, text = excluded.text"


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0006_acts"),
    ]

    operations = [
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
        ),
        migrations.RemoveIndex(
            model_name="customer",
            name="customer_words",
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
        migrations.RunSQL(GRAMS, "DROP FUNCTION search_grams"),
        migrations.RunSQL([FILL, "ANALYZE customers_searchtext"], migrations.RunSQL.noop),
        migrations.AddIndex(
            model_name="searchtext",
            index=models.Index(fields=["bare_name"], name="search_bare_name"),
        ),
        migrations.AddIndex(
            model_name="searchtext",
            index=django.contrib.postgres.indexes.GinIndex(
                models.Func("text", function="search_grams"), gin_pending_list_limit=256, name="search_grams"
            ),
        ),
    ]
