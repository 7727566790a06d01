"""The `dozhim` command: `dozhim up`, and every command of Django's manage.py."""

import os
import sys
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from core.guards import refuse_useless_mail


def main() -> None:
    # `up` creates what the settings are read from, so it has to start before Django loads them.
    if sys.argv[1:2] == ["up"]:
        from billing_project.local import up

        sys.exit(up.main(sys.argv[2:]))

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "billing_project.settings")
    if not any(argument.startswith(("--settings", "--version")) for argument in sys.argv):
        _require_settings()
    execute_from_command_line(sys.argv)


def _require_settings() -> None:
    try:
        import_module(os.environ["DJANGO_SETTINGS_MODULE"])
        refuse_useless_mail()
    except ImproperlyConfigured as error:
        sys.exit(
            f"{error}\nSettings come from the environment, then from $BILLING_HOME/env (by default var/env). "
            "`dozhim up` runs a sandbox, and keeps that file while it runs."
        )


if __name__ == "__main__":
    main()
