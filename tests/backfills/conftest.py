import pytest

from tests.api.conftest import api, in_thread, start_receiver
from tests.backoffice.conftest import boss, staff
from tests.imports.files import as_csv

__all__ = ["api", "boss", "in_thread", "staff", "start_receiver"]


@pytest.fixture
def history(story, tmp_path):
    """Gives the command that imports these invoices and payments."""

    def command_for(*invoices, payments=()):
        command = ["import_history"]
        for rows, name, option in (
            (invoices, "invoices.csv", []),
            (payments, "payments.csv", ["--payments"]),
        ):
            if rows:
                (tmp_path / name).write_bytes(as_csv(*rows))
                command += [*option, tmp_path / name]
        return command

    return command_for
