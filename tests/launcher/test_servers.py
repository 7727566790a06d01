import psycopg

from billing_project.local import servers


def test_the_database_searches_and_sorts_russian_text():
    with servers.throwaway() as addresses, psycopg.connect(addresses["DATABASE_URL"]) as database:
        assert database.execute("SELECT 'Ёж' ILIKE 'ёж', 'ёж' < 'Жук'").fetchone() == (True, True)
