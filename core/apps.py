from django.apps import AppConfig
from django.core import checks
from django.db.backends.signals import connection_created

from core.guards import check_case_folding, check_mail_server, refuse_other_mode
from core.tuning import tune_connection, tune_process


class CoreConfig(AppConfig):
    name = "core"

    def ready(self) -> None:
        connection_created.connect(refuse_other_mode)
        connection_created.connect(tune_connection)
        tune_process()
        checks.register(check_case_folding, checks.Tags.database)
        checks.register(check_mail_server, deploy=True)
