from importlib import import_module

from django.apps import AppConfig

from billing_project import phrasebook
from core import phrases


class ProjectConfig(AppConfig):
    name = "billing_project"

    def ready(self) -> None:
        # Every process needs the configured Celery app to nudge workers.
        from billing_project.celery import app

        app.set_default()
        phrases.load(map(import_module, phrasebook.MODULES))
