from django.db import migrations


def take_from_habit(apps, schema_editor):
    """A seller who has booked transfers has shown how they become known. Any other is asked when one is late."""
    sellers = apps.get_model("customers", "Seller").objects.filter(transfers_known_by="")
    if apps.get_model("payments", "BankStatement").objects.exists():
        sellers.update(transfers_known_by="statements")
    elif apps.get_model("payments", "Payment").objects.filter(source="manual").exists():
        sellers.update(transfers_known_by="by_hand")


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0003_transfers_known_by"),
        ("dunning", "0002_presets"),
        ("payments", "0001_initial"),
    ]

    operations = [migrations.RunPython(take_from_habit, migrations.RunPython.noop)]
