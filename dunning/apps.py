from django.apps import AppConfig


class DunningConfig(AppConfig):
    name = "dunning"

    def ready(self) -> None:
        # The watchdog keeps its one model beside its code.
        from dunning.watchdog import reading  # noqa: F401
