from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_set_up"),
    ]

    operations = [
        migrations.AddField(
            model_name="controls",
            name="home",
            field=models.TextField(blank=True, editable=False, help_text="See core.home."),
        ),
    ]
