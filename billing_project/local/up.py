"""`dozhim up`: the whole system in sandbox mode, on loopback."""

import argparse
import os
import socket
import sys
import time
from contextlib import ExitStack, closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, NoReturn

from celery import Celery
from kombu.exceptions import OperationalError

from billing_project.local import servers
from billing_project.local.home import Home
from billing_project.local.processes import LOOPBACK, Child, LaunchError, interruptible

# Children start here, so that a folder named `core` or `api` where the user stands is not imported.
IMPORT_ROOT = Path(__file__).resolve().parents[2]
CELERY = ["celery", "--app=billing_project.celery"]
WEB_OPTIONS = [
    "--preload",
    "--workers=2",
    # Moving the sandbox clock holds a thread for minutes, while the test gateway calls back on others.
    "--threads=12",
    "--timeout=3600",
    "--graceful-timeout=2",
    "--no-control-socket",
]
WORKER_OPTIONS = [
    "--queues=customers,gateways,messages",
    # The three queues share this pool: it must be wider than the number of tasks that mail can hold up.
    "--concurrency=8",
    "--without-gossip",
    "--without-mingle",
    "--without-heartbeat",
]


def main(arguments: list[str]) -> int | str:
    parser = argparse.ArgumentParser(
        prog="dozhim up",
        description="Run Dozhim in sandbox mode on this machine, with its data in $BILLING_HOME (./var).",
    )
    parser.add_argument("--port", type=int, default=8000, help="the web port (8000); 0 takes any free one")
    parser.add_argument("--empty", action="store_true", help="add no demo data")
    parser.add_argument("--web-only", action="store_true", help="run no Celery worker, beat or watchdog")
    options = parser.parse_args(arguments)
    home = Home(Path(os.environ.get("BILLING_HOME") or "var").resolve())
    try:
        with interruptible(), home.occupied(), ExitStack() as stack:
            system = System(home, stack, stack.enter_context(_reserve(options.port)))
            system.start(demo=not options.empty, web_only=options.web_only)
            system.announce()
            system.watch()
    except (LaunchError, OSError) as error:
        return str(error)
    except KeyboardInterrupt:
        return 0


class System:
    """The processes of one home. Leaving `stack` stops them."""

    def __init__(self, home: Home, stack: ExitStack, listener: socket.socket) -> None:
        self.home = home
        self.stack = stack
        self.listener = listener
        self.port: int = listener.getsockname()[1]
        self.children: dict[str, Child] = {}
        self.secrets = home.secrets()
        # Passed on through the env file, so that manage.py sees the same mail server and gateways.
        given = {name: value for name, value in os.environ.items() if value and name != "BILLING_HOME"}
        self.settings = {
            **{name: value for name, value in given.items() if name.startswith(("BILLING_", "EMAIL_URL"))},
            **{name: value for name, value in self.secrets.items() if name.startswith("BILLING_")},
            "BILLING_MODE": "sandbox",
            "BILLING_URL": f"http://{LOOPBACK}:{self.port}",
            "BILLING_ADMIN_USER": "admin",
        }

    def start(self, *, demo: bool, web_only: bool) -> None:
        self._start_servers()
        _say("Preparing the database" + (" and the demo data" if demo else ""))
        for command in (["migrate", "--no-input"], ["prepare_sandbox", *(["--demo"] if demo else [])]):
            self._python(command[0], ["billing_project.cli", *command]).finish()

        _say("Starting the web server" + ("" if web_only else ", the worker, beat and the watchdog"))
        # On the way out all are asked to stop before any is waited for.
        programs = self.stack.enter_context(ExitStack())
        self.stack.callback(self._ask_programs_to_stop)
        bind = f"--bind=fd://{self.listener.fileno()}"
        with self.listener:
            self.listener.set_inheritable(True)
            web = ["gunicorn", "billing_project.wsgi", bind, *WEB_OPTIONS]
            self.children["web"] = programs.enter_context(self._python("web", web))
        if not web_only:
            node = f"up-{self.port}@localhost"
            worker = [*CELERY, "worker", f"--hostname={node}", *WORKER_OPTIONS]
            beat = [*CELERY, "beat", f"--schedule={self.home.folder / 'beat-schedule'}"]
            for name, command in (("worker", worker), ("beat", beat)):
                self.children[name] = programs.enter_context(self._python(name, command))
            with Celery(broker=self.settings["REDIS_URL"], set_as_current=False) as app:
                self.children["worker"].wait_until(lambda: _worker_answers(app, node))
        self.children["web"].wait_until(self._web_answers)
        if not web_only:
            # Last, so that it does not report what is only starting.
            watchdog = self._python("watchdog", ["billing_project.cli", "watch_billing"])
            self.children["watchdog"] = programs.enter_context(watchdog)
        for child in self.children.values():
            if not child.running:
                raise child.failure(child.describe_exit())

    def announce(self) -> None:
        self.home.publish(self.settings)
        self.stack.callback(self.home.env_file.unlink, missing_ok=True)
        _say(
            f"\nDozhim is running in sandbox mode. Ctrl+C stops it.\n"
            f"  Log in at  {self.settings['BILLING_URL']}/admin/\n"
            f"  User       {self.settings['BILLING_ADMIN_USER']}\n"
            f"  Password   {self.settings['BILLING_ADMIN_PASSWORD']}\n"
            f"  API key    in {self.home.env_file}\n"
            f"  Logs       in {self.home.log('web').parent}\n"
            f"Its data stays in {self.home.folder}. To set up your own from nothing, take a new folder:\n"
            "  BILLING_HOME=mine dozhim up --empty"
        )

    def watch(self) -> NoReturn:
        """Report each child that dies. The others keep running, so that /health can tell of it too."""
        web = self.children["web"]
        others = [child for child in self.children.values() if child is not web]
        while web.running:
            for child in [child for child in others if not child.running]:
                others.remove(child)
                child.stop()
                notice = f"{child.describe_exit()}; see {child.log}. The rest keeps running without it."
                print(notice, file=sys.stderr)
            time.sleep(0.2)
        raise web.failure(web.describe_exit())

    def _start_servers(self) -> None:
        for kind, name, run in (
            ("DATABASE", "postgresql", servers.postgresql),
            ("REDIS", "redis", servers.redis),
        ):
            variable, password = f"{kind}_URL", self.secrets[f"{kind}_PASSWORD"]
            url = os.environ.get(variable, "")
            # An address with our own password came from this home's env file: that server is ours to start.
            if url and password not in url:
                _say(f"Using {variable} from the environment")
            else:
                server = run(self.home.folder / name, self.home.log(name), password)
                self.children[name], url = self.stack.enter_context(server)
            self.settings[variable] = url

    def _python(self, name: str, module_and_arguments: list[str]) -> Child:
        environment = {
            **os.environ,
            **self.settings,
            "BILLING_HOME": str(self.home.folder),
            "DJANGO_SETTINGS_MODULE": "billing_project.settings",
            "PYTHONUNBUFFERED": "1",
        }
        command = [sys.executable, "-m", *module_and_arguments]
        return Child(name, command, self.home.log(name), cwd=IMPORT_ROOT, env=environment)

    def _ask_programs_to_stop(self) -> None:
        for name in ("watchdog", "beat", "worker", "web"):
            if name in self.children:
                self.children[name].ask_to_stop()

    def _web_answers(self) -> bool:
        try:
            with closing(HTTPConnection(LOOPBACK, self.port, timeout=10)) as connection:
                connection.request("GET", "/health/live")
                status = connection.getresponse().status
        except (OSError, HTTPException):
            return False
        if status != HTTPStatus.OK:
            raise self.children["web"].failure(f"/health/live answered {status}")
        return True


def _reserve(port: int) -> socket.socket:
    """Take the port now, for the web server to listen on later. Until then it refuses connections."""
    listener = socket.socket()
    try:
        # On, to get past connections lingering from the last run; then off, to keep a second `up` away.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((LOOPBACK, port))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    except (OSError, OverflowError) as error:
        listener.close()
        raise LaunchError(f"Cannot use port {port} ({error}). Choose another with --port.") from error
    return listener


def _worker_answers(app: Any, node: str) -> bool:
    try:
        return bool(app.control.ping([node], timeout=0.3))
    except OperationalError:
        return False


def _say(text: str) -> None:
    print(text, flush=True)
