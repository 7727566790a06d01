from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "billing_project"

    def ready(self) -> None:
        # Every process needs the configured Celery app to nudge workers.
        from billing_project.celery import app

        app.set_default()
