import socket
from contextlib import suppress
from urllib.parse import urlsplit

import psycopg
import pytest
import redis

from billing_project.local import programs, servers
from billing_project.local.processes import LaunchError
from tests.support.processes import is_listening


def test_the_database_searches_and_sorts_russian_text():
    with servers.throwaway() as addresses, psycopg.connect(addresses["DATABASE_URL"]) as database:
        assert database.execute("SELECT 'Ёж' ILIKE 'ёж', 'ёж' < 'Жук'").fetchone() == (True, True)


def test_the_servers_refuse_a_client_with_no_password():
    with servers.throwaway() as addresses:
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(addresses["DATABASE_URL"], password="wrong")
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", urlsplit(addresses["REDIS_URL"]).port, retry=None).ping()


def test_the_servers_stop_when_the_work_fails():
    with suppress(ZeroDivisionError), servers.throwaway() as addresses:
        assert all(is_listening(url) for url in addresses.values())
        raise ZeroDivisionError
    assert not any(is_listening(url) for url in addresses.values())


def test_a_cluster_in_a_private_folder_keeps_its_rows_when_its_port_has_been_taken(tmp_path):
    tmp_path.chmod(0o700)
    arguments = (tmp_path / "мои данные", tmp_path / "log", "secret")
    with servers.postgresql(*arguments, durable=False) as first, psycopg.connect(first.url) as database:
        database.execute("CREATE TABLE kept AS SELECT 7")

    with (
        socket.create_server(("127.0.0.1", urlsplit(first.url).port)),
        servers.postgresql(*arguments, durable=False) as second,
        psycopg.connect(second.url) as database,
    ):
        assert database.execute("TABLE kept").fetchall() == [(7,)]
    assert tmp_path.stat().st_mode & 0o777 == 0o700


def test_a_missing_server_with_no_package_manager_gets_the_command_to_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(programs, "_cache_folder", lambda: tmp_path)
    with pytest.raises(LaunchError, match=r"redis-server is missing.*\n.*install.* redis"):
        programs.locate("redis-server")
