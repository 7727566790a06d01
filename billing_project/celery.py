import os

from celery import Celery
from celery.signals import task_postrun, task_prerun
from django.db import close_old_connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "billing_project.settings")

app = Celery("dozhim")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["billing"])
# As around a web request: a kept connection is dropped if it is old or broken, and any slots that it holds with it.
task_prerun.connect(close_old_connections)
task_postrun.connect(close_old_connections)
