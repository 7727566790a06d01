from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("payments", "0008_sealed_return_url")]

    operations = [
        migrations.AlterModelTable("UsageNote", "payments_usagenote"),
        migrations.RenameModel("UsageNote", "ActivityNote"),
    ]
