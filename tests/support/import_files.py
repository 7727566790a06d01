"""Subscriber files for tests."""

import csv
import io

import pytest

from backfills.subscriber_import.subscribers import import_subscribers
from core import clock
from customers.models import Customer
from tests.story import Subscriber

CARD = {"collection": "card", "card_token": "tok-secret", "consent_date": "2026-05-01"}


def row(customer_id="a", **columns):
    usual = {"name": f"Клиент {customer_id}", "email": f"{customer_id}@example.com"}
    return {"customer_id": customer_id, **usual, "plan": "pro", "paid_until": "2027-03-01", **columns}


def as_csv(*rows):
    writer = csv.DictWriter(file := io.StringIO(), list({name: None for one in rows for name in one}))
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue().encode()


def load(*rows, **options):
    return import_subscribers(as_csv(*rows), now=clock.now(), **options)


def counts(summary):
    assert summary.errors == []
    return summary.created, summary.updated, summary.unchanged


def imported(customer_id="a"):
    return Subscriber(Customer.objects.get(external_id=customer_id))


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
