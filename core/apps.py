from django.apps import AppConfig
from django.core import checks
from django.db.backends.signals import connection_created

from core.guards import check_case_folding, refuse_other_mode


class CoreConfig(AppConfig):
    name = "core"

    def ready(self) -> None:
        connection_created.connect(refuse_other_mode)
        checks.register(check_case_folding, checks.Tags.database)
