from django.db import migrations, models

NAMES = {
    "api.idempotency.forget_old_answers": "old_api_answers",
    "reports.chore.update_reports": "reports",
    "payments.bank.polling.poll": "bank_statements",
    "payments.comparison.compare_daily": "gateway_reconciliation",
    "payments.disputes.reported.scan": "disputes",
    "dunning.hold_tasks.close_statement_task": "statement_task",
    "backoffice.digest.send": "digest",
}


def rename(apps, schema_editor):
    for path, name in NAMES.items():
        apps.get_model("core", "Heartbeat").objects.filter(name=path).update(name=name)


class Migration(migrations.Migration):
    dependencies = [("core", "0003_session")]

    operations = [
        migrations.RunPython(rename),
        migrations.AlterField(
            "controls", "home", models.TextField(blank=True, editable=False, help_text="See core.copy_guard.")
        ),
    ]
