from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('sandbox', '0002_testcharge_refund_outcomes_testrefund'),
    ]

    operations = [
        migrations.AddField(
            model_name='testcharge',
            name='description',
            field=models.TextField(blank=True),
        ),
    ]
