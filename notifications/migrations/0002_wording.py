from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Wording",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=40, verbose_name="kind")),
                ("language", models.CharField(max_length=2, verbose_name="language")),
                ("subject", models.CharField(blank=True, max_length=150, verbose_name="subject")),
                ("opening", models.TextField(blank=True, max_length=1000, verbose_name="opening text")),
                ("main", models.TextField(blank=True, max_length=1000, verbose_name="main text")),
                ("closing", models.TextField(blank=True, max_length=1000, verbose_name="closing text")),
                ("changed_at", models.DateTimeField(editable=False)),
                ("changed_by", models.TextField(editable=False)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("kind", "language"), name="one_wording")],
            },
        ),
    ]
