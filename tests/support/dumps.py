"""Real dumps of the test database."""

import subprocess

from django.db import connection

from billing_project.local.programs import locate


def postgres(program, *arguments, **run_options):
    """Run one of PostgreSQL's programs on the database that Django is connected to. Returns its output."""
    database = connection.settings_dict
    address = {"host": "HOST", "port": "PORT", "username": "USER", "dbname": "NAME"}
    options = [f"--{option}={database[key]}" for option, key in address.items() if database[key]]
    command = [locate("initdb").with_name(program), *options, *arguments]
    environment = {"PGPASSWORD": database["PASSWORD"]}
    return subprocess.run(command, check=True, env=environment, stdout=subprocess.PIPE, **run_options).stdout


def dump():
    return postgres("pg_dump").decode()


def back_up():
    return postgres("pg_dump", "--format=custom")


def restore(backup):
    connection.close()
    postgres("pg_restore", "--clean", "--single-transaction", input=backup)
