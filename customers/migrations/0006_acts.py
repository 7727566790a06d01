from django.conf import settings
from django.db import migrations, models

import customers.identifiers


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0005_add_ons_usage_and_balance"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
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
    ]
