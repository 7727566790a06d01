from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("customers", "0002_inn_typed_by_customer")]

    operations = [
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
    ]
