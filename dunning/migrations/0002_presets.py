from django.db import migrations
from django.utils import timezone

BEFORE_TRANSFER = {"reminder_days": [-5, -3, -1], "past_due_day": 1}

PRESETS = {
    "consumer": (
        ["card", "link"],
        {
            "reminder_days": [-3],
            "charge_days": [0, 1, 2, 3, 4, 5, 6],
            "notice_days": [0, 3, 5],
            "suspend_day": 7,
        },
    ),
    "three-strikes": (
        [],
        {
            "reminder_days": [-3],
            "charge_days": [0, 1, 2],
            "notice_days": [0, 1],
            "suspend_day": 2,
            "fallback_plan_code": "free",
        },
    ),
    "business": (
        ["transfer"],
        {**BEFORE_TRANSFER, "notice_days": [1, 4, 8], "suspend_day": 10, "keeps_anchor": True},
    ),
    "government": (
        ["government"],
        {**BEFORE_TRANSFER, "notice_days": [1, 10, 20, 27], "suspend_day": 30, "keeps_anchor": True},
    ),
    "postpaid": (["postpaid"], {**BEFORE_TRANSFER, "notice_days": [1, 7, 14]}),
}


def install_presets(apps, schema_editor):
    for code, (defaults, calendar) in PRESETS.items():
        policy = apps.get_model("dunning", "Policy").objects.create(code=code, name=code)
        apps.get_model("dunning", "PolicyVersion").objects.create(
            policy=policy, number=1, created_at=timezone.now(), created_by="system", **calendar
        )
        for default in defaults:
            apps.get_model("dunning", "PolicyAssignment").objects.create(policy=policy, default_for=default)


class Migration(migrations.Migration):
    dependencies = [("dunning", "0001_initial")]

    operations = [migrations.RunPython(install_presets, migrations.RunPython.noop)]
