import importlib

from django.apps import apps

from core import copy_guard
from core.models import Controls


def test_setting_up_marks_the_home_with_no_help_from_live_code(db, settings, monkeypatch):
    Controls.objects.all().delete()
    with monkeypatch.context() as later_release:
        later_release.setattr(copy_guard, "claim", lambda: None)
        later_release.setattr(copy_guard, "_HERE", "'changed'")
        importlib.import_module("core.migrations.0002_set_up").mark_mode(apps, None)
    settings.SANDBOX = False
    assert not copy_guard.is_copy()
