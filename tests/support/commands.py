"""Running commands as an operator would."""

import io
from pathlib import Path

import pytest
from django.core.management import call_command
from django.core.management.base import CommandError

from tests.story import everything_stored

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def run(*arguments):
    call_command(*map(str, arguments), stdout=(out := io.StringIO()), verbosity=0)
    return out.getvalue()


def refused(*arguments):
    """All that the command says as it fails, having changed nothing."""
    before, out = everything_stored(), io.StringIO()
    with pytest.raises(CommandError) as failure:
        call_command(*map(str, arguments), stdout=out, verbosity=0)
    assert everything_stored() == before
    return f"{out.getvalue()}{failure.value}"


def invoice(number="A-412", **columns):
    usual = {"customer_id": "a", "issue_date": "2027-01-20", "total": "1000", "status": "open", "vat": "none"}
    return {"number": number, **usual, **columns}


def payment(amount, **columns):
    return {"invoice": "A-412", "date": "2027-01-25", "amount": amount, **columns}
