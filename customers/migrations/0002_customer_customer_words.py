import django.contrib.postgres.indexes
import django.contrib.postgres.search
import django.db.models.functions.comparison
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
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
    ]
