from django.apps import AppConfig
from django.conf import settings

from billing_project.loading import load_everything


class ProjectConfig(AppConfig):
    name = "billing_project"

    def ready(self) -> None:
        # Every process needs the configured Celery app to nudge workers.
        from billing_project.celery import app

        app.set_default()
        load_everything(settings.BILLING_APPS)
