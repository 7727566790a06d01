from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("backoffice", "0002_authenticator"),
    ]

    operations = [
        migrations.CreateModel(
            name="SetupMark",
            fields=[
                ("step", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("is_declined", models.BooleanField(default=False)),
                ("about", models.TextField(blank=True)),
                ("at", models.DateTimeField()),
            ],
        ),
    ]
