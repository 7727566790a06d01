"""The servers and processes of a run. It can break only these, each through the handle that started it."""

import json
import os
import random
import secrets
import signal
import sys
from contextlib import ExitStack

from cryptography.fernet import Fernet
from redis import Redis

from billing_project.local import servers
from billing_project.local.processes import LOOPBACK, Child, LaunchError, free_port
from billing_project.local.up import CELERY
from tests.support.outside import MailServer
from tests.support.processes import ROOT, clean_environment

POSTGRESQL, REDIS, MAIL = "postgresql", "redis", "mail"
WORKERS, BEATS = ("worker-1", "worker-2"), ("beat-1", "beat-2")
LEASE_SECONDS = 5
TICK_SECONDS = 5


class Rig:
    def __init__(self, folder, world):
        self.folder, self.world = folder, world
        self.password = secrets.token_hex(16)
        self.children, self.stacks = {}, {}
        names = (POSTGRESQL, REDIS, *WORKERS)
        self.ports = dict(zip(names, _quiet_ports(len(names)), strict=True))
        self.settings = {
            "DJANGO_SETTINGS_MODULE": "billing_project.settings",
            "BILLING_HOME": str(folder),
            "BILLING_MODE": "sandbox",
            "BILLING_URL": f"http://{LOOPBACK}",
            "BILLING_SECRET_KEY": secrets.token_hex(32),
            "BILLING_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
            "BILLING_LEASE_SECONDS": str(LEASE_SECONDS),
            "BILLING_MAIL_CONNECTIONS": "2",
            "BILLING_TICK_SECONDS": str(TICK_SECONDS),
            # Workers start dozens of times, and checking each time would take much of the run.
            "CELERY_SKIP_CHECKS": "1",
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for name in (*BEATS, *WORKERS, MAIL, REDIS, POSTGRESQL):
            if name in (*BEATS, *WORKERS) and name in self.children:
                self.kill(name)
            self.clear_away(name)

    def environment(self, worker=WORKERS[0]):
        gateways = {name: gateway.configuration(worker) for name, gateway in self.world.gateways.items()}
        return clean_environment(
            **self.settings,
            BILLING_GATEWAYS=json.dumps(gateways),
            EMAIL_URL=f"smtp://{LOOPBACK}:{self.ports[worker]}",
        )

    def start(self, name):
        self.clear_away(name)
        stack = self.stacks[name] = ExitStack()
        log = self.folder / f"{name}.log"
        if name == MAIL:
            for worker in WORKERS:
                stack.callback(MailServer(self.world, worker, self.ports[worker]).stop)
        elif name in (POSTGRESQL, REDIS):
            (self.folder / name).mkdir(mode=0o700, exist_ok=True)
            (self.folder / name / "port").write_text(str(self.ports[name]))
            server = getattr(servers, name)(self.folder / name, log, self.password)
            self.children[name], url = stack.enter_context(server)
            if f":{self.ports[name]}/" not in url:
                raise LaunchError(f"Another program took the port of {name}.")
            self.settings["DATABASE_URL" if name == POSTGRESQL else "REDIS_URL"] = url
        else:
            if name in WORKERS:
                arguments = ["worker", f"--hostname={name}@localhost", "--queues=customers,gateways,messages"]
                arguments += [
                    "--concurrency=2",
                    "--without-gossip",
                    "--without-mingle",
                    "--without-heartbeat",
                ]
            else:
                arguments = ["beat", f"--schedule={self.folder / name}"]
            environment = self.environment(name if name in WORKERS else WORKERS[0])
            command = [sys.executable, "-m", *CELERY, "--quiet", *arguments]
            self.children[name] = stack.enter_context(Child(name, command, log, cwd=ROOT, env=environment))

    def clear_away(self, name):
        if name == POSTGRESQL and name in self.children:
            # A server that is shutting down must be left to finish, or its backends would outlive it.
            self.children[name].ask_to_stop()
            self.children[name].process.wait(120)
        self.children.pop(name, None)
        self.stacks.pop(name, ExitStack()).close()

    def kill(self, name):
        """The program and all that it forked."""
        os.killpg(self.children[name].process.pid, signal.SIGKILL)

    def crash_postgresql(self, name):
        """An immediate shutdown: no checkpoint, and recovery from the log on the next start."""
        self.children[name].process.send_signal(signal.SIGQUIT)

    def stop_postgresql(self, name):
        self.children[name].process.send_signal(signal.SIGINT)

    def empty_redis(self, name):
        with Redis.from_url(self.settings["REDIS_URL"]) as redis:
            redis.flushall()


def _quiet_ports(count):
    """Below the range that the system hands out, so that nobody is given one while its server is down."""
    candidates = random.SystemRandom().sample(range(20_000, 30_000), 100)
    return [port for port in candidates if free_port(preferred=port) == port][:count]
