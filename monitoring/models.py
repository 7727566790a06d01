from django.db import models

from core.models import Singleton


class Reading(Singleton):
    """The figures of the watchdog's last round."""

    taken_at = models.DateTimeField(null=True, help_text="Real time.")
    figures = models.JSONField(default=dict, help_text="By name, then by label.")

    class Meta:
        app_label = "dunning"  # whose migrations made its table
