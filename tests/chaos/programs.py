"""Dozhim's processes. They are forked from one that has imported this module, so starting one again is cheap.

They run the product as it is, except that a few waits are shorter and that they pause around some commits.
"""

import gc
import multiprocessing
import os
import re
import signal
import socket
import threading
from importlib import import_module

import django
from django.conf import settings
from django.core.management import execute_from_command_line
from django.db.backends.postgresql.base import DatabaseWrapper
from django.db.backends.signals import connection_created
from django.template.loader import get_template
from django.urls import get_resolver
from django.utils import translation
from gunicorn.app.base import BaseApplication

from billing_project.celery import app
from billing_project.local.processes import LOOPBACK
from tests.chaos.instants import COMMITS, Side
from tests.chaos.rig import SHORTER_WAITS

_INSERT = re.compile(r'INSERT INTO "?(\w+)')
_IMPORTED_LATE = (
    *("celery.apps.worker", "celery.apps.beat", "celery.concurrency.prefork", "celery.worker.consumer"),
    *("celery.worker.components", "celery.app.amqp", "kombu.transport.redis", "gunicorn.workers.gthread"),
    *("billing_project.wsgi", "backfills.management.commands.import_statement"),
)


def run(program, name, log, *arguments):
    """Each has a process group of its own, which a fault can kill whole, and which does not outlive the run."""
    os.setpgid(0, 0)
    threading.Thread(target=_die_with_the_run, daemon=True).start()
    output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in (1, 2):
        os.dup2(output, stream)
    os.environ["PGAPPNAME"] = name
    globals()[program](*arguments)


def worker(name):
    queues, quiet = ["customers", "gateways", "messages"], ("gossip", "mingle", "heartbeat")
    options = {f"without_{noise}": True for noise in quiet}
    app.Worker(hostname=f"{name}@localhost", queues=queues, concurrency=3, quiet=True, **options).start()


def beat(schedule, seconds):
    app.conf.beat_schedule["tick"]["schedule"] = seconds
    app.Beat(schedule=schedule, quiet=True).run()


def web(port, first_gateway):
    """New payment pages go to the first gateway, so each web server has another one first."""
    settings.BILLING_GATEWAYS = {first_gateway: None} | settings.BILLING_GATEWAYS

    class Web(BaseApplication):
        def load_config(self):
            options = {
                "bind": f"{LOOPBACK}:{port}",
                "threads": 8,
                "control_socket_disable": True,
                "timeout": 600,
            }
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self):
            return import_module("billing_project.wsgi").application

    Web().run()


def command(*arguments):
    execute_from_command_line(["dozhim", *arguments, "--skip-checks"])


def _die_with_the_run():
    multiprocessing.parent_process().join()
    os.killpg(0, signal.SIGKILL)


def _pausing(tables, act):
    work = next((work for table, work in COMMITS.items() if table in tables), None)

    def pause(side):
        if work:
            with socket.create_connection((LOOPBACK, int(os.environ["CHAOS_COMMITS_PORT"]))) as link:
                link.sendall(f"{work.name} {side.name}\n".encode())
                link.recv(1)

    pause(Side.BEFORE)
    result = act()
    pause(Side.AFTER)
    return result


def _note_inserts(execute, sql, params, many, context):
    connection, tables = context["connection"], set(_INSERT.findall(str(sql)))
    if not connection.in_atomic_block:
        return _pausing(tables, lambda: execute(sql, params, many, context))
    vars(connection).setdefault("added_to", set()).update(tables)
    return execute(sql, params, many, context)


def _watch_connection(connection, **signal):
    vars(connection).pop("added_to", None)
    if _note_inserts not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _note_inserts)


def _pause_around_commits():
    commit, rollback = DatabaseWrapper._commit, DatabaseWrapper._rollback
    DatabaseWrapper._commit = lambda self: _pausing(vars(self).pop("added_to", ()), lambda: commit(self))
    DatabaseWrapper._rollback = lambda self: (vars(self).pop("added_to", None), rollback(self))
    connection_created.connect(_watch_connection)


def _warm_up():
    """Do once what each new process would otherwise do during its first piece of work."""
    registry = import_module("payments.registry")
    for name in (*_IMPORTED_LATE, *(path.rpartition(".")[0] for path in settings.BILLING_CHORES.values())):
        import_module(name)
    app.loader.import_default_modules()
    app.finalize()
    for name in registry.names():
        registry.gateway(name)
    for language, _name in settings.LANGUAGES:
        with translation.override(language):
            get_resolver().reverse_dict  # noqa: B018
    for name in ("pay", "sbp", "notice"):
        get_template(f"portal/{name}.html")
    gc.freeze()


django.setup()
_warm_up()
_pause_around_commits()
for _path, _wait in SHORTER_WAITS.items():
    _module, _, _constant = _path.rpartition(".")
    setattr(import_module(_module), _constant, _wait)
