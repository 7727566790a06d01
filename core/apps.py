from django.apps import AppConfig
from django.core import checks
from django.db.backends.signals import connection_created
from django.db.models.signals import pre_migrate

from core.guards import check_case_folding, refuse_other_mode, refuse_useless_mail
from core.migrating import note_output
from core.tuning import tune_connection, tune_process


class CoreConfig(AppConfig):
    name = "core"

    def ready(self) -> None:
        refuse_useless_mail()
        connection_created.connect(refuse_other_mode)
        connection_created.connect(tune_connection)
        tune_process()
        pre_migrate.connect(note_output, sender=self)
        checks.register(check_case_folding, checks.Tags.database)
