from typing import Any

from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps
from django.db.models.signals import post_migrate


class BackofficeConfig(AppConfig):
    name = "backoffice"
    default = True

    def ready(self) -> None:
        post_migrate.connect(_create_roles, sender=self)


class StaffAdminConfig(admin_apps.SimpleAdminConfig):
    """Django's admin with our site, and without the stock screens, which know nothing of roles."""

    default_site = "backoffice.site.StaffSite"


def _create_roles(**kwargs: Any) -> None:
    from backoffice import roles

    roles.create_groups()
