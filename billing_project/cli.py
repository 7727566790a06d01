"""The `dozhim` command: `dozhim up`, and every command of Django's manage.py."""

import os
import sys
from importlib import import_module


def main() -> None:
    # `up` creates what the settings are read from, so it has to start before Django does.
    if sys.argv[1:2] == ["up"]:
        from billing_project.local import up

        sys.exit(up.main(sys.argv[2:]))

    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "billing_project.settings")
    try:
        import_module(os.environ["DJANGO_SETTINGS_MODULE"])
    except ImproperlyConfigured as error:
        sys.exit(
            f"{error}\nSettings come from the environment, then from $BILLING_HOME/env (by default var/env). "
            "`dozhim up` runs a sandbox, and keeps that file while it runs."
        )
    execute_from_command_line(sys.argv)


if __name__ == "__main__":
    main()
